#!/usr/bin/env bash
# Installs what is needed, builds mapsan, and shows it catching the mistake in examples/diffusion.c.
set -euo pipefail
cd "$(dirname "$0")/.."

# shellcheck source=scripts/environment.sh
source scripts/environment.sh
scripts/install-deps.sh build >/dev/null
cmake -S . -B build -G Ninja
cmake --build build --target mapsan

echo
# shellcheck disable=SC2016
echo '$ gcc -O2 $(build/bin/mapsan flags gcc) examples/diffusion.c -o build/diffusion'
read -ra flags <<<"$(build/bin/mapsan flags gcc)"
gcc -O2 "${flags[@]}" examples/diffusion.c -o build/diffusion
echo '$ build/bin/mapsan build/diffusion'
build/bin/mapsan --log-file=build/diffusion.log build/diffusion
cat build/diffusion.log
grep -q 'stale-host-read' build/diffusion.log
