// TFLite 2.14 names XNNPACK's thread pool even without XNNPACK, and never makes one.
#pragma once

#ifdef XARCH_XNNPACK
#include_next <pthreadpool.h>
#else
#include <cstddef>
#include <stdexcept>

using pthreadpool_t = struct pthreadpool*;

inline pthreadpool_t pthreadpool_create(size_t) { std::__throw_runtime_error("XNNPACK is not built"); }
inline void pthreadpool_destroy(pthreadpool_t) {}
#endif
