#!/usr/bin/env bash
# Runs a command with compilers that build for 64-bit Arm, and with an emulator for what they build.
#   scripts/on-aarch64.sh LLVM_VERSION COMMAND [ARGS]
# `scripts/install-deps.sh more` installs them. The emulator is registered only in a namespace of the command's own,
# which takes Linux 6.7.
set -euo pipefail

export QEMU_LD_PREFIX=${MAPSAN_LLVM_ROOT:-/opt/mapsan-llvm}/aarch64
if [[ -z ${MAPSAN_EMULATOR_FOLDER:-} ]]; then
  MAPSAN_EMULATOR_FOLDER=$(mktemp -d)
  export MAPSAN_EMULATOR_FOLDER
  trap 'rm -r "$MAPSAN_EMULATOR_FOLDER"' EXIT
  unshare --map-root-user --mount "$0" "$@"
  exit
fi

llvm=/usr/lib/llvm-$1 folder=$MAPSAN_EMULATOR_FOLDER
shift
mkdir "$folder"/{formats,bin}
mount -t binfmt_misc none "$folder/formats"
# The first 20 bytes of an ELF file say its processor.
header='\x7fELF\x02\x01\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x02\x00\xb7\x00'
mask='\xff\xff\xff\xff\xff\xff\xff\x00\xff\xff\xff\xff\xff\xff\xff\xff\xfe\xff\xff\xff'
echo ":aarch64:M::$header:$mask:${MAPSAN_EMULATOR:-$QEMU_LD_PREFIX/emulator/usr/bin/qemu-aarch64}:FP" >"$folder/formats/register"

for tool in gcc g++ gfortran ar nm objcopy objdump strip; do ln -s "$(command -v "aarch64-linux-gnu-$tool")" "$folder/bin/$tool"; done
ln -s "$(command -v aarch64-linux-gnu-ld)" "$folder/bin/aarch64-unknown-linux-gnu-ld"
for tool in clang clang++; do
  printf '#!/bin/sh\nexec %s --target=aarch64-unknown-linux-gnu -Qunused-arguments -Wl,--allow-shlib-undefined -L%s -Xoffload-linker -L%s "$@"\n' \
    "$llvm/bin/$tool" "$QEMU_LD_PREFIX$llvm/lib" "$QEMU_LD_PREFIX$llvm/lib" >"$folder/bin/$tool"
  chmod +x "$folder/bin/$tool"
done
PATH=$folder/bin:$PATH:$llvm/bin exec "$@"
