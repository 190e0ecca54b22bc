// floor, and powers of fp32 and of integers, under the rules of math.h.
#pragma once

#include "common/math.h"

namespace mantissa::kernels::inline MANTISSA_ISA {

/// Horner's rule in fp64, with each product and sum rounded.
template <class Wide, class... Rest>
MANTISSA_KERNEL Wide wide_polynomial(Wide x, double first, double second, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return x * second + first;
  } else {
    return wide_polynomial(x, second, rest...) * x + first;
  }
}

/// 2^(y * log2(x)) for x >= 0. The exponent is formed in fp64, since its error counts up to 150 times.
template <class V>
MANTISSA_KERNEL V power_of_magnitude(V x, V y) {
  using Wide = Like<double, V>;
  const LogParts<V> parts = LogParts<V>::of(x);
  const Wide fraction = convert_lanes<double>(parts.fraction), s = fraction / (fraction + 2.0);
  const Wide log = s * wide_polynomial(s * s, 2.0, 2.0 / 3, 2.0 / 5, 2.0 / 7, 2.0 / 9, 2.0 / 11, 2.0 / 13);
  const Wide exponent = convert_lanes<double>(y) * (log * 0x1.71547652B82FEp0 + convert_lanes<double>(parts.exponent));

  const V rough = convert_lanes<float>(exponent), shifted = rough + kRoundingShift;
  const Wide rest = (exponent - convert_lanes<double>(shifted - kRoundingShift)) * 0x1.62E42FEFA39EFp-1;
  const Wide growth = wide_polynomial(rest, 1.0, 1.0, 1.0 / 2, 1.0 / 6, 1.0 / 24, 1.0 / 120, 1.0 / 720, 1.0 / 5040,
                                      1.0 / 40320, 1.0 / 362880);
  const V power = times_power_of_two(convert_lanes<float>(growth), shifted);
  return rough > 129.0F ? splat<V>(INFINITY) : rough < -152.0F ? V{} : power;
}

/// With the special cases of C's pow. A square is exactly x * x.
template <class V>
MANTISSA_KERNEL V power_of(V x, V y) {
  const V size = magnitude_of(x), half = y * 0.5F;
  const V power = size == 1.0F ? size : power_of_magnitude(size, y);
  const V of_whole = floor_of(half) == half ? power : times_sign_of(power, x);
  const V of_fraction = x < 0.0F && x > -INFINITY ? splat<V>(NAN) : power;
  return y == 0.0F ? splat<V>(1) : y == 2.0F ? x * x : floor_of(y) == y ? of_whole : of_fraction;
}

/// It wraps. A negative exponent gives the truncated reciprocal, which is 0 unless the base is 1 or -1.
template <class V>
MANTISSA_KERNEL V integer_power(V base, V exponent) {
  BitsOf<V> power = splat<BitsOf<V>>(1), factor = bits_of(base);
  V rest = exponent < 0 ? exponent & 1 : exponent;  // For 1 and -1, only the last bit counts.
  for (; Lanes<V>::any_greater(rest, V{}); rest >>= 1, factor *= factor)
    power = (rest & 1) != 0 ? power * factor : power;
  return exponent < 0 && base != 1 && base != -1 ? V{} : bits_as<V>(power);
}

}  // namespace mantissa::kernels::inline MANTISSA_ISA
