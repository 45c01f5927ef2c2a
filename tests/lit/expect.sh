#!/usr/bin/env bash
# Runs scenarios of a test program (see scenario.h).
#   expect.sh faulty PROGRAM SCENARIO [OPTIONS]   prints what mapsan says of the faulty twin
#   expect.sh correct PROGRAM SCENARIO...         fails unless each correct twin is left in peace
set -euo pipefail
ulimit -c 0

twin=$1 program=$2
shift 2

if [[ $twin == faulty ]]; then
  # The runtime aborts some of these, and FileCheck is the judge.
  timeout 60 mapsan --level=map --log-file="$program.log" "${@:2}" "$program" "$1" faulty >&2 || true
  exec cat "$program.log"
fi

for scenario in "$@"; do
  bare=$(timeout 60 "$program" "$scenario")
  for level in map data access; do
    status=0
    checked=$(timeout 60 mapsan --level=$level --log-file="$program.log" "$program" "$scenario") || status=$?
    if [[ $status != 0 || $checked != "$bare" ]] || grep -q '\[leak\]' "$program.log" ||
      ! grep -q '^mapsan: 0 errors, 0 warnings' "$program.log"; then
      echo "$scenario at level $level: exit status $status" >&2
      cat "$program.log" >&2
      exit 1
    fi
  done
done
