#!/usr/bin/env bash
# Installs what mapsan needs, and prints the LLVM versions that are then usable, oldest first.
#   scripts/install-deps.sh build    the libraries and a compiler
#   scripts/install-deps.sh test     also what scripts/test.sh needs
#   scripts/install-deps.sh more     also what scripts/test-more.sh needs
# scripts/environment.sh decides between apt and conda-forge.
set -euo pipefail
scripts=$(dirname "$0")
# shellcheck source=scripts/environment.sh
source "$scripts/environment.sh"

if [[ ! ${1:-} =~ ^(build|test|more)$ ]]; then
  echo "usage: scripts/install-deps.sh build|test|more" >&2
  exit 2
fi
exec "$scripts/install/$MAPSAN_PACKAGES.sh" "$1"
