#!/usr/bin/env bash
# Installs what is needed, builds mapsan, and shows it catching the mistake in examples/heat.c.
set -euo pipefail
cd "$(dirname "$0")/.."

version=$(scripts/install-deps.sh build)
cmake -S . -B build -G Ninja
cmake --build build --target mapsan
scripts/with-llvm.sh "$version" clang -g -fopenmp "-fopenmp-targets=$(uname -m)-pc-linux-gnu" \
  examples/heat.c -o build/heat

echo
echo '$ build/bin/mapsan build/heat'
ulimit -c 0
# The runtime aborts this program, with a message of its own.
{ scripts/with-llvm.sh "$version" build/bin/mapsan --log-file=build/heat.log build/heat; } 2>/dev/null || true
cat build/heat.log
grep -q 'map-extension' build/heat.log
