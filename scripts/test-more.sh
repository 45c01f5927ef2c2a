#!/usr/bin/env bash
# Runs the tests that scripts/test.sh leaves out. It needs Debian's packages, and so root.
#   scripts/test-more.sh [PART...]    each of the functions below is a part
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/environment.sh
source scripts/environment.sh

versions=$(scripts/install-deps.sh more)
newest=${versions##* }
tools=/usr/lib/llvm-$newest/bin
jobs=$(nproc)
old_emulator=$MAPSAN_LLVM_ROOT/aarch64/old-emulator/usr/bin/qemu-aarch64-static

tidy() { scripts/tidy.sh "$newest"; }

# The older compilers, the newer MPI libraries, and the tests on many generated or long programs.
others() {
  cmake -S . -B build -G Ninja -DMAPSAN_BUILD_TESTS=ON -DMAPSAN_WERROR=ON -DMAPSAN_LLVM_VERSIONS="${versions// /;}"
  cmake --build build -j "$jobs"
  ctest --test-dir build --output-on-failure -j "$jobs" --label-regex more
}

# Only a debug build asserts the model's invariants and the order of the locks.
debug() {
  cmake -S . -B build/debug -G Ninja -DCMAKE_BUILD_TYPE=Debug -DCMAKE_CXX_FLAGS_DEBUG=-g1 \
    -DMAPSAN_BUILD_TESTS=ON -DMAPSAN_WERROR=ON -DMAPSAN_LLVM_VERSIONS="$newest"
  cmake --build build/debug -j "$jobs"
  LIT_OPTS="-j$jobs" ctest --test-dir build/debug --output-on-failure -j "$jobs" \
    -R "^(unit|differential-(gcc|$newest)|lit-($newest|gcc-cuda))\$"
}

sanitizer() { scripts/sanitize.sh "$newest" thread; }

archive() (
  rm -rf build/archive
  scripts/package.sh build/archive
  unset MAPSAN_LLVM_ROOT
  export MAPSAN_PACKAGES=conda
  # shellcheck source=scripts/environment.sh
  source scripts/environment.sh
  MAPSAN_ARCHIVE=$(realpath build/archive/*) python3 -B -m unittest discover -s tests/archive
)

# All tests would take a quarter of an hour under the emulator. MAPSAN_AARCH64_TESTS=. runs them.
aarch64() {
  cmake -S . -B build/aarch64 -G Ninja --toolchain cmake/aarch64.cmake -DMAPSAN_WERROR=ON
  cmake --build build/aarch64 -j "$jobs" --target mapsan
  local lit=(scripts/on-aarch64.sh "$newest" "$tools/lit" -v -j "$jobs" -Dbuild="$PWD/build/aarch64" -Dtools="$tools" tests/lit)
  "${lit[@]}" -Dgcc=virtual --filter \
    "${MAPSAN_AARCH64_TESTS:-gcc/mistakes|exact/(stale|memory)|openacc/(contents.c|fields)|virtual/answers}"
  LIBRARY_PATH='' LD_LIBRARY_PATH=/usr/lib/llvm-$newest/lib "${lit[@]}" -Dllvm="$newest" --filter \
    "${MAPSAN_AARCH64_TESTS:-rules/returned-locals|runtime/many-arguments}"
  # With that size, its vector loads fault in the loader's memory. This processor has none of them.
  MAPSAN_EMULATOR=$old_emulator QEMU_PAGESIZE=65536 QEMU_CPU=cortex-a72 \
    "${lit[@]}" -Dgcc=virtual --filter 'virtual/large-pages'
}

(($# > 0)) || set -- tidy others debug sanitizer archive aarch64
for part in "$@"; do
  [[ $(type -t "$part") == function ]] || { echo "test-more.sh: there is no part '$part'" >&2 && exit 2; }
  SECONDS=0
  "$part"
  echo "test-more.sh: $part has passed in $SECONDS s"
done
