#!/bin/bash
# Rebuilds the binaries and their lists of return addresses. Needs Debian's clang-19, lld-19 and llvm-19.
set -euo pipefail
cd "$(dirname "$0")"

build() {
  local name=$1
  shift
  clang-19 -O2 -g -ffreestanding -nostdlib -fuse-ld=lld-19 -Wl,--build-id=sha1 "-ffile-prefix-map=$PWD=." "$@" server.c -o "$name"
  chmod -x "$name"
}

# A line for each call: its return address, and the function that holds it.
returns() {
  llvm-objdump-19 -d --no-show-raw-insn "$1" |
    awk '/^[0-9a-f]+ </ { gsub(/[<>:]/, "", $2); name = $2; next }
      called && NF { print "0x" substr($1, 1, length($1) - 1), name } { called = $2 ~ /^(callq|bl|blr)$/ }' > "$1.returns"
}

pie=(-fpie -static-pie -Wno-unused-command-line-argument -Wl,-pie)
build freebsd --target=x86_64-unknown-freebsd "${pie[@]}"
build freebsd-patched --target=x86_64-unknown-freebsd "${pie[@]}" -DPATCHED
build aarch64 --target=aarch64-linux-gnu "${pie[@]}"
build fixed --target=x86_64-linux-gnu -fno-pie -static
for name in freebsd freebsd-patched aarch64 fixed; do returns $name; done
for name in freebsd freebsd-patched aarch64; do llvm-objcopy-19 --only-keep-debug $name debug/$name.debug; done
llvm-objcopy-19 --strip-debug debug/freebsd.debug symbols/freebsd.debug

# One sample as a FreeBSD server would write it: in leaf, under step10's second call and each caller's first.
trace=$((0x1021000 + 0x$(llvm-nm-19 freebsd | awk '$3 == "leaf" { print $1 }')))
for address in $(awk '$2 != "__xray_FunctionEntry" && ++n[$2] == ($2 == "step10" ? 2 : 1) { print $1 }' freebsd.returns); do
  trace+=,$((0x1021000 + address))
done
printf 'trace_type\ttrace\nCPU\t[%s]\n' "$trace" > freebsd.tsv
