# shellcheck shell=bash
# Runs nvcc or clang in a Bazel action. After STEP TOOLKIT HOST_COMPILER OUTPUT come
#   for the step nvcc or clang:  DECLARED SOURCE FLAG...   with $SEED and $SEED_FLAGS
#   for the step link:           ARCHIVE... -- FLAG...
# The file DECLARED lists what SOURCE may include. If SOURCE is a directory, so is OUTPUT.
step=$1 toolkit=$2 host_compiler=$3 output=$4
shift 4
nvcc=("$toolkit/bin/nvcc" -ccbin "$host_compiler")

# nvcc names its temporary files by process ID, which is the same in every sandbox of Bazel's. In a
# shared /tmp, one action could get another's code. Bazel overrides a TMPDIR that a rule sets.
export TMPDIR=${output%/*}

# Adds the way out to messages that give none.
explain() {
  local said=$1 version
  version=$("$host_compiler" --version 2>&1)
  local named="$host_compiler (${version%%$'\n'*})"
  if [[ $step == clang && ($version != *clang* || $said == *"'texture_fetch_functions.h' file not found"* || $said == *"Unknown option '-image'"*) ]]; then
    echo "The C++ toolchain's compiler, $named, is no clang that can use the locked CUDA."
    echo "Choose a newer clang with --repo_env=CC=... or --extra_toolchains. Version 22 works with CUDA 13."
  elif [[ $step == clang && $said == *"unsupported CUDA gpu architecture"* ]]; then
    echo "$named does not know that GPU. Leave it out of --@rules_gpu_sandbox//runtimes/cuda:capabilities, or use nvcc."
  elif [[ $said == *"-- unsupported "* || $said == *"UNSUPPORTED COMPILER"* ]]; then
    echo "The locked nvcc does not support the C++ toolchain's compiler, $named."
    echo "Choose another with --repo_env=CC=... or --extra_toolchains, lock a newer CUDA, or try it anyway with --features=nvcc_allow_unsupported_compiler."
  elif [[ $step == link && $said == *"Undefined reference"* ]]; then
    echo "Add the library with that device code to this target's deps. If a dependent is to link the two, make this target cuda_objects."
  fi
}

run() {
  local said status
  said=$("$@" 2>&1)
  status=$?
  [[ -z $said ]] || printf '%s\n' "$said" >&2
  ((status == 0)) && return
  explain "$said" >&2
  exit "$status"
}

compile() {
  local source=$1 object=$2 seed=$3 included=$output.included flag seeded=() undeclared
  shift 3
  for flag in $SEED_FLAGS; do seeded+=("$flag$seed"); done
  if [[ $step == nvcc ]]; then
    run "${nvcc[@]}" -MD -MF "$included" "${seeded[@]}" "$@" "$source" -o "$object"
  else
    # Unlike -MD, this adds what the device's passes include.
    : >"$included"
    run "$host_compiler" -Xclang -sys-header-deps -Xclang -header-include-file -Xclang "$included" "${seeded[@]}" "$@" "$source" -o "$object"
  fi

  # Outside Bazel's sandbox such a file can be read, and a change to it would go unnoticed.
  undeclared=$(LC_ALL=C awk -v step="$step" -f "${BASH_SOURCE[0]%/*}/undeclared.awk" <(cat "$declared" - <<<"$source") "$included") || exit
  rm "$included"
  [[ -z $undeclared ]] && return
  printf '%s includes files that its target does not declare:\n%s\nAdd them to hdrs or srcs, or add their library to deps.\n' "$source" "$undeclared" >&2
  exit 1
}

if [[ $step == link ]]; then
  archives=()
  while [[ $1 != -- ]]; do
    # nvlink refuses what holds no ELF objects, and nvcc an extension such as Bazel's .lo.
    if grep -aq __nv_relfatbin "$1"; then
      archives+=("$1")
      if [[ $1 != *.a ]]; then
        archives[-1]=$TMPDIR/${#archives[@]}.a
        ln -sf "$PWD/$1" "${archives[-1]}"
      fi
    fi
    shift
  done
  run "${nvcc[@]}" "${@:2}" "${archives[@]}" -o "$output"
  exit
fi

declared=$1 source=$2
shift 2
if [[ ! -d $source ]]; then
  compile "$source" "$output" "$SEED" "$@"
  exit
fi
shopt -s dotglob globstar nullglob
LC_COLLATE=C count=0
for file in "$source"/**/*.{cc,cpp,cu}; do
  if [[ $step == nvcc && $file == *[\$\`\"]* ]]; then
    echo "nvcc cannot take the path $file, since it hands \$, \` and \" to a shell. Rename the file." >&2
    exit 1
  fi
  compile "$file" "$output/$((++count)).o" "$((SEED + count))" "$@"
  rm -f "$output/$count.gcno"
done
