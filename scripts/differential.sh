#!/usr/bin/env bash
# Compares the shadow with one real runtime on seeded random call sequences.
#   scripts/differential.sh BUILD_DIR VERSION SEQUENCES
# A quarter as many again are run under `requires unified_shared_memory`.
set -euo pipefail

source_dir=$(cd "$(dirname "$0")/.." && pwd)
build=$1 version=$2 sequences=$3
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

compare() {
  "$source_dir/scripts/with-llvm.sh" "$version" clang -fopenmp \
    "-fopenmp-targets=$(uname -m)-pc-linux-gnu" -shared -fPIC "$1" \
    "$source_dir/tests/differential/device.c" -o "$work/device.so"
  "$source_dir/scripts/with-llvm.sh" "$version" "$build/tests/bin/differential" \
    "$work/device.so" "$version" 1 "$2"
}

compare -DDISCRETE "$sequences"
compare -DUNIFIED $((sequences / 4))
