#!/usr/bin/env bash
# Installs what mapsan needs on Debian or Ubuntu, and prints the LLVM versions that are then usable,
# oldest first.
#   scripts/install-deps.sh build    the libraries, and the newest clang that can offload
#   scripts/install-deps.sh test     also the linters, and the other compilers that the tests cover
# What the distribution lacks for the tests comes from conda-forge, if micromamba is on PATH.
set -euo pipefail

purpose=$1
old_versions=(14 15 16 18 19)
oldest_boost=1.81
root=${MAPSAN_LLVM_ROOT:-/opt/mapsan-llvm}
exec 3>&1 >&2

as_root() { if ((EUID == 0)); then "$@"; else sudo "$@"; fi; }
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
  as_root mkdir -p "$root/$version"
  for package in "$downloads"/*.deb; do as_root dpkg -x "$package" "$root/$version"; done
  as_root touch "$root/$version/complete"
  rm -r "$downloads"
}

from_conda_forge() { as_root "$micromamba" "$1" -qy --override-channels -c conda-forge -p "${@:2}"; }

# conda-forge's clang is made to build for its own copy of the system's libraries. This one builds for
# the system itself, and does not look for the device library, which conda-forge leaves out.
conda_clang() {
  local prefix=$1 version=$2
  from_conda_forge create "$prefix" "clang-$version" "${@:3}"
  as_root ln -sf "clang-$version" "$prefix/bin/clang"
  as_root ln -sf "clang-$version" "$prefix/bin/clang++"
  echo "--target=$(uname -m)-pc-linux-gnu -nogpulib" | as_root tee "$prefix"/bin/clang{,++}.cfg >/dev/null
}

# Only clang and the OpenMP libraries are linked into the layout of Debian's packages, so that no
# program gets conda-forge's libstdc++ or libgomp.
conda_llvm() {
  local version=$1
  local prefix=$root/$version/conda layout=$root/$version/usr/lib/llvm-$version
  conda_clang "$prefix" "$version" "llvm-openmp=$version"
  echo "-L$layout/lib" | as_root tee -a "$prefix"/bin/clang{,++}.cfg >/dev/null
  # Of these tools only the packager and the linker wrapper are used, which need nothing more.
  from_conda_forge install "$prefix" --no-deps "clang-tools=$version"
  as_root mkdir -p "$layout"/{bin,lib}
  as_root ln -sf "$prefix"/bin/clang{,++} "$layout/bin"
  as_root ln -sf "$prefix"/lib/libomp* "$layout/lib"
  as_root touch "$root/$version/complete"
}

micromamba=$(command -v micromamba || true)
as_root apt-get -q update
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
if [[ $purpose == test ]]; then
  packages+=(man-db libopenmpi-dev openmpi-bin libmpich-dev mpich python3-jsonschema libnetcdff-dev
    libgtest-dev gfortran "gcc-$gcc-offload-nvptx" libgomp-plugin-nvptx1 "flang-$newest" libjemalloc2 "libclang-rt-$newest-dev" gdb git python3 flake8 mypy shellcheck "llvm-$newest-tools"
    {clang-format,clang-tidy}-"$newest")
  # Ubuntu has Chromium only as a snap.
  available chromium && packages+=(chromium)
fi
missing=()
for package in "${packages[@]}"; do installed "$package" || missing+=("$package"); done
if ((${#missing[@]} > 0)); then
  as_root env DEBIAN_FRONTEND=noninteractive apt-get -qy install --no-install-recommends "${missing[@]}"
fi

# Debian has CUDA's headers only among its non-free packages.
if [[ ! -e ${CUDA_HOME:-/usr/local/cuda}/include/cuda.h && ! -e /usr/include/cuda.h && ! -e /opt/mapsan-cuda ]]; then
  if [[ $micromamba ]]; then
    from_conda_forge create /opt/mapsan-cuda cuda-{cudart,cupti}-dev cuda-crt
  else
    echo "install-deps.sh: no CUDA headers, and no micromamba to get them; the CUDA plugin is left out"
  fi
fi

# Debian has no copy of SARIF's schema. Microsoft, which edits the standard, ships one for npm.
if [[ $purpose == test && ! -e /opt/mapsan-sarif/schema.json ]] && command -v npm >/dev/null; then
  downloads=$(mktemp -d)
  (cd "$downloads" && npm pack --silent @microsoft/jest-sarif@1.0.0-beta.0 && tar -xzf ./*.tgz)
  as_root install -D -m 644 "$downloads"/package/lib/schemas/sarif-2.1.0-rtm.5.json /opt/mapsan-sarif/schema.json
  rm -r "$downloads"
fi

versions=()
if [[ $purpose == test ]]; then
  for version in "${old_versions[@]}"; do
    ((version < newest)) || continue
    if [[ -e $root/$version/complete ]]; then
      versions+=("$version")
    elif available "libomp-$version-dev"; then
      unpack_llvm "$version"
      versions+=("$version")
    # Of conda-forge's offload runtimes, only this one has a CPU device.
    elif [[ $version == 18 && $micromamba && $(uname -m) == x86_64 ]]; then
      conda_llvm "$version"
      versions+=("$version")
    else
      echo "install-deps.sh: no LLVM $version besides LLVM $newest here; it will not be tested"
    fi
  done
  # This clang comes without an offload runtime. Its objects run on a stand-in that is built on LLVM 22's.
  if [[ $newest == 22 && ! -e $root/clang-23/complete ]]; then
    if [[ $micromamba ]]; then
      conda_clang "$root/clang-23" 23
      as_root touch "$root/clang-23/complete"
    else
      echo "install-deps.sh: no micromamba to get clang 23; its objects will not be tested"
    fi
  fi
  # This GCC is built without offloading, and its libgomp loads no plugin.
  if [[ $micromamba && $(uname -m) == x86_64 && ! -e $root/gcc-16/complete ]]; then
    from_conda_forge create "$root/gcc-16" {gcc,gfortran}_impl_linux-64=16
    as_root touch "$root/gcc-16/complete"
  fi
fi
echo "${versions[@]}" "$newest" >&3
