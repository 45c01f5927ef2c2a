# shellcheck shell=bash
# What the two ways of installing share. Each defines `as_owner`, which runs a command that writes in $root.

root=$MAPSAN_LLVM_ROOT
conda=$(command -v micromamba || command -v mamba || command -v conda || true)

from_conda_forge() { as_owner "$conda" "$1" -qy --override-channels -c conda-forge -p "${@:2}"; }

# The user may have named a folder with other things in it, so only what an earlier run has begun is removed.
make_room() {
  if [[ -e $root/$1 && ! -e $root/.begun-$1 && ! -e $root/$1/complete ]]; then
    echo "install-deps.sh: $root/$1 is in the way. Remove it, or set MAPSAN_LLVM_ROOT to a new folder." >&2
    exit 1
  fi
  as_owner mkdir -p "$root"
  as_owner touch "$root/.begun-$1"
  as_owner rm -rf "${root:?}/$1"
}

# once NAME COMMAND...: fills the folder $root/NAME, unless an earlier run has finished that.
once() {
  [[ -e $root/$1/complete ]] && return
  make_room "$1"
  "${@:2}"
  as_owner touch "$root/$1/complete"
}

# conda_folder NAME PACKAGE...: the same for packages of conda-forge, again whenever their list changes.
conda_folder() {
  [[ -e $root/$1/packages && $(<"$root/$1/packages") == "${*:2}" ]] && return
  make_room "$1"
  from_conda_forge create "$root/$1" "${@:2}"
  echo "${*:2}" | as_owner tee "$root/$1"/{packages,complete} >/dev/null
}

# conda-forge's clang is made to build for its own copy of the system's libraries. This one builds for
# the system itself, and does not look for the device library, which conda-forge leaves out.
conda_clang() {
  local prefix=$1 version=$2
  from_conda_forge create "$prefix" "clang-$version" "${@:3}"
  as_owner ln -sf "clang-$version" "$prefix/bin/clang"
  as_owner ln -sf "clang-$version" "$prefix/bin/clang++"
  echo "--target=$(uname -m)-pc-linux-gnu -nogpulib" | as_owner tee "$prefix"/bin/clang{,++}.cfg >/dev/null
}

# Of conda-forge's offload runtimes, only LLVM 18's has a CPU device. Only clang and the OpenMP libraries are
# linked into the layout of Debian's packages, so that no program gets conda-forge's libstdc++ or libgomp.
conda_llvm_18() {
  local prefix=$root/18/conda layout=$root/18/usr/lib/llvm-18
  conda_clang "$prefix" 18 llvm-openmp=18
  echo "-L$layout/lib" "$@" | as_owner tee -a "$prefix"/bin/clang{,++}.cfg >/dev/null
  # Of these tools only the packager and the linker wrapper are used, which need nothing more.
  from_conda_forge install "$prefix" --no-deps clang-tools=18
  as_owner mkdir -p "$layout"/{bin,lib}
  as_owner ln -sf "$prefix"/bin/clang{,++} "$layout/bin"
  as_owner ln -sf "$prefix"/lib/libomp* "$layout/lib"
}

# unpack_debs FOLDER ARCHITECTURE SUFFIX ARGUMENT...
# Unpacks what apt-get fetches for these arguments on an empty system. SUFFIX is empty for the system's own
# release, or -backports. It needs no root, and leaves the system's lists and architectures as they are.
unpack_debs() {
  local work package
  work=$(mktemp -d)
  mkdir -p "$work"/{lists/partial,archives/partial,none}
  local apt=(apt-get -qqy -o "Dir::State::lists=$work/lists" -o Dir::State::status=/dev/null -o "Dir::Cache=$work"
    -o "APT::Architecture=$2" -o "APT::Architectures=$2" -o "APT::Sandbox::User=$(id -un)" -o Debug::NoLocking=1)
  # shellcheck disable=SC2016
  "${apt[@]}" indextargets --no-release-info --format 'deb $(REPO_URI) $(RELEASE) $(COMPONENT)' 'Identifier: Packages' |
    awk -v release="$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)" -v suffix="$3" \
      '$3 == release { $3 = release suffix; print } !suffix && index($3, release "-") == 1' | sort -u >"$work/sources.list"
  apt+=(-o "Dir::Etc::sourcelist=$work/sources.list" -o "Dir::Etc::sourceparts=$work/none")
  "${apt[@]}" update && (cd "$work/archives" && "${apt[@]}" "${@:4}") || return
  as_owner mkdir -p "$1"
  for package in "$work"/archives/*.deb; do as_owner dpkg -x "$package" "$1"; done
  rm -r "$work"
}
