// An operation for XLA's foreign function interface: y = factor * x.
#include "xla/ffi/api/ffi.h"

namespace ffi = xla::ffi;

static __global__ void scale_kernel(size_t count, float factor, const float *x, float *y) {
  size_t i = size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < count) y[i] = factor * x[i];
}

static ffi::Error scale(cudaStream_t stream, float factor, ffi::Buffer<ffi::F32> x,
                        ffi::ResultBuffer<ffi::F32> y) {
  size_t count = x.element_count();
  scale_kernel<<<count / 256 + 1, 256, 0, stream>>>(count, factor, x.typed_data(), y->typed_data());
  cudaError_t status = cudaGetLastError();
  return status ? ffi::Error::Internal(cudaGetErrorString(status)) : ffi::Error::Success();
}

XLA_FFI_DEFINE_HANDLER_SYMBOL(Scale, scale,
                              ffi::Ffi::Bind()
                                  .Ctx<ffi::PlatformStream<cudaStream_t>>()
                                  .Attr<float>("factor")
                                  .Arg<ffi::Buffer<ffi::F32>>()
                                  .Ret<ffi::Buffer<ffi::F32>>());
