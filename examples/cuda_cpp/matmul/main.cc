// Multiplies two matrices with our own kernel and with cuBLAS, and compares the products.
#include <cublas_v2.h>

#include <cstdio>
#include <cstdlib>
#include <vector>

#include "matmul/kernel.h"

static void fail(const char *message) {
  fprintf(stderr, "%s\n", message);
  exit(1);
}

static void check(cudaError_t status) {
  if (status) fail(cudaGetErrorString(status));
}

static void check(cublasStatus_t status) {
  if (status) fail(cublasGetStatusString(status));
}

int main() {
  int major;
  check(cublasGetProperty(MAJOR_VERSION, &major));  // This needs no driver.
  printf("cuBLAS %d\n", major);

  // Small positive whole numbers, so that every sum is exact and none is 0.
  const int n = 256, size = n * n;
  std::vector<float> host(4 * size);
  for (int i = 0; i < 2 * size; i++) host[i] = 1 + i % 7;
  float *a;
  check(cudaMalloc(&a, host.size() * sizeof(float)));
  check(cudaMemcpy(a, host.data(), host.size() * sizeof(float), cudaMemcpyHostToDevice));
  float *b = a + size, *ours = b + size, *theirs = ours + size;

  check(multiply(n, a, b, ours));
  cublasHandle_t cublas;
  const float one = 1, zero = 0;
  check(cublasCreate(&cublas));
  check(cublasSgemm(cublas, CUBLAS_OP_N, CUBLAS_OP_N, n, n, n, &one, a, n, b, n, &zero, theirs, n));
  check(cudaMemcpy(host.data(), ours, 2 * size * sizeof(float), cudaMemcpyDeviceToHost));

  int wrong = 0;
  for (int i = 0; i < size; i++) wrong += host[i] == 0 || host[i] != host[size + i];
  printf("%d of %d values wrong\n", wrong, size);
  return wrong != 0;
}
