#!/usr/bin/env bash
# Runs a command with one LLVM version's compilers and runtime first on the search paths.
#   scripts/with-llvm.sh VERSION COMMAND [ARGS]
# Versions that conflict with the installed one are unpacked under $MAPSAN_LLVM_ROOT by
# scripts/install-deps.sh.
set -euo pipefail

version=$1
shift
root=${MAPSAN_LLVM_ROOT:-/opt/mapsan-llvm}/$version
if [[ -d $root/usr/lib/llvm-$version ]]; then
  prefix=$root/usr/lib/llvm-$version
  libraries=$prefix/lib:$root/usr/lib/$(uname -m)-linux-gnu
else
  prefix=/usr/lib/llvm-$version
  libraries=$prefix/lib
fi
if [[ ! -x $prefix/bin/clang || ! -e $prefix/lib/libomptarget.so ]]; then
  echo "with-llvm.sh: LLVM $version with offloading is not installed" >&2
  exit 127
fi
export PATH=$prefix/bin:$PATH
export LIBRARY_PATH=$prefix/lib${LIBRARY_PATH:+:$LIBRARY_PATH}
export LD_LIBRARY_PATH=$libraries${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
exec "$@"
