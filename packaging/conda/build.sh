#!/usr/bin/env bash
# The build tool sets PREFIX and the compiler's variables.
set -euo pipefail

architecture=$(uname -m)
if [[ $architecture == x86_64 && ! -e $MAPSAN_ZYDIS/include/Zydis/Zydis.h ]]; then
  echo "build.sh: set MAPSAN_ZYDIS to the folder in which Zydis 4 is installed" >&2
  exit 1
fi
cmake -S . -B conda-build -G Ninja -DMAPSAN_STANDALONE=ON -DMAPSAN_STATIC_ELFUTILS=ON -DCMAKE_INSTALL_PREFIX="$PREFIX" \
  -DCMAKE_PREFIX_PATH="$PREFIX;$MAPSAN_ZYDIS" -DCMAKE_IGNORE_PREFIX_PATH="/;/usr;/usr/local" \
  -DCMAKE_LIBRARY_ARCHITECTURE="$architecture-linux-gnu"
cmake --build conda-build --target mapsan
cmake --install conda-build --strip
patchelf --remove-rpath "$PREFIX"/{bin/mapsan,lib/libmapsan.so}
scripts/carry-libraries.sh "$PREFIX" '^libZy' "$MAPSAN_ZYDIS"/{lib,lib64,lib/"$architecture"-linux-gnu}
