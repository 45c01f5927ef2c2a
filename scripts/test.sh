#!/usr/bin/env bash
# Installs what is needed, builds mapsan, and runs the tests with one GCC and one clang, and the quick linters.
# scripts/test-more.sh runs the rest.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/environment.sh
source scripts/environment.sh

llvm=$(scripts/install-deps.sh test)
cmake -S . -B build -G Ninja -DMAPSAN_BUILD_TESTS=ON -DMAPSAN_WERROR=ON -DMAPSAN_LLVM_VERSIONS="$llvm"
cmake --build build -j "$(nproc)"
scripts/lint.sh "$([[ $MAPSAN_PACKAGES == apt ]] && echo "$llvm" || echo 22)"
ctest --test-dir build --output-on-failure -j "$(nproc)" --label-exclude more
