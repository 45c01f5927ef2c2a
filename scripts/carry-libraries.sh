#!/usr/bin/env bash
# Copies the libraries that an installed mapsan needs into it, and prints the files that it has copied.
#   scripts/carry-libraries.sh PREFIX PATTERN FOLDER...
# It takes those whose names match the regular expression, from the first folder that has them. Each copy and all of
# its symbols get new names, so that it can share a process with any version of the original. This needs patchelf 0.18.
set -euo pipefail

modules=$1/lib/mapsan licences=$1/share/doc/mapsan/licences pattern=$2
shift 2
names=$(mktemp)
trap 'rm "$names"' EXIT

files=("$modules"/*.so)
for ((next = 0; next < ${#files[@]}; next++)); do
  for name in $(patchelf --print-needed "${files[next]}"); do
    [[ $name =~ $pattern ]] || continue
    own=libmapsan-${name#lib}
    if [[ ! -e $modules/$own ]]; then
      original=
      for folder in "$@"; do [[ -z $original && -e $folder/$name ]] && original=$(realpath "$folder/$name"); done
      [[ $original ]] || { echo "carry-libraries.sh: $name is in none of $*" >&2 && exit 1; }
      echo "$original"
      install -m 644 "$original" "$modules/$own"
      # Zydis may come from anywhere, so its licence is here.
      [[ $name != libZy* ]] || install -D -m 644 "$(dirname "$0")/../packaging/zydis-licence.txt" "$licences/zydis/LICENSE"
      "${STRIP:-$(gcc -print-prog-name=strip)}" --strip-unneeded "$modules/$own"
      # Type A is the name of a version, and the linker gives every library the last five.
      "${NM:-$(gcc -print-prog-name=nm)}" -D --defined-only "$original" | sed 's/@.*//' |
        awk '$2 != "A" && $3 !~ /^(_init|_fini|_end|_edata|__bss_start)$/ { print $3, "mapsan_own_" $3 }' >>"$names"
      patchelf --set-soname "$own" "$modules/$own"
      files+=("$modules/$own")
    fi
    patchelf --replace-needed "$name" "$own" "${files[next]}"
  done
done

sort -u -o "$names" "$names"
for file in "${files[@]}"; do
  [[ $file == *.so.* || $(patchelf --print-needed "$file") == *libmapsan-* ]] || continue
  patchelf --rename-dynamic-symbols "$names" "$file"
  # This kind of path comes before LD_LIBRARY_PATH, and no search of the program's uses it.
  # shellcheck disable=SC2016
  patchelf --force-rpath --set-rpath '$ORIGIN' "$file"
done
