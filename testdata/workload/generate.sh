#!/bin/bash
# Rebuilds workload, rows.tsv.zst and calls.tsv on x86-64 Linux. Times, thread ids and samples differ on every run.
# Needs python3, zstd and Debian's clang-19, lld-19, llvm-19 and libclang-rt-19-dev.
set -euo pipefail
cd "$(dirname "$0")"
tmp=$(mktemp -d)
trap 'rm -rf "$tmp"' EXIT

# Only the functions marked xray_always_instrument get hooks.
flags=(-std=c++20 -O2 -g -gdwarf-aranges -Wall -Werror -fno-pie -ffunction-sections "-ffile-prefix-map=$PWD=."
  -fxray-instrument -fxray-modes=none -fxray-ignore-loops -fxray-instruction-threshold=1000000)
clang++-19 "${flags[@]}" -c workload.cpp -o "$tmp/workload.o"
clang++-19 "${flags[@]}" -fno-optimize-sibling-calls -c profiler.cpp -o "$tmp/profiler.o"
clang++-19 "${flags[@]}" -no-pie -pthread -fuse-ld=lld-19 -Wl,--build-id=sha1,--gc-sections,-z,nostart-stop-gc \
  "$tmp/workload.o" "$tmp/profiler.o" -o workload

./workload | python3 tables.py > "$tmp/rows.tsv"
zstd -19 -qf "$tmp/rows.tsv" -o rows.tsv.zst
