/* Calls rocblas_sgemm of a real rocBLAS on a FAKE HIP runtime, which this program is: link it with
 * -rdynamic. The fake finds kernels in the code objects as HIP does, prints launches, and runs none.
 *
 * usage: gemm_on_fake_hip LIBROCBLAS GPU [NN|NT|TN|TT M N K]... */
#include <dlfcn.h>
#include <elf.h>
#include <hip/hip_runtime_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *gpu;

hipError_t hipGetDeviceCount(int *count) { return *count = 1, hipSuccess; }
hipError_t hipGetDevice(int *device) { return *device = 0, hipSuccess; }
hipError_t hipSetDevice(int device) { return hipSuccess; }
hipError_t hipMalloc(void **memory, size_t size) { return *memory = (void *)0x40000, hipSuccess; }
hipError_t hipFree(void *memory) { return hipSuccess; }
hipError_t hipModuleUnload(hipModule_t module) { return hipSuccess; }

hipError_t hipStreamIsCapturing(hipStream_t stream, hipStreamCaptureStatus *status) {
  return *status = hipStreamCaptureStatusNone, hipSuccess;
}

hipError_t hipDeviceGetAttribute(int *value, hipDeviceAttribute_t attribute, int device) {
  return *value = attribute == hipDeviceAttributePhysicalMultiProcessorCount ? 40 : 0, hipSuccess;
}

hipError_t hipGetDeviceProperties(hipDeviceProp_t *properties, int device) {
  *properties = (hipDeviceProp_t){.multiProcessorCount = 40};
  strcpy(properties->gcnArchName, gpu);
  properties->gcnArch = atoi(gpu + 3);
  return hipSuccess;
}

hipError_t hipModuleLoadData(hipModule_t *module, const void *image) {
  *module = (hipModule_t)image;
  return memcmp(image, ELFMAG, SELFMAG) ? hipErrorInvalidImage : hipSuccess;
}

/* A function is the name of its descriptor in the image. */
hipError_t hipModuleGetFunction(hipFunction_t *function, hipModule_t module, const char *name) {
  const char *image = (const char *)module;
  const Elf64_Ehdr *header = (const Elf64_Ehdr *)image;
  const Elf64_Shdr *sections = (const Elf64_Shdr *)(image + header->e_shoff);
  for (const Elf64_Shdr *table = sections; table < sections + header->e_shnum; table++) {
    if (table->sh_type != SHT_DYNSYM) continue;
    const Elf64_Sym *symbols = (const Elf64_Sym *)(image + table->sh_offset);
    for (size_t i = 0; i < table->sh_size / sizeof *symbols; i++) {
      const char *found = image + sections[table->sh_link].sh_offset + symbols[i].st_name;
      if (!strncmp(found, name, strlen(name)) && !strcmp(found + strlen(name), ".kd"))
        return *function = (hipFunction_t)found, hipSuccess;
    }
  }
  return hipErrorNotFound;
}

/* hipExtModuleLaunchKernel, which has C++ linkage. */
hipError_t _Z24hipExtModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_j(
    hipFunction_t function, unsigned x, unsigned y, unsigned z, unsigned group_x, unsigned group_y,
    unsigned group_z, size_t shared, hipStream_t stream, void **unused, void **extra) {
  printf("launch %s %ux%ux%u %ux%ux%u ", (const char *)function, x, y, z, group_x, group_y, group_z);
  for (size_t i = 0; i < *(size_t *)extra[3]; i++) printf("%02x", ((unsigned char *)extra[1])[i]);
  return puts(""), hipSuccess;
}

int main(int argc, char **argv) {
  gpu = argv[2];
  void *rocblas = dlopen(argv[1], RTLD_NOW), *handle;
  if (!rocblas) return puts(dlerror()), 1;
  int (*create)(void **) = dlsym(rocblas, "rocblas_create_handle");
  int (*sgemm)(void *, int, int, int, int, int, float *, long, int, long, int, float *, long, int) =
      dlsym(rocblas, "rocblas_sgemm");
  if (create(&handle)) return puts("no handle"), 1;
  for (char **word = argv + 3; word + 3 < argv + argc; word += 4) {
    int turn_a = word[0][0] == 'T', turn_b = word[0][1] == 'T';
    int m = atoi(word[1]), n = atoi(word[2]), k = atoi(word[3]);
    float alpha = 2, beta = 3;
    printf("status %d\n", sgemm(handle, 111 + turn_a, 111 + turn_b, m, n, k, &alpha, 0x10000,
                                turn_a ? k : m, 0x20000, turn_b ? n : k, &beta, 0x30000, m));
  }
}
