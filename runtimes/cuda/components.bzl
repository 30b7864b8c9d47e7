"""What the CUDA runtime is made of. Nothing here names a soname's version.

Only literals may stand here: Python reads this file too, and
tools/gpu_sandbox/spec/components.py says what each field means.
"""

# The shipped locks, the default first.
VERSIONS = [
    "13.0",
    "12.9",
    "13.5",
]

RUNTIME = {
    "driver": [
        "libcuda",
        "libnvidia-*",
        "libnvrm_*",  # Tegra's.
    ],
    "driver_symbols": [
        "cu[A-Z]*",
        "nvml*",
    ],
    "entry": "zmlxcuda_dlopen",
    "link_dir": "lib64",
    "name": "cuda",
    "plugin": "lib/libpjrt_cuda.so",
    "shim": "libzmlxcuda.so.0",
    "versioned_by": [
        "libcudart",
        "libcublas",
        "libcublasLt",
        "libcupti",
        "libnvrtc",
    ],
    "wheel_rpaths": [
        "$ORIGIN/../../cu*/lib*",
        "$ORIGIN/../../nccl/lib*",
        "$ORIGIN/../../nv*/lib*",
    ],
}

# The fields that a component has unless it says otherwise.
DEFAULTS = {"license": "LicenseRef-NVIDIA-Proprietary"}

# A component with no `packages` comes from NVIDIA's archives or from the user. It is listed so that
# its libraries are never taken from the host.
COMPONENTS = {
    "cuda_cccl": {
        "default": False,
        "features": "the libcu++, CUB and Thrust headers",
        "packages": {"12": ["nvidia-cuda-cccl-cu12"], "13": ["nvidia-cuda-cccl"]},
    },
    "cuda_compat": {
        "default": False,
        "features": "running on a kernel driver older than this CUDA",
        "host_loads": {"*": "The driver probes for many other parts of the host's driver."},
        "libraries": [
            "libcuda.so*",
            "libcudadebugger.so*",
            "libnvidia-gpucomp.so*",
            "libnvidia-nvvm*.so*",
            "libnvidia-ptxjitcompiler.so*",
            "libnvidia-tileiras.so*",
        ],
        "library_dir": "lib/compat",
    },
    "cuda_compiler": {
        "default": False,
        "development": {"bin/crt/*link.stub": "bin/crt", "include/fatbinary_section.h": "include"},
        "features": "compiling CUDA C++ with nvcc",
        "headers": "",
        "host_loads": {"libTileIRCompiler_shared": "cicc opens it only to compile Tile IR."},
        # No CUDA 12 wheel has nvcc.
        "packages": {"13": ["nvidia-cuda-nvcc", "nvidia-nvvm"]},
        "requires": ["cuda_cccl", "cuda_crt", "cuda_cudart", "cuda_nvcc"],
        "requires_tools": True,
        "runtime_headers": ["cuda_cccl", "cuda_compiler", "cuda_crt", "cuda_cudart"],
        "tools": [
            "bin/cudafe++",
            "bin/fatbinary",
            "bin/nvcc",
            "bin/nvcc.profile",
            "nvvm/bin/cicc",
        ],
    },
    "cuda_crt": {
        "default": False,
        "features": "the headers that cuda_runtime.h includes",
        "packages": {"12": ["nvidia-cuda-nvcc-cu12"], "13": ["nvidia-cuda-crt"]},
    },
    "cuda_cudart": {
        "development": {"libcudadevrt.a": "lib64", "libcudart_static.a": "lib64"},
        "families": ["libcudart"],
        "features": "nearly every CUDA program",
        "headers_require": ["cuda_cccl", "cuda_crt"],
        "packages": {"12": ["nvidia-cuda-runtime-cu12"], "13": ["nvidia-cuda-runtime"]},
    },
    "cuda_cuobjdump": {
        "default": False,
        "features": "listing and extracting the GPU code of a binary",
        "headers": "",
        "packages": {"13": ["nvidia-cuda-cuobjdump"]},  # From CUDA 13.2 on.
        "requires": ["cuda_nvdisasm"],
        "requires_tools": True,
        "tools": ["bin/cuobjdump"],
    },
    "cuda_cupti": {
        "families": ["libcheckpoint", "libcupti", "libnvperf_host", "libnvperf_target", "libpcsamplingutil"],
        "features": "GPU profiling",
        "host_loads": {
            "lib*GL*": "CUPTI traces graphics work where the program uses it.",
            "libOpenCL": "CUPTI traces OpenCL work where the program uses it.",
            "libX11": "CUPTI traces graphics work where the program uses it.",
            "libnvoptix": "CUPTI traces OptiX work where the program uses it.",
        },
        "libraries": ["libcupti.so*", "libnvperf_host.so*", "libnvperf_target.so*"],
        "loads": {"libcupti": ["libnvperf_host"]},
        "packages": {"12": ["nvidia-cuda-cupti-cu12"], "13": ["nvidia-cuda-cupti"]},
    },
    "cuda_nvcc": {
        "data": ["nvvm/libdevice/libdevice.10.bc"],
        "exceptions": [{
            "files": ["bin/nvlink"],
            "reason": "No CUDA 12 wheel has nvlink; XLA links with nvJitLink or the driver instead.",
            "rules": ["missing-file"],
            "version": "12",
        }],
        "families": ["libnvvm"],
        "features": "compiling any XLA program",
        "headers": "",
        "optional_loads": {"nvlink": ["libnvvm"]},
        "packages": {"12": ["nvidia-cuda-nvcc-cu12"], "13": ["nvidia-cuda-nvcc", "nvidia-nvvm"]},
        "tools": ["bin/nvlink", "bin/ptxas"],
    },
    "cuda_nvdisasm": {
        "default": False,
        "features": "disassembling GPU code",
        "headers": "",
        "packages": {"13": ["nvidia-cuda-nvdisasm"]},  # From CUDA 13.2 on.
        "requires_tools": True,
        "tools": ["bin/nvdisasm"],
    },
    "cuda_nvml_dev": {
        "default": False,
        "features": "the header of NVML",
        "packages": {"12": ["nvidia-nvml-dev-cu12"], "13": ["nvidia-nvml-dev"]},
    },
    "cuda_nvrtc": {
        "exceptions": [{
            "files": ["lib/libnvrtc.alt.so*", "lib/libnvrtc.so*"],
            "reason": "Its rpath has an empty entry. The shim opens its built-ins by path instead.",
            "rules": ["absolute-rpath"],
            "version": "12",
        }],
        "families": ["libnvrtc", "libnvrtc-builtins", "libnvrtc-builtins.alt", "libnvrtc.alt"],
        "features": "the kernels that cuDNN and cuBLASLt compile at run time",
        "libraries": ["libnvrtc-builtins.so*", "libnvrtc.so*"],
        "loads": {"libnvrtc": ["libnvrtc-builtins"]},
        "packages": {"12": ["nvidia-cuda-nvrtc-cu12"], "13": ["nvidia-cuda-nvrtc"]},
    },
    "cuda_nvtx": {
        "families": ["libnvToolsExt", "libnvtx3interop"],
        "features": "NVTX ranges from programs that link to it",
        "license": "Apache-2.0",
        "packages": {"12": ["nvidia-nvtx-cu12"], "13": ["nvidia-nvtx"]},
    },
    "cuda_profiler_api": {
        "default": False,
        "features": "the headers that start and stop a profiler",
        "packages": {"12": ["nvidia-cuda-profiler-api-cu12"], "13": ["nvidia-cuda-profiler-api"]},
    },
    "cudnn": {
        "families": ["libcudnn", "libcudnn_*"],
        "features": "convolutions, RNNs and fused attention",
        "host_loads": {"libcask_profile_interface": "A profiling hook that NVIDIA does not publish."},
        "loads": {
            "libcudnn": ["libcudnn_adv", "libcudnn_cnn", "libcudnn_graph", "libcudnn_ops"],
            "libcudnn_adv": ["libcublasLt"],
            "libcudnn_engines_precompiled": ["libcublasLt", "libnvrtc"],
            "libcudnn_graph": [
                "libcudnn_engines_precompiled",
                "libcudnn_engines_runtime_compiled",
                "libcudnn_heuristic",
                "libnvrtc",
            ],
        },
        "packages": {"12": ["nvidia-cudnn-cu12"], "13": ["nvidia-cudnn-cu13"]},
        "requires": ["cuda_nvrtc", "libcublas", "zlib1g"],
    },
    "cuquantum": {
        "default": False,
        "families": ["libcudensitymat", "libcupauliprop", "libcustabilizer", "libcustatevec", "libcutensornet"],
        "features": "simulating quantum circuits",
        "packages": {
            "12": ["custatevec-cu12", "cudensitymat-cu12", "cupauliprop-cu12", "custabilizer-cu12", "cutensornet-cu12"],
            "13": ["custatevec-cu13", "cudensitymat-cu13", "cupauliprop-cu13", "custabilizer-cu13", "cutensornet-cu13"],
        },
    },
    "libcublas": {
        "families": ["libcublas", "libcublasLt", "libnvblas"],
        "features": "matrix products",
        "libraries": ["libcublas.so*", "libcublasLt.so*"],
        "optional_loads": {"libcublasLt": ["libnvrtc"]},
        "packages": {"12": ["nvidia-cublas-cu12"], "13": ["nvidia-cublas"]},
    },
    "libcublasmp": {
        "default": False,
        "families": ["libcublasmp"],
        "features": "matrix products across GPUs",
        "packages": {"12": ["nvidia-cublasmp-cu12"], "13": ["nvidia-cublasmp-cu13"]},
    },
    "libcudla": {
        "default": False,
        "families": ["libcudla"],
        "features": "Jetson's deep learning accelerator",
    },
    "libcudss": {
        "default": False,
        "exceptions": [{
            "files": ["lib/libcudss_*.so*"],
            "reason": "An optional plugin for NCCL or for the host's own MPI or OpenMP.",
            "rules": ["missing-library"],
        }],
        "families": ["libcudss", "libcudss_*"],
        "features": "direct sparse solvers",
        "packages": {"12": ["nvidia-cudss-cu12"], "13": ["nvidia-cudss-cu13"]},
        "requires": ["cuda_nvrtc", "libcublas"],
    },
    "libcufft": {
        "families": ["libcufft", "libcufftw"],
        "features": "Fourier transforms",
        "libraries": ["libcufft.so*"],
        "loads": {"libcufft": ["libnvJitLink"]},
        "optional_loads": {"libcufft": ["libnvrtc"]},
        "packages": {"12": ["nvidia-cufft-cu12"], "13": ["nvidia-cufft"]},
        "requires": ["libnvjitlink"],
    },
    "libcufftmp": {
        "default": False,
        "families": ["libcufftMp"],
        "features": "Fourier transforms across GPUs",
        "packages": {"12": ["nvidia-cufftmp-cu12"], "13": ["nvidia-cufftmp-cu13"]},
    },
    "libcufile": {
        "default": False,
        "exceptions": [
            {
                "files": ["lib/libcufile_rdma.so*"],
                "reason": "An optional plugin for the host's own RDMA libraries.",
                "rules": ["missing-library"],
            },
            {
                "files": ["lib/libcufile.so*", "lib/libcufile_rdma.so*"],
                "reason": "Its rpath has an empty entry, and the file may not be changed.",
                "rules": ["absolute-rpath"],
                "version": "12",
            },
        ],
        "families": ["libcufile", "libcufile_rdma"],
        "features": "GPUDirect Storage",
        "host_loads": {
            "libcufile_ck": "An optional plugin that cuFile's wheels do not have.",
            "libibverbs": "RDMA belongs to the host's network card.",
            "libmlx5": "RDMA belongs to the host's network card.",
            "libmount": "cuFile asks the host about its file systems.",
            "libnuma": "cuFile asks the host about its memory.",
            "librdmacm": "RDMA belongs to the host's network card.",
            "libudev": "cuFile asks the host about its disks.",
            "liburcu-*": "cuFile uses the host's RCU library where there is one.",
        },
        "optional_loads": {"libcufile": ["libcufile_rdma"]},
        "packages": {"12": ["nvidia-cufile-cu12"], "13": ["nvidia-cufile"]},
    },
    "libcuobjclient": {
        "default": False,
        "families": ["libcuobjclient"],
        "features": "GPUDirect Storage for objects",
    },
    "libcurand": {
        "default": False,
        "families": ["libcurand"],
        "features": "random numbers outside XLA",
        "packages": {"12": ["nvidia-curand-cu12"], "13": ["nvidia-curand"]},
        "requires": ["cuda_cudart"],  # From CUDA 13.5 on, it links to it.
    },
    "libcusolver": {
        "exceptions": [{
            "files": ["lib/libcusolverMg.so*"],
            "reason": "Its rpath has an empty entry, and the file may not be changed.",
            "rules": ["absolute-rpath"],
            "version": "12",
        }],
        "families": ["libcusolver", "libcusolverMg"],
        "features": "Cholesky, LU, QR, SVD and eigenvalues",
        "libraries": ["libcusolver.so*"],
        "packages": {"12": ["nvidia-cusolver-cu12"], "13": ["nvidia-cusolver"]},
        "requires": ["libcublas", "libcusparse", "libnvjitlink"],
    },
    "libcusolvermp": {
        "default": False,
        "families": ["libcusolverMp"],
        "features": "dense solvers across GPUs",
        "packages": {"12": ["nvidia-cusolvermp-cu12"], "13": ["nvidia-cusolvermp-cu13"]},
    },
    "libcusparse": {
        "families": ["libcusparse"],
        "features": "sparse products and tridiagonal solves",
        "packages": {"12": ["nvidia-cusparse-cu12"], "13": ["nvidia-cusparse"]},
        "requires": ["libnvjitlink"],
    },
    "libcusparse_lt": {
        "default": False,
        "exceptions": [
            {
                "files": ["lib/libcusparseLt.so*"],
                "reason": "Its rpath has an empty entry, and the file may not be changed.",
                "rules": ["absolute-rpath"],
            },
            {
                "files": ["lib/libcusparseLt.so*"],
                "reason": "It is for GPUs with sparse tensor cores, and PyTorch calls it on no other.",
                "rules": ["no-gpu-code"],
            },
        ],
        "families": ["libcusparseLt"],
        "features": "structured sparse products",
        "host_loads": {"libcask_profile_interface": "A profiling hook that NVIDIA does not publish."},
        "optional_loads": {"libcusparseLt": ["libnvrtc"]},
        "packages": {"12": ["nvidia-cusparselt-cu12"], "13": ["nvidia-cusparselt-cu13"]},
    },
    "libcutensor": {
        "default": False,
        "exceptions": [{
            "files": ["lib/libcutensor.so*", "lib/libcutensorMg.so*"],
            "reason": "Its rpath names pip's folders after $ORIGIN, where all that it needs is found.",
            "rules": ["absolute-rpath"],
        }],
        "families": ["libcutensor", "libcutensorMg", "libcutensorMp"],
        "features": "tensor contractions",
        # libcutensorMp needs a newer NCCL than some locks have.
        "libraries": ["libcutensor.so*", "libcutensorMg.so*"],
        "optional_loads": {"libcutensor": ["libnvrtc"]},
        "packages": {"12": ["cutensor-cu12"], "13": ["cutensor-cu13"]},
        "requires": ["libcublas"],
    },
    "libmathdx": {
        "default": False,
        "families": ["libmathdx"],
        "features": "generating device code for math functions",
        "packages": {"12": ["nvidia-libmathdx-cu12"], "13": ["nvidia-libmathdx-cu13"]},
    },
    "libnpp": {
        "default": False,
        "families": ["libnppc", "libnppi*", "libnpps"],
        "features": "image and signal processing",
        "packages": {"12": ["nvidia-npp-cu12"], "13": ["nvidia-npp"]},
    },
    "libnvfatbin": {
        "default": False,
        "families": ["libnvfatbin"],
        "features": "making fat binaries at run time",
        "packages": {"12": ["nvidia-nvfatbin-cu12"], "13": ["nvidia-nvfatbin"]},
    },
    "libnvjitlink": {
        "families": ["libnvJitLink"],
        "features": "linking GPU code at run time",
        "packages": {"12": ["nvidia-nvjitlink-cu12"], "13": ["nvidia-nvjitlink"]},
    },
    "libnvjpeg": {
        "default": False,
        "families": ["libnvjpeg"],
        "features": "decoding and encoding JPEG",
        "host_loads": {"libnvcuvid": "The hardware decoder belongs to the host's driver."},
        "packages": {"12": ["nvidia-nvjpeg-cu12"], "13": ["nvidia-nvjpeg"]},
    },
    "libnvjpeg_2k": {
        "default": False,
        "families": ["libnvjpeg2k"],
        "features": "decoding and encoding JPEG 2000",
        "packages": {"12": ["nvidia-nvjpeg2k-cu12"], "13": ["nvidia-nvjpeg2k-cu13"]},
    },
    "libnvtiff": {
        "default": False,
        "exceptions": [{
            "files": ["lib/libnvtiff.so*"],
            "reason": "Its rpath names pip's folders after $ORIGIN, where all that it needs is found.",
            "rules": ["absolute-rpath"],
        }],
        "families": ["libnvtiff"],
        "features": "decoding and encoding TIFF",
        "optional_loads": {"libnvtiff": ["libnvcomp", "libnvjpeg", "libnvjpeg2k"]},
        "packages": {"12": ["nvidia-nvtiff-cu12"], "13": ["nvidia-nvtiff-cu13"]},
    },
    "libpjrt_cuda": {
        "exports": {"lib/libpjrt_cuda.so": ["GetPjrtApi"]},
        "families": ["libpjrt_cuda"],
        "features": "JAX and other clients of PJRT",
        "headers": "",
        "host_loads": {"libittnotify": "oneDNN's hook for Intel's profiler."},
        "implicit": True,
        "lacks_apache_license": True,
        "libraries": [],
        "license": "Apache-2.0",
        "loads": {"libpjrt_cuda": ["libcudart"]},
        "optional_loads": {"libpjrt_cuda": [
            "libcublas",
            "libcublasLt",
            "libcudnn",
            "libcufft",
            "libcupti",
            "libcusolver",
            "libcusparse",
            "libnccl",
            "libnvJitLink",
            "libnvrtc",
            "libnvshmem_host",
        ]},
        "packages": {"12": ["jax-cuda12-pjrt"], "13": ["jax-cuda13-pjrt"]},
        "renamed": {"lib/libpjrt_cuda.so": ["libpjrt_cuda.so", "pjrt_c_api_gpu_plugin.so", "xla_cuda_plugin.so"]},
        "requires": ["cuda_cudart", "cuda_nvcc"],
        "sealed_by_edits": ["lib/libpjrt_cuda.so"],
        "uses": {"libpjrt_cuda": ["bin/nvlink", "bin/ptxas", "nvvm/libdevice/libdevice.10.bc"]},
    },
    "nccl": {
        "families": ["libnccl"],
        "features": "collectives across GPUs",
        "host_loads": {
            "libdoca_*": "DOCA belongs to the host's network card.",
            "libgdrapi": "GPUDirect RDMA belongs to the host's kernel module.",
            "libibverbs": "RDMA belongs to the host's network card.",
            "libmlx5": "RDMA belongs to the host's network card.",
            "libnccl-*": "Network, tuner, profiler and environment plugins are the site's.",
        },
        "license": "BSD-3-Clause",
        "packages": {"12": ["nvidia-nccl-cu12"], "13": ["nvidia-nccl-cu13"]},
    },
    "nccl_ep": {
        "default": False,
        "families": ["libnccl_ep"],
        "features": "expert-parallel dispatch and combine",
        "headers": "ep/include",
        "libraries": ["cu{major}/libnccl_ep.so*", "lib/libnccl_ep.so*"],
        "license": "Apache-2.0",
        "packages": {"13": ["nccl-extensions"]},
        "requires": ["cuda_compiler", "nccl_for_ep"],
        "runtime_headers": ["nccl_ep", "nccl_for_ep"],
    },
    "nccl_for_ep": {
        "default": False,
        "minimum_version": "2.30.7",
        "packages": {"13": ["nvidia-nccl-cu13"]},
        "replaces": "nccl",
    },
    "nvcomp": {
        "default": False,
        "families": ["libnvcomp", "libnvcomp_*"],
        "features": "compression on the GPU",
        "packages": {"12": ["nvidia-libnvcomp-cu12"], "13": ["nvidia-libnvcomp-cu13"]},
    },
    "nvshmem": {
        "development": {"libnvshmem_device.a": "lib64"},
        "exceptions": [
            {
                "files": [
                    "lib/nvshmem_bootstrap_mpi.so*",
                    "lib/nvshmem_bootstrap_pmix.so*",
                    "lib/nvshmem_bootstrap_shmem.so*",
                    "lib/nvshmem_transport_gpunetio.so*",
                    "lib/nvshmem_transport_ibdevx.so*",
                    "lib/nvshmem_transport_ibgda.so*",
                    "lib/nvshmem_transport_libfabric.so*",
                    "lib/nvshmem_transport_ucx.so*",
                ],
                "reason": "An optional plugin for the cluster's own MPI, PMIx, UCX, libfabric or mlx5.",
                "rules": ["missing-library"],
            },
            {
                "files": ["lib/nvshmem_bootstrap_*.so*", "lib/nvshmem_transport_*.so*"],
                "reason": "The path is from NVIDIA's build machine, and the file may not be changed.",
                "rules": ["absolute-rpath"],
            },
            {
                "files": ["lib/libnvshmem_host.so*"],
                "reason": "Frameworks link to it for every GPU, and call it only when asked to.",
                "rules": ["no-gpu-code"],
            },
        ],
        "families": ["libnvshmem_host", "nvshmem_bootstrap_*", "nvshmem_transport_*"],
        "features": "NVSHMEM collectives",
        "host_loads": {
            "libdoca_*": "DOCA belongs to the host's network card.",
            "libgdrapi": "GPUDirect RDMA belongs to the host's kernel module.",
            "libibverbs": "RDMA belongs to the host's network card.",
            "libmlx5": "RDMA belongs to the host's network card.",
        },
        "loads": {"libnvshmem_host": ["nvshmem_bootstrap_uid"]},
        "optional_loads": {"libnvshmem_host": ["libnccl", "nvshmem_bootstrap_*", "nvshmem_transport_*"]},
        "packages": {"12": ["nvidia-nvshmem-cu12"], "13": ["nvidia-nvshmem-cu13"]},
    },
    "nvshmem_device": {
        "data": ["lib/libnvshmem_device.bc"],
        "default": False,
        "features": "NVSHMEM in JAX's Mosaic kernels",
        "headers": "",
        "packages": {"12": ["nvidia-nvshmem-cu12"], "13": ["nvidia-nvshmem-cu13"]},
        "requires": ["nvshmem"],
    },
    "tensorrt": {
        "default": False,
        # No wider pattern: packages name their own plugins libnvinfer_plugin_NAME.
        "families": ["libnvinfer", "libnvinfer_builder_resource*", "libnvinfer_dispatch", "libnvinfer_lean", "libnvinfer_plugin", "libnvinfer_vc_plugin", "libnvonnxparser"],
        "features": "inference with TensorRT",
        "libraries": ["libnvinfer.so*", "libnvinfer_*.so*", "libnvonnxparser.so*"],
        "packages": {"12": ["tensorrt-cu12-libs"], "13": ["tensorrt-cu13-libs"]},
    },
    "xla_headers": {
        "default": False,
        "development": {
            "tensorflow/include/xla/ffi/api/*.h": "include/xla/ffi/api",
            "tensorflow/include/xla/pjrt/c/*.h": "include/xla/pjrt/c",
        },
        "features": "the headers of PJRT's C API and of XLA's FFI",
        "headers": "",
        "license": "Apache-2.0",
        "packages": {"12": ["tensorflow-cpu"], "13": ["tensorflow-cpu"]},
    },
    "zlib1g": {
        "families": ["libz"],
        "features": "cuDNN",
        "headers": "",
        "libraries": [],
        "license": "Zlib",
        "packages": {"12": ["zlib-ng"], "13": ["zlib-ng"]},
        "shared_with_process": True,
        "sources": "src/zlib_ng/zlib-ng",
    },
}

# How `gpu-sandbox lock` finds the components.
LOCKING = {
    # Each is resolved by itself, from this requirement, since it pins another NCCL.
    "apart": {"nccl_ep": "nccl-extensions[cu{major}]"},
    # Its names in NVIDIA's redistrib_X.Y.Z.json, by major version, where they are not its own.
    "archives": {
        "cuda_cccl": {"13": ["cccl", "cuda_cccl"]},
        "cuda_compiler": {"12": ["cuda_nvcc"], "13": ["cuda_nvcc", "libnvvm"]},
        "cuda_crt": {"12": ["cuda_nvcc"]},
        "cuda_nvcc": {"13": ["cuda_nvcc", "libnvvm"]},
        "nvshmem": {"12": ["libnvshmem"], "13": ["libnvshmem"]},
    },
    # Never resolved: a new lock copies them from the default lock.
    "fixed": ["xla_headers", "zlib1g"],
    # The components whose versions start with that of their release, and should agree.
    "follow_release": ["cuda_cudart", "cuda_nvrtc", "cuda_nvcc", "libnvjitlink"],
    # The plugin's own wheel declares nothing. This package pins it and declares what it needs.
    "plugin": "jax-cuda{major}-plugin[with-cuda]",
    # The component whose version is the lock's.
    "versioned_by": "cuda_cudart",
}
