#!/usr/bin/env bash
# Installs what is needed, builds mapsan, and runs all tests and linters.
set -euo pipefail
cd "$(dirname "$0")/.."

versions=$(scripts/install-deps.sh test)
cmake -S . -B build -G Ninja -DMAPSAN_BUILD_TESTS=ON -DMAPSAN_WERROR=ON \
  -DMAPSAN_LLVM_VERSIONS="${versions// /;}"
cmake --build build
scripts/lint.sh "${versions##* }"
ctest --test-dir build --output-on-failure -j "$(nproc)"
