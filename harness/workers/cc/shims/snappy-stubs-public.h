// Snappy's build generates this header, and one that says what the compiler and the CPU are like.
#pragma once

#include <sys/uio.h>

#include <cstddef>

#define HAVE_BUILTIN_CTZ 1
#define SNAPPY_IS_BIG_ENDIAN (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__)
