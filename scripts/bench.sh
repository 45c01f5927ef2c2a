#!/usr/bin/env bash
# Measures what mapsan costs, on the workloads of tests/bench; docs/performance.md has the method.
#   scripts/bench.sh BUILD_DIR VERSION [REPEATS]
set -euo pipefail

source_dir=$(cd "$(dirname "$0")/.." && pwd)
with_llvm=("$source_dir/scripts/with-llvm.sh" "$2")
"${with_llvm[@]}" clang++ -std=c++17 -g -O2 -fopenmp "-fopenmp-targets=$(uname -m)-pc-linux-gnu" \
  "$source_dir/tests/bench/workloads.cpp" -o "$1/workloads"
exec "${with_llvm[@]}" python3 -B "$source_dir/tests/bench/measure.py" "$1" "${3:-5}"
