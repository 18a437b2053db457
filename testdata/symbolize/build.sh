#!/bin/bash
# Rebuilds the fixtures of package symbolize (NAME.elf) and what LLVM says of
# them (NAME.llvm.gz, every instruction; NAME.calls, the addresses after calls).
# Needs clang-19, lld-19, llvm-19, g++, g++-aarch64-linux-gnu, dwz and xz.
set -euo pipefail
cd "$(dirname "$0")"
out=$PWD
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
cp ./*.cpp ./*.h "$work"
cd "$work"

common=(-O2 -ffunction-sections -fno-exceptions -fno-stack-protector -ffreestanding "-ffile-prefix-map=$work=/src")
link=(-nostdlib -Wl,--gc-sections,--build-id=sha1,-z,max-page-size=4096)

# build NAME COMPILER FLAGS LINK_FLAGS
build() {
    $2 "${common[@]}" $3 -c main.cpp other.cpp
    $2 "${common[@]}" -fPIE -c bare.cpp
    $2 "${common[@]}" $3 "${link[@]}" $4 main.o other.o bare.o -o "$1.elf"
}

# answer NAME
answer() {
    llvm-objdump-19 -d --no-show-raw-insn "$1.elf" | grep -E '^ +[0-9a-f]+:' >listing
    awk '{ print "0x" substr($1, 1, length($1) - 1) }' listing |
        llvm-symbolizer-19 --no-debuginfod --obj="$1.elf" --inlines --no-demangle --output-style=JSON |
        gzip -9n >"$out/$1.llvm.gz"
}

# calls NAME, after answer NAME
calls() {
    awk 'after { print "0x" substr($1, 1, length($1) - 1) } { after = $2 ~ /^(callq?|blr?)$/ }' listing >"$out/$1.calls"
}

clang="clang++-19 -Wno-unused-command-line-argument"
lld="-fuse-ld=lld-19 -Wl,--icf=all"
thin="-flto=thin -g -gdwarf-aranges"
build clang5-pie "$clang" "$thin -fPIE" "$lld -pie"
build clang4 "$clang" "$thin -gdwarf-4 -fno-pie" "$lld -static"
build clang5-no-aranges "$clang" "-flto=thin -g -fPIE" "$lld -pie"
build clang5-dwarf64 "$clang" "-g -gdwarf64 -gdwarf-aranges -fdebug-types-section -fPIE" "$lld -pie"
build clang5-aarch64-pie "$clang --target=aarch64-linux-gnu" "$thin -fPIE" "$lld -pie"
build clang4-aarch64 "$clang --target=aarch64-linux-gnu" "$thin -gdwarf-4" "$lld -static"
build clang4-freebsd "$clang --target=x86_64-unknown-freebsd" "$thin -gdwarf-4 -fPIE" "$lld -pie"
build clang5-freebsd "$clang --target=x86_64-unknown-freebsd" "$thin -gdwarf-5" "$lld -static"
build clang5-tombstone "$clang" "-g -fPIE" "$lld -pie -Wl,-z,dead-reloc-in-nonalloc=.debug_*=0xffffffffffffffff"
build gcc5-pie g++ "-g -fPIE" -pie
build gcc4-pie g++ "-gdwarf-4 -fPIE" -pie
build gcc4 g++ "-gdwarf-4 -fno-pie" -static
build gcc5-lto g++ "-g -flto -fPIE" -pie
build gcc5-aarch64-pie aarch64-linux-gnu-g++ "-g -fPIE" -pie
build gcc4-aarch64 aarch64-linux-gnu-g++ "-gdwarf-4 -fno-pie" -static
for file in *.elf; do
    answer "${file%.elf}"
done
for name in clang5-pie clang4 gcc5-pie gcc4 clang5-aarch64-pie; do
    answer $name
    calls $name
done

# The rest have the code of a fixture above, and are checked by its answers.
llvm-objcopy-19 --compress-debug-sections=zlib gcc5-pie.elf zlib.elf
llvm-objcopy-19 --compress-debug-sections=zstd clang5-pie.elf zstd.elf
llvm-objcopy-19 --only-keep-debug clang5-pie.elf debug-only.elf
llvm-objcopy-19 --strip-debug clang5-pie.elf symtab.elf
llvm-objcopy-19 --strip-sections clang5-pie.elf no-sections.elf
llvm-objcopy-19 --only-keep-debug symtab.elf mini
xz mini
llvm-objcopy-19 --strip-all --add-section .gnu_debugdata=mini.xz clang5-pie.elf minidebuginfo.elf
cp gcc5-pie.elf dwz.elf
cp gcc5-pie.elf dwz-peer
dwz -m common.debug -M common.debug dwz.elf dwz-peer
# LLVM takes the discarded function in these for the live code that it covers.
build discarded-gcc5 g++ "-DLONG -g -fPIE" -pie
build discarded-gcc4 g++ "-DLONG -gdwarf-4 -fPIE" -pie
build discarded-clang5 "$clang" "-DLONG -g -gdwarf64 -gdwarf-aranges -fdebug-types-section -fPIE" "$lld -pie"
build split5 g++ "-g -gsplit-dwarf -fPIE" -pie
build split4 g++ "-gdwarf-4 -gsplit-dwarf -fno-pie" -static

build dynsym g++ -fPIE "-pie -rdynamic"
answer dynsym
llvm-objcopy-19 --strip-all dynsym.elf

install -m 644 ./*.elf "$out"
