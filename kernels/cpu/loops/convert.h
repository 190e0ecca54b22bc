// Conversions between any two dtypes, with the results of common/convert.h but without its branches.
//
// Most pairs take one *step*, which is a loop that the compiler vectorizes. The floats of 8 and 16 bits come from and
// go to fp32, in a buffer. The steps rely on the rounding mode that every op sets.
#pragma once

#include "common/convert.h"
#include "cpu/loop_kernels.h"
#include "cpu/streams.h"

namespace mantissa::kernels::inline MANTISSA_ISA {

/// Elements are read and written as bytes, because a borrowed `long long` or `bool` is not its Stored type.
template <class From, class Convert>
MANTISSA_KERNEL void each_element(const void* __restrict from, void* __restrict to, std::int64_t count,
                                  const Convert& convert) {
  for (std::int64_t i = 0; i < count; ++i) {
    const auto result = convert(load<From>(static_cast<const From*>(from) + i));
    store(static_cast<char*>(to) + i * std::int64_t{sizeof result}, result);
  }
}

/// As saturating_cast to Integer, of 32 bits or fewer, but it writes int32.
template <class Integer, class Float>
MANTISSA_KERNEL void saturate(const void* from, void* to, std::int64_t count) {
  constexpr std::int64_t kCount = std::int64_t{1} << (8 * sizeof(Integer) - (std::is_signed_v<Integer> ? 1 : 0));
  // No fp32 number is the greatest int32.
  constexpr bool kHoldsGreatest = sizeof(Float) > sizeof(Integer);
  using V = Vec<Float>;
  const V least = splat<V>(std::is_signed_v<Integer> ? -kCount : 0),
          greatest = splat<V>(kCount - (kHoldsGreatest ? 1 : 128));
  for_each_vector<Float>(count, [&](std::int64_t i, std::int64_t lanes) MANTISSA_LAMBDA {
    const V values = load_first<V>(static_cast<const Float*>(from) + i, lanes);
    auto whole = convert_lanes<std::int32_t>(lesser_of(greater_of(is_nan(values) ? V{} : values, least), greatest));
    if constexpr (!kHoldsGreatest) whole |= (values > greatest) & 127;
    store_first(static_cast<std::int32_t*>(to) + i, whole, lanes);
  });
}

/// To a number that fp32 holds, and that rounds to 11 bits or fewer as the integer does. Of a large one, the last 8
/// bits give way to one that tells whether there were any.
MANTISSA_KERNEL float integer_to_odd(std::int32_t value) {
  const std::int32_t coarse = (value | ((value & 0xFF) + 0xFF)) & ~0xFF;
  return static_cast<float>(bits_of(value) + 0x1000000U > 0x2000000U ? coarse : value);
}

/// As to_odd_fp32, from the nearest fp32 number.
MANTISSA_KERNEL float nearest_to_odd(double value) {
  const auto nearest = static_cast<float>(value);
  const bool has_grown = magnitude_of(double{nearest}) > magnitude_of(value);
  const auto bits = bits_of(nearest);
  const auto odd = (bits - (has_grown ? 1U : 0U)) | (double{nearest} != value ? 1U : 0U);
  return bits_as<float>(is_nan(nearest) ? (bits & kSignBit<float>) | 0x7FC00000U : odd);
}

/// As Fp8::narrow. Adding a power of two leaves a subnormal's code in the last bits.
template <DType D>
MANTISSA_KERNEL std::uint8_t narrow_to_fp8(float value) {
  using Format = Fp8<kFractionBits<D>, kHasInfinity<D>>;
  constexpr std::uint32_t kDropped = 23 - Format::kFraction, kRebias = (127 - Format::kBias) << 23;
  constexpr std::uint32_t kAdded = kRebias + ((kDropped + 1) << 23);
  const std::uint32_t magnitude = bits_of(magnitude_of(value));
  const std::uint32_t subnormal = bits_of(magnitude_of(value) + bits_as<float>(kAdded)) - kAdded;
  const std::uint32_t normal =
      lesser_of(shift_and_round(magnitude - kRebias, kDropped), std::uint32_t{Format::kOverflow});
  const std::uint32_t code = magnitude > 0x7F800000             ? Format::kNan
                             : magnitude >= kRebias + (1 << 23) ? normal
                                                                : subnormal;
  return static_cast<std::uint8_t>(code | (bits_of(value) >> 24 & 0x80));
}

/// An e5m2 number is the upper byte of an fp16. Its NaNs become the one that Fp8::widen gives.
MANTISSA_KERNEL std::uint16_t e5m2_as_fp16(std::uint8_t bits) {
  return static_cast<std::uint16_t>(((bits & 0x7F) > 0x7C ? (bits & 0x80) | 0x7E : bits) << 8);
}

template <DType D>
inline constexpr bool kIsNarrowFloat = kIsFloat<D>&& kBytes<D> < 4;

template <DType kTo, DType kFrom>
MANTISSA_KERNEL Stored<kTo> convert_in_one_step(Stored<kFrom> element) {
  using To = Stored<kTo>;
  if constexpr (kIsNarrowFloat<kFrom>) {
    return value_of<kFrom>(element);
  } else if constexpr (kIsNarrowFloat<kTo>) {
    return narrow_to_fp8<kTo>(element);
  } else if constexpr (kTo == DType::boolean || kFrom == DType::boolean) {
    return static_cast<To>(static_cast<std::uint8_t>(element != 0 ? 1 : 0));
  } else if constexpr (kIsFloat<kFrom> && kTo == DType::int64) {
    return saturating_cast<To>(element);
  } else {
    return static_cast<To>(element);
  }
}

template <DType kTo, DType kFrom>
[[gnu::noinline]] void conversion_step(const void* from, void* to, std::int64_t count) {
  if constexpr (kFrom == DType::bf16 || kFrom == DType::fp16) {
    widen<kFrom == DType::bf16 ? Source::bf16 : Source::fp16>(from, to, count);
  } else if constexpr (kTo == DType::bf16) {
    narrow_to_bf16(from, to, count);
  } else if constexpr (kTo == DType::fp16) {
    narrow_to_fp16(from, to, count);
  } else if constexpr (kTo == DType::int32 && kIsFloat<kFrom>) {
    saturate<std::int32_t, Stored<kFrom>>(from, to, count);
  } else {
    each_element<Stored<kFrom>>(from, to, count, [](Stored<kFrom> element) MANTISSA_LAMBDA {
      return convert_in_one_step<kTo, kFrom>(element);
    });
  }
}

/// Converts to int32, and returns whether that holds the elements, or for floats their whole parts.
template <DType D>
[[gnu::noinline]] bool step_to_int32(const void* from, void* to, std::int64_t count) {
  using Bits = UnsignedOfSize<kBytes<D>>;
  Bits beyond = 0;
  if constexpr (kIsFloat<D>) {
    for (std::int64_t i = 0; i < count; ++i) {
      const auto element = load<Stored<D>>(static_cast<const Stored<D>*>(from) + i);
      beyond |= magnitude_of(element) < Stored<D>{0x1p31F} ? Bits{0} : ~Bits{0};
    }
    conversion_step<DType::int32, D>(from, to, count);
    return beyond == 0;
  } else {
    each_element<Bits>(from, to, count, [&](Bits element) MANTISSA_LAMBDA {
      beyond |= element + 0x80000000U;
      return static_cast<std::uint32_t>(element);
    });
    return beyond >> 32 == 0;
  }
}

/// To fp32 numbers that round to a narrower float as the elements themselves would.
template <DType kFrom>
[[gnu::noinline]] void step_to_odd(const void* from, void* to, std::int64_t count) {
  if constexpr (kBytes<kFrom> < 4) {
    conversion_step<DType::fp32, kFrom>(from, to, count);
  } else if constexpr (kFrom == DType::int64) {
    each_element<std::int64_t>(from, to, count, [](std::int64_t value) MANTISSA_LAMBDA { return to_odd_fp32(value); });
  } else if constexpr (kFrom == DType::int32) {
    each_element<std::int32_t>(from, to, count,
                               [](std::int32_t value) MANTISSA_LAMBDA { return integer_to_odd(value); });
  } else {
    each_element<double>(from, to, count, [](double value) MANTISSA_LAMBDA { return nearest_to_odd(value); });
  }
}

inline constexpr std::int64_t kConvertedAtOnce = 1024;

/// Calls convert(from, buffer, to, count) on pieces, with room for 4 bytes of each element in the buffer.
template <DType kTo, DType kFrom, class Convert>
MANTISSA_KERNEL void in_pieces(const void* from, void* to, std::int64_t count, const Convert& convert) {
  alignas(64) std::uint32_t buffer[kConvertedAtOnce];
  for (std::int64_t i = 0; i < count; i += kConvertedAtOnce) {
    convert(static_cast<const Stored<kFrom>*>(from) + i, buffer, static_cast<Stored<kTo>*>(to) + i,
            lesser_of(kConvertedAtOnce, count - i));
  }
}

template <DType kTo, DType kFrom>
void convert_elements(const void* from, void* to, std::int64_t count);

/// For a pair with a float of 8 or 16 bits, and without fp32.
template <DType kTo, DType kFrom>
MANTISSA_KERNEL void convert_through_fp32(const void* from, void* to, std::int64_t count) {
  in_pieces<kTo, kFrom>(from, to, count, [](const void* piece, void* floats, void* results, std::int64_t length) {
    step_to_odd<kFrom>(piece, floats, length);
    convert_elements<kTo, DType::fp32>(floats, results, length);
  });
}

template <DType kTo, DType kFrom>
MANTISSA_KERNEL void convert_by_steps(const void* from, void* to, std::int64_t count) {
  if constexpr ((kIsNarrowFloat<kTo> || kIsNarrowFloat<kFrom>)&&kTo != DType::fp32 && kFrom != DType::fp32) {
    convert_through_fp32<kTo, kFrom>(from, to, count);
  } else if constexpr (kFrom == DType::fp8_e5m2) {
    in_pieces<kTo, kFrom>(from, to, count, [](const void* piece, void* halves, void* results, std::int64_t length) {
      each_element<std::uint8_t>(piece, halves, length,
                                 [](std::uint8_t bits) MANTISSA_LAMBDA { return e5m2_as_fp16(bits); });
      conversion_step<kTo, DType::fp16>(halves, results, length);
    });
  } else if constexpr (kIsFloat<kFrom> && (kTo == DType::uint8 || kTo == DType::int8)) {
    in_pieces<kTo, kFrom>(from, to, count, [](const void* piece, void* words, void* results, std::int64_t length) {
      saturate<Stored<kTo>, Stored<kFrom>>(piece, words, length);
      conversion_step<kTo, DType::int32>(words, results, length);
    });
  } else {
    conversion_step<kTo, kFrom>(from, to, count);
  }
}

/// A ConvertFn. Few CPUs convert vectors between floats and int64, so small numbers go through int32.
template <DType kTo, DType kFrom>
void convert_elements(const void* from, void* to, std::int64_t count) {
  if constexpr ((kFrom == DType::int64 && kIsFloat<kTo>) ||
                (kTo == DType::int64 && kIsFloat<kFrom> && !kIsNarrowFloat<kFrom>)) {
    in_pieces<kTo, kFrom>(from, to, count, [](const void* piece, void* words, void* results, std::int64_t length) {
      if (!step_to_int32<kFrom>(piece, words, length)) return convert_by_steps<kTo, kFrom>(piece, results, length);
      convert_by_steps<kTo, DType::int32>(words, results, length);
    });
  } else {
    convert_by_steps<kTo, kFrom>(from, to, count);
  }
}

}  // namespace mantissa::kernels::inline MANTISSA_ISA
