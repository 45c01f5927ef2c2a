#!/usr/bin/env bash
# Packs mapsan and the GPU tests for a host with no toolchain, where DIR/run runs them.
#   scripts/gpu-bundle.sh DIR [BUILD_DIR]
# MAPSAN_PREFIX  an installed mapsan to pack instead of BUILD_DIR's
# MAPSAN_CUDA12  a prefix with CUDA 12's tools, for clang 19
# CUDA_HOME      the toolkit that has CUPTI (default /usr/local/cuda)
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
bundle=${1:?usage: gpu-bundle.sh DIR [BUILD_DIR]}
build=${2:-$root/build}
cuda=${CUDA_HOME:-/usr/local/cuda}
cuda12=${MAPSAN_CUDA12:-}
limit=60000000
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT

say() { echo "gpu-bundle.sh: $*" >&2; }
llvm() { "$root/scripts/with-llvm.sh" 19 "$@"; }
size() { du -sb "$bundle" | cut -f1; }

# Reads ldd's output. The C library and the drivers must be the host's own.
copy_libraries() {
  local name arrow path
  mkdir -p "$1"
  while read -r name arrow path _; do
    [[ $arrow == '=>' ]] || continue
    case $name in
      libc.so.* | libm.so.* | libdl.so.* | librt.so.* | libpthread.so.* | libutil.so.*) ;;
      libcuda.so.* | libcupti.so.* | libhsa-runtime64.so.*) ;;
      *) [[ -e $stage/lib/$name ]] || cp -L "$path" "$1/$name" ;;
    esac
  done
}

# compile NAME RUNTIME COMPILER [FLAGS]
compile() {
  local folder=$stage/toolchains/$1 program
  mkdir -p "$folder"
  for program in cases stream; do
    "${@:3}" -g -O2 -fopenmp "$root/tests/gpu/$program.c" -o "$folder/$program"
  done
  ln -s "../../runtimes/$2" "$folder/lib"
}

add_gcc() {
  local plugin
  plugin=$(gcc -print-file-name=libgomp-plugin-nvptx.so.1)
  if [[ ! -e $plugin || ! -e $(gcc -print-file-name=accel/nvptx-none/mkoffload) ]]; then
    say "leaving out gcc: its nvptx compiler or plugin is not installed"
    return
  fi
  compile gcc gomp gcc -foffload=nvptx-none -foffload-options=nvptx-none=-misa=sm_80 \
    -fcf-protection=none -fno-stack-protector -no-pie
  ldd "$stage/toolchains/gcc/cases" "$plugin" | copy_libraries "$stage/runtimes/gomp"
  cp -L "$plugin" "$stage/runtimes/gomp"
}

# add_clang NAME CUDA_PREFIX
add_clang() {
  if ! llvm true || [[ -z $2 || ! -x $2/bin/ptxas ]]; then
    say "leaving out $1: LLVM 19 or its CUDA tools are not installed"
    return
  fi
  # clang accepts only a toolkit that has an include folder.
  local toolkit=$stage/$1-cuda
  mkdir -p "$toolkit/include"
  ln -s "$(realpath "$2")"/{bin,nvvm} "$toolkit"
  PATH=$toolkit/bin:$PATH compile "$1" llvm llvm clang --offload-arch=sm_90 \
    --cuda-path="$toolkit" -Wno-unknown-cuda-version -Wno-pass-failed
  llvm ldd "$stage/toolchains/$1/cases" | copy_libraries "$stage/runtimes/llvm"
  # libomptarget opens it by this name when a tool is present.
  ln -sf libomp.so.5 "$stage/runtimes/llvm/libomp.so"
}

# pack ARCHIVE PATH...
pack() { tar -C "$stage" -cf - "${@:2}" | xz -4 >"$bundle/$1.tar.xz"; }

# pack_if_it_fits FOLDER FILE
pack_if_it_fits() {
  if [[ ! -e $2 ]]; then
    say "leaving out $1: there is no $2"
    return
  fi
  mkdir "$stage/$1"
  cp -L "$2" "$stage/$1"
  pack "$1" "$1"
  if (($(size) >= limit)); then
    say "leaving out $2: it does not fit"
    rm "$bundle/$1.tar.xz"
  fi
}

if [[ -n ${MAPSAN_PREFIX:-} ]]; then
  cp -a "$MAPSAN_PREFIX/." "$stage/mapsan"
else
  cmake --install "$build" --prefix "$stage/mapsan" >/dev/null
fi
find "$stage/mapsan" -type f \( -name '*.so' -o -path '*/bin/mapsan' \) -exec ldd {} + |
  copy_libraries "$stage/lib"
cp "$root/tests/gpu/cases.txt" "$stage"

add_gcc
# JIT is no way around CUDA 12: Debian's libomptarget has no target for it, and crashes.
add_clang clang19-cuda12 "$cuda12"
if [[ ! -d $stage/toolchains ]]; then
  say "no toolchain is installed"
  exit 1
fi

mkdir -p "$bundle"
rm -f "$bundle"/{tests,cupti}.tar.xz
install -m 755 "$root/tests/gpu/run.sh" "$bundle/run"
pack tests mapsan lib cases.txt toolchains runtimes
if (($(size) >= limit)); then
  say "$bundle has $(size) bytes, and the limit is $limit"
  exit 1
fi
cupti=("$cuda"/lib64/libcupti.so.?? "$cuda"/extras/CUPTI/lib64/libcupti.so.??)
[[ -e ${cupti[0]} ]] || cupti=("${cupti[@]:1}")
pack_if_it_fits cupti "${cupti[0]}"
say "$bundle has $(size) bytes"
