/* Has the plugin compile a call of a libdevice function for a described GPU, with none present.
 * No wheel has pjrt_c_api.h, so this spells out the little that it uses of that stable ABI. */
#include <gpu_sandbox.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ERROR_MESSAGE = 1, PLUGIN_INITIALIZE = 3, TOPOLOGY_CREATE = 82, COMPILE = 89 };

struct PJRT_Api {
  char size_and_version[40];
  void *(*functions[COMPILE + 1])(void *arguments);
};

/* Each argument structure is words: its size, an extension, then its own. */
#define STRUCTURE(name, ...) uintptr_t name[] = {0, 0, __VA_ARGS__}; name[0] = sizeof name
#define TEXT(text) (uintptr_t)(text), sizeof(text) - 1
#define TEXT_OPTION(name, value) {56, 0, TEXT(name), 0, TEXT(value)}

static const char GPU[] =
    "platform_name: 'CUDA' gpu_device_info { cuda_compute_capability { major: 9 } core_count: 100"
    " threads_per_warp: 32 threads_per_block_limit: 1024 threads_per_core_limit: 2048"
    " block_dim_limit_x: 65535 block_dim_limit_y: 65535 block_dim_limit_z: 65535 fpus_per_core: 128"
    " shared_memory_per_block: 49152 shared_memory_per_core: 49152 registers_per_core_limit: 65536"
    " registers_per_block_limit: 65536 memory_bandwidth: 1000000000000 l2_cache_size: 1000000"
    " clock_rate_ghz: 1 device_memory_size: 1000000000 }";
#ifdef OWN_DEBUG_OPTIONS /* They override XLA_FLAGS, so the program does without libdevice. */
#define OPERATION "negate"
#define BUILD_OPTIONS "\x1a\x06\x1a\x00"
#else
#define OPERATION "cbrt"
#define BUILD_OPTIONS "\x1a\x04"
#endif
static const char PROGRAM[] =
    "func.func @main(%x: tensor<8xf32>) -> tensor<8xf32> {"
    " %y = stablehlo." OPERATION " %x : tensor<8xf32> return %y : tensor<8xf32> }";
/* A CompileOptionsProto: one replica, one partition. */
static const char OPTIONS[] = BUILD_OPTIONS "\x20\x01\x28\x01";

static void call(const struct PJRT_Api *api, int function, uintptr_t *arguments) {
  void *error = api->functions[function](arguments);
  if (!error) return;
  STRUCTURE(message, (uintptr_t)error, 0, 0);
  api->functions[ERROR_MESSAGE](message);
  fprintf(stderr, "%.*s\n", (int)message[4], (const char *)message[3]);
  exit(1);
}

int main(int argc, char **argv) {
  char error[GPU_SANDBOX_ERROR_SIZE];
  const struct PJRT_Api *api = gpu_sandbox_load(argc > 1 ? argv[1] : NULL, error, sizeof error);
  if (!api) {
    fprintf(stderr, "%s\n", error);
    return 1;
  }
  uintptr_t nothing[] = {sizeof nothing[0] * 2, 0};
  call(api, PLUGIN_INITIALIZE, nothing);
  uintptr_t options[][7] = {TEXT_OPTION("target_config", GPU), TEXT_OPTION("topology", "1x1x1")};
  STRUCTURE(topology, TEXT("test"), (uintptr_t)options, 2, 0);
  call(api, TOPOLOGY_CREATE, topology);
  STRUCTURE(program, TEXT(PROGRAM), TEXT("mlir"));
  STRUCTURE(compilation, topology[6], (uintptr_t)program, TEXT(OPTIONS), 0, 0);
  call(api, COMPILE, compilation);
  puts("compiled");
  return compilation[7] == 0;
}
