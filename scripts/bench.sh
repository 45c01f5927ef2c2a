#!/usr/bin/env bash
# Measures what mapsan adds to allocation: the median of five runs, interleaved with bare ones.
#   scripts/bench.sh BUILD_DIR VERSION
set -euo pipefail

source_dir=$(cd "$(dirname "$0")/.." && pwd)
build=$1 version=$2
with_llvm() { "$source_dir/scripts/with-llvm.sh" "$version" "$@"; }
median() { printf '%s\n' "$@" | sort -n | sed -n 3p; }

with_llvm clang++ -std=c++17 -O2 -fopenmp "-fopenmp-targets=$(uname -m)-pc-linux-gnu" \
  "$source_dir/tests/bench/allocation.cpp" -o "$build/allocation"
for way in malloc new; do
  for threads in 1 2; do
    export OMP_NUM_THREADS=$threads
    bare=() checked=()
    for _ in 1 2 3 4 5; do
      bare+=("$(with_llvm "$build/allocation" $way)")
      checked+=("$(with_llvm "$build/bin/mapsan" --log-file=/dev/null "$build/allocation" $way)")
    done
    awk -v title="$way, threads $threads" -v bare="$(median "${bare[@]}")" \
      -v checked="$(median "${checked[@]}")" \
      'BEGIN { printf "%s: bare %.1f ns, mapsan %.1f ns, %.2fx\n", title, bare, checked, checked / bare }'
  done
done
