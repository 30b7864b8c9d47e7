/* A fake HIP runtime, so that the example runs with no GPU. It prints what is registered with it. */
#include <stdio.h>
#include <stdlib.h>

struct fat_binary {
  unsigned magic, version;
  const char *bundle;
};

void *__hipRegisterFatBinary(struct fat_binary *code) {
  printf("registered %.24s\n", code->bundle);
  return code;
}

void __hipRegisterFunction(void *code, void *stub, const char *name) {
  printf("registered %s\n", name);
}

void __hipUnregisterFatBinary(void *code) {}

#define NEEDS_A_GPU(name) \
  void name(void) { abort(); }

NEEDS_A_GPU(__hipPopCallConfiguration)
NEEDS_A_GPU(__hipPushCallConfiguration)
NEEDS_A_GPU(hipDeviceGetAttribute)
NEEDS_A_GPU(hipDeviceSynchronize)
NEEDS_A_GPU(hipEventCreate)
NEEDS_A_GPU(hipEventDestroy)
NEEDS_A_GPU(hipEventElapsedTime)
NEEDS_A_GPU(hipEventRecord)
NEEDS_A_GPU(hipEventSynchronize)
NEEDS_A_GPU(hipGetDevice)
NEEDS_A_GPU(hipGetDeviceProperties)
NEEDS_A_GPU(hipGetErrorString)
NEEDS_A_GPU(hipGetLastError)
NEEDS_A_GPU(hipLaunchKernel)
