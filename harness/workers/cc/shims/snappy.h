// Snappy 1.1.9 lacks one function that port.cc names. Nothing that we link calls it,
// and the link fails if that changes.
#pragma once

#include_next <snappy.h>

namespace snappy {
void RawCompressFromIOVec(const struct iovec*, size_t, char*, size_t*);
}
