#!/bin/bash
# Builds one tiny program in the forms that users have it in. Needs clang, lld, llvm-objcopy and dpkg-deb.
set -euo pipefail
cd "$(dirname "$0")"
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT

build() {
  clang++-19 -O2 -g -ffile-prefix-map="$PWD"= -nostdlib -static -fuse-ld=lld -Wl,--build-id="0x$2" program.cpp -o "$work/$1"
  llvm-objcopy-19 --only-keep-debug "$work/$1" "$1.debug"
}
build program aabbccdd00112233
build other 99887766554433221100
llvm-objcopy-19 --strip-debug --add-gnu-debuglink=program.debug "$work/program" program

# The layout of clickhouse-common-static-dbg, with an empty placeholder.
mkdir -p "$work/tree/DEBIAN" "$work/tree/usr/lib/debug/usr/bin"
cp program.debug "$work/tree/usr/lib/debug/usr/bin/clickhouse.debug"
touch "$work/tree/usr/lib/debug/usr/bin/clickhouse-odbc-bridge.debug"
printf 'Package: program-dbg\nVersion: 1\nArchitecture: amd64\nMaintainer: chtrace\nDescription: fixture\n' >"$work/tree/DEBIAN/control"
for compression in none gzip xz zstd; do
  SOURCE_DATE_EPOCH=0 dpkg-deb --root-owner-group -Z"$compression" --build "$work/tree" "$compression.deb" >/dev/null
done
tar -czf package.tgz --owner=0 --group=0 --mtime=@0 -C "$work" tree/usr
chmod a-x ./*.debug
