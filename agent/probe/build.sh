#!/bin/sh
# Builds the probe for each architecture. It needs Debian 12's gcc and cross compilers, and the
# headers of JDK 25. Linking against no C library lets one file load on glibc 2.17 and on musl.
set -eu
cd "$(dirname "$0")"
include=${JDK25_HOME:?set JDK25_HOME to a JDK 25, for its headers}/include
export LC_ALL=C

build() {
    arch=$1 compiler=$2
    shift 2
    "$compiler" -std=gnu11 -O2 -s -fPIC -shared -nostdlib -Wall -Wextra -Werror "$@" \
        -fno-stack-protector -U_FORTIFY_SOURCE -fvisibility=hidden \
        -Wl,--hash-style=both,-z,now,-z,noexecstack,-z,nodelete,--build-id=sha1 \
        -isystem "$include" -isystem "$include/linux" ./*.c -lgcc -o "lib/$arch.so"
    chmod 644 "lib/$arch.so"
}

build amd64 x86_64-linux-gnu-gcc
build arm64 aarch64-linux-gnu-gcc -mno-outline-atomics
build arm arm-linux-gnueabihf-gcc
