// Bazel's build of DUCC has these three entry points. Each hands its arguments to DUCC's own.
#pragma once

#define DUCC0_NO_SIMD
#include "ducc0/fft/fft.h"
#include "ducc0/fft/fftnd_impl.h"
#include "ducc0/infra/mav.cc"
#include "ducc0/infra/string_utils.cc"
#include "ducc0/infra/threading.cc"

namespace ducc0::google {

using Shape = std::vector<size_t>;
using Stride = std::vector<ptrdiff_t>;

#define XARCH_TRANSFORM(name)                                                                     \
  template <typename Real, typename In, typename Out>                                             \
  void name(const In* in, const Shape& in_shape, const Stride& in_stride, Out* out,               \
            const Shape& out_shape, const Stride& out_stride, const Shape& axes, bool forward,    \
            Real scale, void* /* threads */) {                                                    \
    ducc0::name(cfmav<In>(in, in_shape, in_stride), vfmav<Out>(out, out_shape, out_stride), axes, \
                forward, scale);                                                                  \
  }
XARCH_TRANSFORM(c2c)
XARCH_TRANSFORM(r2c)
XARCH_TRANSFORM(c2r)

}  // namespace ducc0::google
