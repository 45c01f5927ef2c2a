#!/usr/bin/env bash
# Installs from conda-forge into $MAPSAN_LLVM_ROOT, without root. See scripts/install-deps.sh.
set -euo pipefail
purpose=$1
exec 3>&1 >&2

as_owner() { "$@"; }
# shellcheck source=scripts/install/common.sh
source "$(dirname "$0")/common.sh"

if [[ $purpose == more ]]; then
  echo "install-deps.sh: the older compilers and the emulator come from Debian's packages, which takes root"
  exit 1
elif [[ -z $conda ]]; then
  echo "install-deps.sh: without root and apt-get, the compilers and libraries come from conda-forge. Put" \
    "micromamba, mamba or conda on PATH. Any user can install them, and many centres have a module."
  exit 1
fi

sysroot=sysroot_linux-$(uname -m | sed s/x86_64/64/)=2.28
# GCC's headers for plugins include GMP's.
conda_folder build "$sysroot" {gcc,gxx,gfortran}=14 gmp cmake ninja pkg-config patchelf libabseil \
  libboost-headers cli11 fmt nlohmann_json elfutils libunwind xxhash zlib zstd bzip2 liblzma-devel gtest
# Of these only the headers are used.
if [[ $(uname -m) == x86_64 ]]; then
  conda_folder gpu --no-deps cuda-{cudart,crt}-dev_linux-64 cuda-cupti-dev rocr-runtime
fi

# conda-forge does not have Zydis. Debian's build of it needs nothing newer than glibc 2.14.
zydis=${MAPSAN_ZYDIS:-$root/zydis/usr}
if [[ $(uname -m) == x86_64 && -z ${MAPSAN_ZYDIS:-} && ! -e $zydis ]] && command -v apt-get >/dev/null; then
  unpack_debs "$root/zydis" amd64 "" download '~n^libzydis' '~n^libzycore' || true
fi

# These compilers cannot use the system's headers and libraries, which are made for another C library.
cat >"$root/toolchain.cmake" <<END
list(APPEND CMAKE_PREFIX_PATH "$root/build" "$root/gpu" "$zydis")
set(CMAKE_IGNORE_PREFIX_PATH / /usr /usr/local)
set(MAPSAN_STATIC_ELFUTILS ON CACHE BOOL "")
set(MAPSAN_LLVM_INCLUDE "" CACHE PATH "")
set(CMAKE_LIBRARY_ARCHITECTURE $(uname -m)-linux-gnu)
END

if [[ $purpose == test ]]; then
  # llvmdev has FileCheck.
  conda_folder test python=3.12 jsonschema {lit,llvmdev,clang-format}=22 shellcheck=0.11 flake8=7 mypy=1 git
  gcc=("$root"/build/lib/gcc/*/*)
  # From glibc 2.34 on, a program needs to name none of these three libraries.
  once 18 conda_llvm_18 "--gcc-install-dir=${gcc[0]}" "--sysroot=$(gcc -print-sysroot)" -ldl -lpthread -lrt
  echo 18 >&3
fi
