/* A fake HIP runtime, built against HIP's real header. It has a gfx90a, a gfx1151 and a gfx906. A
 * module is the current device's number and the start of its image. */
#include <hip/hip_runtime_api.h>
#include <stdio.h>
#include <string.h>

static const char *const gpus[] = {"gfx90a:sramecc+:xnack-", "gfx1151", "gfx906:sramecc+:xnack-"};
static int current;

const char *hipGetErrorName(hipError_t status) { return "FAKE_ERROR"; }
hipError_t hipGetDevice(int *device) { return *device = current, hipSuccess; }
hipError_t hipSetDevice(int device) { return current = device, hipSuccess; }

hipError_t hipGetDeviceProperties(hipDeviceProp_t *properties, int device) {
  if (device > 2) return hipErrorInvalidDevice;
  memset(properties, 0xff, sizeof *properties);
  strcpy(properties->gcnArchName, gpus[device]);
  return hipSuccess;
}

hipError_t hipModuleLoadData(hipModule_t *module, const void *image) {
  static char text[64];
  snprintf(text, sizeof text, "%d %.40s", current, (const char *)image);
  *module = (hipModule_t)text;
  return strcmp(image, "gfx906") ? hipSuccess : hipErrorInvalidImage;
}
