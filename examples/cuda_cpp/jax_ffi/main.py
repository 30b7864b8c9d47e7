"""Calls the operation of scale.cu from JAX. The argument is the path of libscale_op.so."""

import ctypes
import sys

import jax
import numpy as np

# The sandbox must be loaded first. The library then shares its CUDA runtime.
(device, *_) = jax.devices("cuda")
library = ctypes.CDLL(sys.argv[1])
jax.ffi.register_ffi_target("scale", jax.ffi.pycapsule(library.Scale), platform="CUDA")

x = np.arange(1000, dtype=np.float32)
scale = jax.ffi.ffi_call("scale", jax.ShapeDtypeStruct(x.shape, x.dtype))
y = jax.jit(lambda x: scale(x, factor=np.float32(3)) + 1)(jax.device_put(x, device))
wrong = np.count_nonzero(np.asarray(y) != 3 * x + 1)
print(f"{wrong} of {x.size} values wrong")
sys.exit(1 if wrong else 0)
