#!/usr/bin/env bash
# Makes OUTDIR/mapsan-VERSION-ARCHITECTURE.tar.xz, which runs from any folder on any Linux with glibc 2.28 or later.
#   scripts/package.sh OUTDIR
# It builds with conda-forge's compiler and C library, which it installs in a folder of the user's. It needs no root.
set -euo pipefail

if (($# != 1)); then
  echo "usage: scripts/package.sh OUTDIR" >&2
  exit 2
fi
mkdir -p -- "$1"
out=$(realpath -- "$1")
cd "$(dirname "$0")/.."
# What apt has installed belongs to root.
[[ ${MAPSAN_PACKAGES:-} == apt ]] && unset MAPSAN_LLVM_ROOT
export MAPSAN_PACKAGES=conda
# shellcheck source=scripts/environment.sh
source scripts/environment.sh
scripts/install-deps.sh build

tools=$MAPSAN_LLVM_ROOT/build
zydis=${MAPSAN_ZYDIS:-$MAPSAN_LLVM_ROOT/zydis/usr}
build=build/package
cmake -S . -B $build -G Ninja -DMAPSAN_STANDALONE=ON -DMAPSAN_STATIC_ELFUTILS=OFF
cmake --build $build --target mapsan
if [[ $(uname -m) == x86_64 && ! -e $build/lib/mapsan/libmapsan-traps.so ]]; then
  echo "package.sh: the archive needs Zydis 4; set MAPSAN_ZYDIS to the folder in which it is installed" >&2
  exit 1
fi

name=mapsan-$(sed -n 's/^CMAKE_PROJECT_VERSION:STATIC=//p' $build/CMakeCache.txt)-$(uname -m)
prefix=$PWD/$build/$name
rm -rf "$prefix"
cmake --install $build --strip --prefix "$prefix" >/dev/null
patchelf --remove-rpath "$prefix"/{bin/mapsan,lib/libmapsan.so} "$prefix"/lib/mapsan/*.so
carried=$(scripts/carry-libraries.sh "$prefix" '^lib(dw|elf|unwind|z|zstd|lzma|bz2|Zy[a-z]+)[.]so' \
  "$tools/lib" "$zydis"/{lib,lib64,lib/"$(uname -m)"-linux-gnu})

# The licences of what was copied, and of what is compiled in.
licences=$prefix/share/doc/mapsan/licences
packages=("$tools"/conda-meta/{libabseil,libboost-headers,cli11,fmt,nlohmann_json,xxhash}-[0-9]*.json)
while read -r file; do
  [[ $file == */libZy* ]] || packages+=("$(grep -lF "\"lib/${file##*/}\"" "$tools"/conda-meta/*.json)")
done <<<"$carried"
for package in "${packages[@]}"; do
  mkdir -p "$licences/$(basename "$package" .json)"
  cp -r "$(sed -n 's/^ *"extracted_package_dir": "\(.*\)",\?$/\1/p' "$package")"/info/licenses/. \
    "$licences/$(basename "$package" .json)"
done
cp -r "$tools"/share/licenses/{gcc-libs,libstdc++} "$licences"

tar -C $build --owner=0 --group=0 --mode=go=rX --sort=name -cJf "$out/$name.tar.xz" "$name"
echo "$out/$name.tar.xz"
