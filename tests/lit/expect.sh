#!/usr/bin/env bash
# Runs scenarios of a test program (see scenario.h).
#   expect.sh faulty PROGRAM SCENARIO [OPTIONS]   prints what mapsan says of the faulty twin
#   expect.sh aborting ...                        the same, for one that may die of SIGABRT
#   expect.sh crashing ...                        the same, for one that may also die of SIGSEGV, SIGFPE or SIGILL
#   expect.sh correct PROGRAM SCENARIO...         fails unless each correct twin is left in peace
#   expect.sh on-device PROGRAM SCENARIO...       the same, for twins that need the virtual device
#   expect.sh exact PROGRAM SCENARIO [OPTIONS]    as crashing, at the default level of a rebuilt program
#   expect.sh quiet PROGRAM SCENARIO...           as on-device, only at that level, with every access checked
# Any other ending fails, and so does a run of more than $HANG_SECONDS.
set -euo pipefail
ulimit -c 0

twin=$1 program=$2
shift 2

limited() { timeout --kill-after=5 "${HANG_SECONDS:-60}" "$@"; }

if [[ $twin == quiet ]]; then
  for scenario in "$@"; do
    limited mapsan --strict --require-exact --log-file="$program.log" "$program" "$scenario" && continue
    echo "$scenario: exit status $?" >&2
    cat "$program.log" >&2
    exit 1
  done
  exit 0
fi

level=(--level=map)
if [[ $twin == exact ]]; then twin=crashing level=(); fi
if [[ $twin != correct && $twin != on-device ]]; then
  rm -f "$program.log"
  status=0
  limited mapsan "${level[@]}" --notes=full --log-file="$program.log" "${@:2}" "$program" "$1" faulty >&2 || status=$?
  cat "$program.log" || true
  case $twin:$status in
    # 1 is a wrong result or libgomp's fatal error, and 86 is an error that mapsan has found.
    *:0 | *:1 | *:86 | aborting:134 | crashing:13[2469]) [[ -f $program.log ]] && exit 0 ;;
    *:124 | *:137) echo "$1: hangs" >&2 ;;
    *) echo "$1: unexpected exit status $status" >&2 ;;
  esac
  exit 1
fi

for scenario in "$@"; do
  bare=
  [[ $twin == on-device ]] || bare=$(limited "$program" "$scenario")
  for each in map data access; do
    status=0
    checked=$(limited mapsan --level=$each --log-file="$program.log" "$program" "$scenario") || status=$?
    if [[ $status != 0 || $checked != "$bare" ]] || grep -q '\[leak\]\|mapsan disagree' "$program.log" ||
      ! grep -q '^mapsan: 0 errors, 0 warnings' "$program.log"; then
      echo "$scenario at level $each: exit status $status" >&2
      cat "$program.log" >&2
      exit 1
    fi
  done
done
