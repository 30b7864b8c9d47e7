// Checks the GPU's sums of squares against the formula for them.
#include <cstdio>
#include <exception>
#include <numeric>

#include "device_link/sums.h"

int main() try {
  std::vector<long> values(1000);
  std::iota(values.begin(), values.end(), 1);
  std::vector<long> sums = running_sums_of_squares(values);
  int wrong = 0;
  for (long n : values) wrong += sums[n - 1] != n * (n + 1) * (2 * n + 1) / 6;
  printf("%d of %zu values wrong\n", wrong, values.size());
  return wrong != 0;
} catch (const std::exception &error) {
  fprintf(stderr, "%s\n", error.what());
  return 1;
}
