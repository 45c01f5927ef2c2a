#!/usr/bin/env bash
# Runs the formatter of one LLVM version, and the linters but for clang-tidy.
#   scripts/lint.sh VERSION
set -euo pipefail
cd "$(dirname "$0")/.."

version=$1
files() { git ls-files -z --cached --others --exclude-standard -- "$@"; }

files '*.c' '*.cpp' '*.h' | xargs -0 "clang-format-$version" --dry-run --Werror
files '*.sh' .ci/run | xargs -0 shellcheck
files '*.py' | xargs -0 flake8
files '*.py' ':!tests' | xargs -0 --no-run-if-empty mypy --strict
