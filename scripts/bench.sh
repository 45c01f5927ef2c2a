#!/usr/bin/env bash
# Measures what mapsan adds to malloc and free: the median of five runs, interleaved with bare ones.
#   scripts/bench.sh BUILD_DIR VERSION
set -euo pipefail

source_dir=$(cd "$(dirname "$0")/.." && pwd)
build=$1 version=$2
with_llvm() { "$source_dir/scripts/with-llvm.sh" "$version" "$@"; }
median() { printf '%s\n' "$@" | sort -n | sed -n 3p; }

with_llvm clang -O2 -fopenmp "-fopenmp-targets=$(uname -m)-pc-linux-gnu" \
  "$source_dir/tests/bench/allocation.c" -o "$build/allocation"
for threads in 1 2; do
  export OMP_NUM_THREADS=$threads
  bare=() checked=()
  for _ in 1 2 3 4 5; do
    bare+=("$(with_llvm "$build/allocation")")
    checked+=("$(with_llvm "$build/bin/mapsan" --log-file=/dev/null "$build/allocation")")
  done
  awk -v threads="$threads" -v bare="$(median "${bare[@]}")" -v checked="$(median "${checked[@]}")" \
    'BEGIN { printf "threads %d: bare %.1f ns, mapsan %.1f ns, %.2fx\n", threads, bare, checked, checked / bare }'
done
