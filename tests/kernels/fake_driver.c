/* A fake driver with two devices: 0 is of capability 9.0, and 1 of 8.6. A context is its device's
 * number plus 1, and a module is a copy of its image after the digit of its context. */
#include <stdint.h>
#include <stdio.h>
#include <string.h>

static intptr_t current;

int cuInit(unsigned flags) { return flags; }
int cuGetErrorName(int status, const char **name) { return *name = "FAKE_ERROR", !status; }
int cuDeviceGet(int *device, int ordinal) { return *device = ordinal, ordinal > 1 ? 101 : 0; }
int cuDeviceGetName(char *name, int size, int device) { return snprintf(name, size, "Fake %d", device), 0; }
int cuCtxGetCurrent(intptr_t *context) { return *context = current, 0; }
int cuCtxSetCurrent(intptr_t context) { return current = context, 0; }
int cuCtxGetDevice(int *device) { return *device = current - 1, 0; }
int cuDevicePrimaryCtxRetain(intptr_t *context, int device) { return *context = device + 1, 0; }

int cuDeviceGetAttribute(int *value, int attribute, int device) {
  *value = attribute == 75 ? (device ? 8 : 9) : (device ? 6 : 0);
  return 0;
}

int cuModuleLoadData(char **module, const char *image) {
  static char copy[64];
  snprintf(*module = copy, sizeof copy, "%d %s", (int)current, image);
  return strcmp(image, "compute_7.5") ? 0 : 222;
}
