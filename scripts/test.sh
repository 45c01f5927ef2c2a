#!/usr/bin/env bash
# Installs what is needed, builds mapsan, and runs the tests with one GCC and one clang, and the quick linters.
# scripts/test-more.sh runs the rest.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/environment.sh
source scripts/environment.sh

llvm=$(scripts/install-deps.sh test)
# conda-forge's libraries change from week to week, and a new warning in them is no fault of mapsan's.
formatter=$llvm warnings_fail=ON
if [[ $MAPSAN_PACKAGES == conda ]]; then formatter=22 warnings_fail=OFF; fi
cmake -S . -B build -G Ninja -DMAPSAN_BUILD_TESTS=ON -DMAPSAN_WERROR=$warnings_fail -DMAPSAN_LLVM_VERSIONS="$llvm"
cmake --build build -j "$(nproc)"
scripts/lint.sh "$formatter"
ctest --test-dir build --output-on-failure -j "$(nproc)" --label-exclude more
