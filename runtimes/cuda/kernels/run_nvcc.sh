# shellcheck shell=bash
# Runs nvcc in a Bazel action: TOOLKIT HOST_COMPILER OUTPUT FLAG...
toolkit=$1 host_compiler=$2 output=$3
shift 3

# nvcc names its temporary files by process ID, which is the same in every sandbox of Bazel's. In a
# shared /tmp, one action could get another's code. Bazel overrides a TMPDIR that a rule sets.
export TMPDIR=${output%/*}

said=$("$toolkit/bin/nvcc" -ccbin "$host_compiler" -o "$output" "$@" 2>&1)
status=$?
[[ -z $said ]] || printf '%s\n' "$said" >&2

# NVIDIA's message does not say which compiler it means.
if ((status)) && [[ $said == *"-- unsupported "* || $said == *"UNSUPPORTED COMPILER"* ]]; then
  version=$("$host_compiler" --version 2>&1)
  cat >&2 <<EOF
The locked nvcc does not support the C++ toolchain's compiler, $host_compiler (${version%%$'\n'*}).
Choose another with --repo_env=CC=... or --extra_toolchains, lock a newer CUDA, or try it anyway with --features=nvcc_allow_unsupported_compiler.
EOF
fi
exit "$status"
