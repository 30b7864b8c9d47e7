// A JAX extension that links to cuBLAS: the dot product of two vectors.
#include "xla/ffi/api/ffi.h"

namespace ffi = xla::ffi;

extern "C" {
int cublasCreate_v2(void **handle);
int cublasSetStream_v2(void *handle, void *stream);
int cublasSetPointerMode_v2(void *handle, int mode);
int cublasSdot_v2(void *handle, int size, const float *x, int x_step, const float *y, int y_step,
                  float *result);
}

using Vector = ffi::Buffer<ffi::F32>;

static ffi::Error Multiply(void *stream, Vector x, Vector y, ffi::Result<Vector> result) {
  constexpr int kResultOnDevice = 1;
  static void *handle;
  bool failed = (!handle && cublasCreate_v2(&handle)) || cublasSetStream_v2(handle, stream) ||
                cublasSetPointerMode_v2(handle, kResultOnDevice) ||
                cublasSdot_v2(handle, x.element_count(), x.typed_data(), 1, y.typed_data(), 1,
                              result->typed_data());
  return failed ? ffi::Error::Internal("cuBLAS failed") : ffi::Error::Success();
}

XLA_FFI_DEFINE_HANDLER_SYMBOL(
    Dot, Multiply,
    ffi::Ffi::Bind().Ctx<ffi::PlatformStream<void *>>().Arg<Vector>().Arg<Vector>().Ret<Vector>());
