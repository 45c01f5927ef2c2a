#!/usr/bin/env bash
# Runs the clang-tidy of one LLVM version.
#   scripts/tidy.sh VERSION
set -euo pipefail
cd "$(dirname "$0")/.."

version=$1
# clang-tidy cannot read GCC's precompiled headers, so it gets a configuration of its own.
cmake -S . -B build/lint -G Ninja -DMAPSAN_BUILD_TESTS=ON -DMAPSAN_LLVM_VERSIONS="$version" \
  -DCMAKE_DISABLE_PRECOMPILE_HEADERS=ON >/dev/null
"run-clang-tidy-$version" -quiet -clang-tidy-binary "clang-tidy-$version" -config-file .clang-tidy \
  -p build/lint '[.](cpp|cxx)$'
