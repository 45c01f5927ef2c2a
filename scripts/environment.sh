# shellcheck shell=bash
# Says where the other scripts get compilers and libraries from. They read this file with `source`, and so
# can you, to use the same compilers.
#   MAPSAN_PACKAGES   apt or conda. The default is apt if it is there and you may use it, and otherwise conda.
#   MAPSAN_LLVM_ROOT  the folder for all that apt does not install.

# Trying sudo itself would ask for a password, and report a user who may not use it.
if [[ -z ${MAPSAN_PACKAGES:-} ]]; then
  MAPSAN_PACKAGES=conda
  if command -v apt-get >/dev/null && { ((EUID == 0)) ||
    { command -v sudo && { [[ " $(id -nG) " =~ \ (sudo|admin|wheel)\  ]] || sudo -nl; }; } &>/dev/null; }; then
    MAPSAN_PACKAGES=apt
  fi
fi

case $MAPSAN_PACKAGES in
  apt) MAPSAN_LLVM_ROOT=${MAPSAN_LLVM_ROOT:-/opt/mapsan-llvm} ;;
  conda)
    MAPSAN_LLVM_ROOT=${MAPSAN_LLVM_ROOT:-${XDG_CACHE_HOME:-$HOME/.cache}/mapsan/tools}
    if [[ $MAPSAN_LLVM_ROOT != /* || $MAPSAN_LLVM_ROOT == *[[:space:],:]* ]]; then
      echo "conda-forge's compilers cannot be used in '$MAPSAN_LLVM_ROOT'; set MAPSAN_LLVM_ROOT to the" \
        "whole path of a folder without spaces, commas or colons" >&2
      return 1
    fi
    export PATH=$MAPSAN_LLVM_ROOT/build/bin:$MAPSAN_LLVM_ROOT/test/bin:$MAPSAN_LLVM_ROOT/test/libexec/llvm:$PATH
    export CC=gcc CXX=g++ CMAKE_TOOLCHAIN_FILE=$MAPSAN_LLVM_ROOT/toolchain.cmake
    ;;
  *)
    echo "MAPSAN_PACKAGES must be apt or conda, not '$MAPSAN_PACKAGES'" >&2
    return 1
    ;;
esac
export MAPSAN_PACKAGES MAPSAN_LLVM_ROOT
