// The few operations that need an intrinsic, in portable code. This file defines what they do: avx2.h and avx512.h have
// a twin of each, and a test compares the twins with these. The `eigen` set runs on this code, and with it any machine
// can emulate the other sets.
#pragma once

#include "common/rounding.h"
#include "cpu/extension.h"
#include "cpu/isa/types.h"

// These functions loop over the lanes. With many lanes, inlining them into unrolled tiles takes minutes to compile.
#if MANTISSA_VECTOR_BYTES > 16
#define MANTISSA_PORTABLE inline __attribute__((noinline))
#else
#define MANTISSA_PORTABLE MANTISSA_KERNEL
#endif

namespace mantissa::kernels::inline MANTISSA_ISA::portable {

template <class V>
MANTISSA_PORTABLE V fma(V a, V b, V c) {
  using T = std::remove_cvref_t<decltype(a[0])>;
  for (int i = 0; i < kLanes<T>; ++i) c[i] = Lanes<T>::fma(a[i], b[i], c[i]);
  return c;
}

#if defined(__x86_64__) && !defined(__FMA__)
/// Without the instruction, the C library's fmaf is several times slower than this, and far slower on a CPU that lacks
/// it. The product is exact in fp64, and a sum that is rounded to odd there rounds to fp32 as the exact one would.
inline __attribute__((noinline)) Floats fma(Floats a, Floats b, Floats c) {
  using Quad = Vec<float, 4>;
  using Pair = Vec<double, 2>;
  using Bits = Vec<std::uint64_t, 2>;
  const auto odd_sum = [](Pair product, Pair addend) MANTISSA_LAMBDA {
    const Pair sum = product + addend, taken = sum - product, lost = (product - (sum - taken)) + (addend - taken);
    // An inexact sum is first truncated: it steps towards zero if what was lost has the other sign.
    const Bits is_inexact = bits_as<Bits>(lost * lost > 0) >> 63, is_beyond = bits_as<Bits>(lost * sum < 0) >> 63;
    return bits_as<Pair>((bits_as<Bits>(sum) - is_beyond) | is_inexact);
  };
  for (int i = 0; i < kVectorBytes; i += 16) {
    const auto widened = [&](const Floats& values) MANTISSA_LAMBDA {
      return __builtin_convertvector(load<Quad>(reinterpret_cast<const char*>(&values) + i), Vec<double, 4>);
    };
    const Vec<double, 4> product = widened(a) * widened(b), addend = widened(c);
    const Pair low = odd_sum(Pair{product[0], product[1]}, Pair{addend[0], addend[1]});
    const Pair high = odd_sum(Pair{product[2], product[3]}, Pair{addend[2], addend[3]});
    store(reinterpret_cast<char*>(&c) + i,
          __builtin_convertvector(__builtin_shufflevector(low, high, 0, 1, 2, 3), Quad));
  }
  return c;
}
#endif

template <class V>
MANTISSA_PORTABLE V sqrt(V values) {
  using T = std::remove_cvref_t<decltype(values[0])>;
  for (int i = 0; i < kLanes<T>; ++i) values[i] = Lanes<T>::sqrt(values[i]);
  return values;
}

template <Whole kWhich, class V>
MANTISSA_KERNEL V whole(V values) {
  return whole_by_adding<kWhich>(values);
}

/// Towards zero. NaN, and what is beyond int32, gives the least int32.
MANTISSA_PORTABLE Vec<std::int32_t> truncate(Floats values) {
  const auto magnitudes = bits_as<Floats>(bits_as<Words>(values) & 0x7FFFFFFFU);
  return __builtin_convertvector(magnitudes < 0x1p31F ? values : Floats{} - 0x1p31F, Vec<std::int32_t>);
}

/// Returns its argument. The native twins also keep the compiler from loading the value again for each use.
template <class V>
MANTISSA_KERNEL V in_register(V value) {
  return value;
}

/// `greater` and `lesser` give b if either argument is NaN, or if both are zeros.
template <class V>
MANTISSA_KERNEL V greater(V a, V b) {
  return a > b ? a : b;
}

template <class V>
MANTISSA_KERNEL V lesser(V a, V b) {
  return a < b ? a : b;
}

/// Sets all bits of the lanes in which a or b is NaN.
template <class V>
MANTISSA_PORTABLE Words either_is_nan(V a, V b) {
  return bits_as<Words>(is_nan(a) | is_nan(b));
}

MANTISSA_KERNEL float flush_subnormal(float value) {
  const auto bits = bits_as<std::uint32_t>(value);
  return (bits & 0x7F800000) == 0 ? bits_as<float>(bits & 0x80000000) : value;
}

/// vdpbf16ps: two fused multiply-adds per lane, the upper bf16 first, with subnormal inputs and results flushed to 0.
MANTISSA_PORTABLE Floats dot_bf16_pairs(Words a, Words b, Floats sums) {
  const auto step = [](std::uint32_t x, std::uint32_t y, float sum) {
    return flush_subnormal(
        Lanes<float>::fma(flush_subnormal(bits_as<float>(x)), flush_subnormal(bits_as<float>(y)), sum));
  };
  for (int i = 0; i < kLanes<float>; ++i) {
    sums[i] = step(a[i] << 16, b[i] << 16, step(a[i] & 0xFFFF0000, b[i] & 0xFFFF0000, flush_subnormal(sums[i])));
  }
  return sums;
}

/// vpdpbusd: adds to each lane the four products of its unsigned bytes in `a` and its signed bytes in `b`.
MANTISSA_PORTABLE Words dot_bytes(Words sums, Words a, Words b) {
  for (int shift = 0; shift < 32; shift += 8)
    sums += (a >> shift & 0xFF) * bits_as<Words>(bits_as<Vec<std::int32_t>>(b << (24 - shift)) >> 24);
  return sums;
}
inline constexpr Extension kDotBytesNeeds = Extension::none;

/// The same for bytes of `b` from -64 to 64, so that the sum of two products fits in 16 bits.
MANTISSA_PORTABLE Words dot_small_bytes(Words sums, Words a, Words b) {
  using Unsigned = Vec<std::uint16_t>;
  const auto high_byte = [](Unsigned both)
                             MANTISSA_LAMBDA { return bits_as<Unsigned>(bits_as<Vec<std::int16_t>>(both) >> 8); };
  const auto x = bits_as<Unsigned>(a), y = bits_as<Unsigned>(b);
  const auto pairs = bits_as<Words>((x & 0xFF) * high_byte(y << 8) + (x >> 8) * high_byte(y));
  const auto high_half = [](Words both)
                             MANTISSA_LAMBDA { return bits_as<Words>(bits_as<Vec<std::int32_t>>(both) >> 16); };
  return sums + high_half(pairs << 16) + high_half(pairs);
}

/// Byte i of each lane, counted from the top, at the top and with zeros below it.
MANTISSA_KERNEL Words byte_at_top(Words words, int i) { return words << 8 * i & 0xFF000000U; }

/// The same of four bits, as a signed integer converted to a float.
MANTISSA_KERNEL Floats nibble_at_top(Words words, int i) {
  return __builtin_convertvector(bits_as<Vec<std::int32_t>>(words << 4 * i & 0xF0000000U), Floats);
}

MANTISSA_PORTABLE Bytes low_bytes(Words words) { return __builtin_convertvector(words, Bytes); }

MANTISSA_PORTABLE Words zero_extend(Halves halves) { return __builtin_convertvector(halves, Words); }

MANTISSA_PORTABLE Floats from_bf16(Halves halves) { return bits_as<Floats>(zero_extend(halves) << 16); }

MANTISSA_PORTABLE Halves low_halves(Words words) { return __builtin_convertvector(words, Halves); }

/// The lanes of `low` and then those of `high`, rounded to bf16.
MANTISSA_PORTABLE Vec<std::uint16_t> to_bf16(Floats low, Floats high) {
  const auto upper_halves = [](Floats values) MANTISSA_LAMBDA {
    return __builtin_convertvector(round_mantissa_bits<16>(bits_as<Words>(values)) >> 16, Halves);
  };
  const Halves both[2] = {upper_halves(low), upper_halves(high)};
  return load<Vec<std::uint16_t>>(both);
}

MANTISSA_PORTABLE Floats from_fp16(Halves halves) {
  Floats values = {};
  for (int i = 0; i < kLanes<float>; ++i) values[i] = widen_fp16(halves[i]);
  return values;
}

MANTISSA_PORTABLE Halves to_fp16(Floats values) {
  Halves halves = {};
  for (int i = 0; i < kLanes<float>; ++i) halves[i] = narrow_fp16(values[i]);
  return halves;
}

/// Reads 0 <= count < kVectorBytes bytes and no more. The rest of the vector is zero.
MANTISSA_PORTABLE Words load_bytes(const void* from, std::int64_t count) {
  Words words = {};
  std::memcpy(&words, from, static_cast<std::size_t>(count));
  return words;
}

/// Writes 0 <= count < kVectorBytes bytes and no more.
MANTISSA_PORTABLE void store_bytes(void* to, Words words, std::int64_t count) {
  std::memcpy(to, &words, static_cast<std::size_t>(count));
}

/// Writes to an aligned address, past the caches. Another thread may read it only after finish_streaming().
MANTISSA_PORTABLE void store_streaming(void* to, Words words) { store(to, words); }
MANTISSA_KERNEL void finish_streaming() {}

/// The vector whose i-th group of 16 bytes comes from rows[i * row_step] + offset.
MANTISSA_PORTABLE Words load_quads(const char* const* rows, std::int64_t row_step, std::int64_t offset) {
  char bytes[kVectorBytes];
  for (std::int64_t i = 0; i < kVectorBytes / 16; ++i) std::memcpy(bytes + 16 * i, rows[i * row_step] + offset, 16);
  return load<Words>(bytes);
}

/// The lanes in which a > b, for int32 or int64 lanes.
template <class V>
MANTISSA_PORTABLE LaneMask greater_mask(V a, V b) {
  LaneMask mask = 0;
  for (int i = 0; i < kLanes<decltype(+a[0])>; ++i) mask |= (a[i] > b[i] ? 1U : 0U) << i;
  return mask;
}

/// The lanes in which a < b, which does not hold for NaN.
MANTISSA_PORTABLE LaneMask less_mask(Floats a, Floats b) {
  return greater_mask(Vec<std::int32_t>{}, bits_as<Vec<std::int32_t>>(a < b));
}

/// The chosen lanes, moved to the front in their order. The lanes behind them are unspecified.
template <class V>
MANTISSA_PORTABLE V compress(V values, LaneMask chosen) {
  V front = values;
  for (int count = 0; chosen != 0; chosen &= chosen - 1) front[count++] = values[__builtin_ctz(chosen)];
  return front;
}

}  // namespace mantissa::kernels::inline MANTISSA_ISA::portable
