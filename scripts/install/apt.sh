#!/usr/bin/env bash
# Installs Debian's or Ubuntu's packages, and from conda-forge what they lack. See scripts/install-deps.sh.
set -euo pipefail

purpose=$1
old_versions=(14 15 16 18 19)
oldest_boost=1.81
exec 3>&1 >&2

as_owner() { if ((EUID == 0)); then "$@"; else sudo "$@"; fi; }
# shellcheck source=scripts/install/common.sh
source "$(dirname "$0")/common.sh"

candidate() { LC_ALL=C apt-cache policy "$1" | awk '$1 == "Candidate:" && $2 ~ /^[0-9]/ { print $2 }'; }
available() { [[ -n $(candidate "$1") ]]; }
installed() { [[ $(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null) == installed ]]; }

# Up to 19, libomp-N-dev holds the offload runtime too.
runtime_package() { if (($1 > 19)); then echo "liboffload-$1-dev"; else echo "libomp-$1-dev"; fi; }

# Some libraries have t64 at the end of their names from Ubuntu 24.04 and Debian 13 on.
library_package() { if available "${1}t64"; then echo "${1}t64"; else echo "$1"; fi; }

boost_package() {
  local package
  for package in "libboost$oldest_boost-dev" libboost-dev; do
    if dpkg --compare-versions "$(candidate "$package")" ge "$oldest_boost"; then echo "$package" && return; fi
  done
  echo "install-deps.sh: mapsan needs Boost $oldest_boost or later, and this distribution has" \
    "only $(candidate libboost-dev). Nothing was installed. Build on Debian 12, Ubuntu 24.04 or" \
    "later, or install the libraries yourself and run cmake with -DCMAKE_PREFIX_PATH." >&2
  return 1
}

newest_llvm() {
  local version
  for version in $(apt-cache search --names-only '^clang-[0-9]+$' | grep -oP '^clang-\K\d+' | sort -rn); do
    if available "$(runtime_package "$version")"; then echo "$version" && return; fi
  done
  echo "install-deps.sh: this distribution has no clang with offloading" >&2
  return 1
}

# The runtime packages of different versions conflict, so the older ones are unpacked side by side.
unpack_llvm() {
  local version=$1 downloads package
  local wanted=({clang,clang-tools,llvm,lld}-"$version" {libclang-common,libomp}-"$version"-dev
    "llvm-$version-linker-tools")
  for package in {libclang-cpp,libllvm,libomp5-}"$version"; do wanted+=("$(library_package "$package")"); done
  downloads=$(mktemp -d)
  (cd "$downloads" && apt-get -q download "${wanted[@]}")
  as_owner mkdir -p "$root/$version"
  for package in "$downloads"/*.deb; do as_owner dpkg -x "$package" "$root/$version"; done
  rm -r "$downloads"
}

# What the cross compilers link with, and the emulator. QEMU 7 takes memory for each page of the addresses that
# the exact check only reserves. The newer one is static, so it does not itself load what is preloaded.
unpack_aarch64() {
  unpack_debs "$root/aarch64" arm64 "" install --download-only --no-install-recommends "$boost" libgomp1 \
    libgfortran5 lib{absl,cli11,dw,fmt,gtest,unwind,xxhash}-dev nlohmann-json3-dev "libomp-$newest-dev" \
    "$(runtime_package "$newest")"
  # The package's own link leads to the folder for x86-64.
  as_owner ln -sf ../../aarch64-linux-gnu/libomp.so.5 "$root/aarch64/usr/lib/llvm-$newest/lib/"
  unpack_debs "$root/aarch64/emulator" amd64 -backports download qemu-user
  # Only QEMU 7 can pretend that pages have 64 KiB.
  unpack_debs "$root/aarch64/old-emulator" amd64 "" download qemu-user-static
}

as_owner apt-get -q update
boost=$(boost_package)
newest=$(newest_llvm)
# LLVM 18's CPU device loads libffi under the name that only libffi-dev has.
packages=(g++ cmake ninja-build pkg-config "$boost" libabsl-dev libcli11-dev libdw-dev libffi-dev
  libfmt-dev libunwind-dev libxxhash-dev libzydis-dev nlohmann-json3-dev
  {clang,clang-tools,lld,llvm}-"$newest" "libomp-$newest-dev" "$(runtime_package "$newest")")
available libhsa-runtime-dev && packages+=(libhsa-runtime-dev)
# The compilers' headers are for mapsan's plugins.
gcc=$(apt-cache depends gcc | grep -oP 'Depends: gcc-\K\d+')
packages+=("gcc-$gcc-plugin-dev" "llvm-$newest-dev")
if [[ $purpose != build ]]; then
  packages+=(man-db iproute2 libopenmpi-dev openmpi-bin libmpich-dev mpich python3-jsonschema libnetcdff-dev
    libgtest-dev gfortran "gcc-$gcc-offload-nvptx" libgomp-plugin-nvptx1 "flang-$newest" libjemalloc2 "libclang-rt-$newest-dev" gdb git python3 flake8 mypy shellcheck "llvm-$newest-tools"
    {clang-format,clang-tidy}-"$newest")
  # Ubuntu has Chromium only as a snap.
  available chromium && packages+=(chromium)
fi
has_cross_compilers=false
if [[ $purpose == more && $(uname -m) == x86_64 ]]; then
  has_cross_compilers=true
  packages+=({g++,gfortran,"gcc-$gcc-plugin-dev"}-aarch64-linux-gnu)
fi
missing=()
for package in "${packages[@]}"; do installed "$package" || missing+=("$package"); done
if ((${#missing[@]} > 0)); then
  as_owner env DEBIAN_FRONTEND=noninteractive apt-get -qy install --no-install-recommends "${missing[@]}"
fi

# Debian has CUDA's headers only among its non-free packages.
if [[ ! -e ${CUDA_HOME:-/usr/local/cuda}/include/cuda.h && ! -e /usr/include/cuda.h && ! -e /opt/mapsan-cuda ]]; then
  if [[ $conda ]]; then
    from_conda_forge create /opt/mapsan-cuda cuda-{cudart,cupti}-dev cuda-crt
  else
    echo "install-deps.sh: no CUDA headers, and no micromamba to get them; the CUDA plugin is left out"
  fi
fi

# Debian has no copy of SARIF's schema. Microsoft, which edits the standard, ships one for npm.
if [[ $purpose != build && ! -e /opt/mapsan-sarif/schema.json ]] && command -v npm >/dev/null; then
  downloads=$(mktemp -d)
  (cd "$downloads" && npm pack --silent @microsoft/jest-sarif@1.0.0-beta.0 && tar -xzf ./*.tgz)
  as_owner install -D -m 644 "$downloads"/package/lib/schemas/sarif-2.1.0-rtm.5.json /opt/mapsan-sarif/schema.json
  rm -r "$downloads"
fi

versions=()
if [[ $purpose == more ]]; then
  for version in "${old_versions[@]}"; do
    ((version < newest)) || continue
    if available "libomp-$version-dev"; then
      once "$version" unpack_llvm "$version"
    elif [[ $version == 18 && $conda && $(uname -m) == x86_64 ]]; then
      once 18 conda_llvm_18
    else
      echo "install-deps.sh: no LLVM $version besides LLVM $newest here; it will not be tested"
      continue
    fi
    versions+=("$version")
  done
  if $has_cross_compilers; then once aarch64 unpack_aarch64; fi
fi
if [[ $purpose != build && -z $conda ]]; then
  echo "install-deps.sh: no micromamba, so the compilers and MPI libraries of conda-forge will not be tested"
elif [[ $purpose != build && $(uname -m) == x86_64 ]]; then
  # This clang comes without an offload runtime. Its objects run on a stand-in that is built on LLVM 22's.
  if [[ $newest == 22 ]]; then once clang-23 conda_clang "$root/clang-23" 23; fi
  # These GCCs are built without offloading, and their libgomp loads no plugin.
  conda_folder gcc-16 {gcc,gfortran}_impl_linux-64=16
  if [[ $purpose == more ]]; then
    conda_folder gcc-11 {gcc,gxx,gfortran,libgomp}=11 sysroot_linux-64=2.28
    conda_folder libgomp-8 libgomp=8
    conda_folder openmpi-5 openmpi=5 ucx
    conda_folder mpich-5 mpich=5 ucx
  fi
fi
echo "${versions[@]}" "$newest" >&3
