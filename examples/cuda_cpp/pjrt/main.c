/* Compiles StableHLO with the sandbox's plugin, runs it on the first GPU and checks the result. */
#include <gpu_sandbox.h>
#include <stdio.h>
#include <stdlib.h>

#include "xla/pjrt/c/pjrt_c_api.h"

enum { COUNT = 1000 };

static char CODE[] =
    "func.func @main(%x: tensor<1000xf32>) -> tensor<1000xf32> {"
    "  %square = stablehlo.multiply %x, %x : tensor<1000xf32>"
    "  %y = stablehlo.add %square, %x : tensor<1000xf32>"
    "  return %y : tensor<1000xf32>"
    "}";
/* A serialized CompileOptionsProto that asks for one replica and one partition. */
static const char OPTIONS[] = "\x1a\x04\x20\x01\x28\x01";

static const PJRT_Api *api;

static void check(PJRT_Error *error) {
  if (!error) return;
  PJRT_Error_Message_Args args = {PJRT_Error_Message_Args_STRUCT_SIZE, .error = error};
  api->PJRT_Error_Message(&args);
  fprintf(stderr, "%.*s\n", (int)args.message_size, args.message);
  exit(1);
}

/* Declares `name`, the arguments and results of a function of the API, and calls the function. */
#define CALL(function, name, ...)                                             \
  function##_Args name = {function##_Args_STRUCT_SIZE, NULL, __VA_ARGS__};    \
  check(api->function(&name))

int main(int argc, char **argv) {
  char error[GPU_SANDBOX_ERROR_SIZE];
  api = gpu_sandbox_load(argc > 1 ? argv[1] : NULL, error, sizeof error);
  if (!api) {
    fprintf(stderr, "%s\n", error);
    return 1;
  }
  printf("PJRT API: plugin 0.%d, headers 0.%d\n", api->pjrt_api_version.minor_version,
         PJRT_API_MINOR);
  CALL(PJRT_Plugin_Initialize, initialized);
  CALL(PJRT_Client_Create, created);
  CALL(PJRT_Client_AddressableDevices, devices, .client = created.client);

  PJRT_Program program = {PJRT_Program_STRUCT_SIZE, .code = CODE, .code_size = sizeof CODE - 1,
                          .format = "mlir", .format_size = 4};
  CALL(PJRT_Client_Compile, compiled, .client = created.client, .program = &program,
       .compile_options = OPTIONS, .compile_options_size = sizeof OPTIONS - 1);

  float x[COUNT], y[COUNT];
  for (int i = 0; i < COUNT; i++) x[i] = i + 1;
  CALL(PJRT_Client_BufferFromHostBuffer, input, .client = created.client, .data = x,
       .type = PJRT_Buffer_Type_F32, .dims = (int64_t[]){COUNT}, .num_dims = 1,
       .host_buffer_semantics = PJRT_HostBufferSemantics_kImmutableOnlyDuringCall,
       .device = devices.addressable_devices[0]);

  PJRT_Buffer *output;
  PJRT_ExecuteOptions options = {.struct_size = PJRT_ExecuteOptions_STRUCT_SIZE};
  CALL(PJRT_LoadedExecutable_Execute, run, .executable = compiled.executable, .options = &options,
       .argument_lists = (PJRT_Buffer *const *[]){&input.buffer}, .num_devices = 1, .num_args = 1,
       .output_lists = (PJRT_Buffer **[]){&output});
  CALL(PJRT_Buffer_ToHostBuffer, copy, .src = output, .dst = y, .dst_size = sizeof y);
  CALL(PJRT_Event_Await, copied, .event = copy.event);

  int wrong = 0;
  for (int i = 0; i < COUNT; i++) wrong += y[i] != x[i] * x[i] + x[i];
  printf("%d of %d values wrong\n", wrong, COUNT);
  return wrong != 0;
}
