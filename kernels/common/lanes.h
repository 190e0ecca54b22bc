// What lets one definition serve a scalar, on the CPU or a GPU, and a CPU vector. Arithmetic, comparisons and `?:`
// already work on both; this file has the rest, and kernels/cpu/vec.h extends it to vectors.
//
// Kernel code is compiled once per instruction set, each time into the namespace that MANTISSA_ISA names. It must
// call no inline function from outside that namespace, not even std::min: the linker keeps one copy of such a
// function for the whole program, and it may be the AVX-512 one.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>
#include <type_traits>

#ifndef MANTISSA_ISA
#define MANTISSA_ISA baseline
#endif

// MANTISSA_KERNEL marks a small function that kernels are made of, and MANTISSA_LAMBDA such a lambda. Forced
// inlining would make an emulated set three times as slow to compile.
#if defined(__OPTIMIZE__) && !defined(MANTISSA_EMULATED)
#define MANTISSA_LAMBDA __attribute__((always_inline))
#else
#define MANTISSA_LAMBDA
#endif
#if defined(__CUDACC__)
#define MANTISSA_KERNEL __host__ __device__ __forceinline__
#else
#define MANTISSA_KERNEL inline MANTISSA_LAMBDA
#endif

namespace mantissa::kernels::inline MANTISSA_ISA {

/// To an integer, with ties to even, or downwards.
enum class Whole : std::uint8_t { nearest, below };

template <Whole kWhich, class V>
MANTISSA_KERNEL V whole_by_adding(V x);

template <class V>
struct Lanes {
  using Lane = V;
  template <class T>
  using Like = T;
  static constexpr int kCount = 1;

  MANTISSA_KERNEL static V get(V value, int /*lane*/) { return value; }
  MANTISSA_KERNEL static void set(V& value, int /*lane*/, V to) { value = to; }
  MANTISSA_KERNEL static bool any_greater(V a, V b) { return a > b; }
  MANTISSA_KERNEL static V greater(V a, V b) { return a > b ? a : b; }
  MANTISSA_KERNEL static V lesser(V a, V b) { return a < b ? a : b; }

  template <class T>
  MANTISSA_KERNEL static T convert(V value) {
    return static_cast<T>(value);
  }
  MANTISSA_KERNEL static std::int32_t truncate(V value) { return static_cast<std::int32_t>(value); }
  MANTISSA_KERNEL static V fma(V a, V b, V c) {
    if constexpr (std::is_same_v<V, float>) {
      return ::fmaf(a, b, c);
    } else if constexpr (std::is_same_v<V, double>) {
      return ::fma(a, b, c);
    } else {
      return a * b + c;
    }
  }
  MANTISSA_KERNEL static V sqrt(V value) {
    if constexpr (std::is_same_v<V, float>) {
      return ::sqrtf(value);
    } else {
      return ::sqrt(value);
    }
  }
  template <Whole kWhich>
  MANTISSA_KERNEL static V whole(V value) {
    return whole_by_adding<kWhich>(value);
  }
};

/// The type of one lane of V.
template <class V>
using Lane = typename Lanes<V>::Lane;

/// As many lanes of T as V has.
template <class T, class V>
using Like = typename Lanes<V>::template Like<T>;

template <class To, class From>
MANTISSA_KERNEL To bits_as(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  std::memcpy(&to, &from, sizeof to);
  return to;
}

/// static_cast<T> on each lane.
template <class T, class V>
MANTISSA_KERNEL Like<T, V> convert_lanes(V value) {
  return Lanes<V>::template convert<T>(value);
}

/// The value in every lane. Subtracting zero keeps -0, which adding it would not.
template <class V>
MANTISSA_KERNEL V splat(Lane<V> value) {
  return static_cast<V>(value - V{});
}

/// a * b + c, rounded once. Unsigned integers wrap.
template <class V>
MANTISSA_KERNEL V fused_multiply_add(V a, V b, V c) {
  return Lanes<V>::fma(a, b, c);
}

/// Correctly rounded.
template <class V>
MANTISSA_KERNEL V square_root(V value) {
  return Lanes<V>::sqrt(value);
}

/// This and the next take fp32 or fp64.
template <class V>
MANTISSA_KERNEL V floor_of(V value) {
  return Lanes<V>::template whole<Whole::below>(value);
}

template <class V>
MANTISSA_KERNEL V nearest_whole(V value) {
  return Lanes<V>::template whole<Whole::nearest>(value);
}

/// This and the next give b if either is NaN.
template <class V>
MANTISSA_KERNEL V greater_of(V a, V b) {
  return Lanes<V>::greater(a, b);
}

template <class V>
MANTISSA_KERNEL V lesser_of(V a, V b) {
  return Lanes<V>::lesser(a, b);
}

template <class V>
inline constexpr bool kHasFloats = std::is_floating_point_v<Lane<V>>;

/// Unsigned lanes of V's width: the bits of floats, and integers that wrap.
template <class V>
using BitsOf = Like<std::conditional_t<sizeof(Lane<V>) == 4, std::uint32_t, std::uint64_t>, V>;

template <class V>
MANTISSA_KERNEL BitsOf<V> bits_of(V value) {
  return bits_as<BitsOf<V>>(value);
}

template <class V>
inline constexpr Lane<BitsOf<V>> kSignBit = Lane<BitsOf<V>>{1} << (8 * sizeof(Lane<V>) - 1);

/// Of floats.
template <class V>
MANTISSA_KERNEL V magnitude_of(V value) {
  return bits_as<V>(bits_of(value) & ~kSignBit<V>);
}

/// `value`, negated where `sign` has its sign bit set.
template <class V>
MANTISSA_KERNEL V times_sign_of(V value, V sign) {
  return bits_as<V>(bits_of(value) ^ (bits_of(sign) & kSignBit<V>));
}

template <class V>
MANTISSA_KERNEL auto is_nan(V value) {
  return value != value;  // NOLINT(misc-redundant-expression)
}

/// Rounds without an instruction for it.
template <Whole kWhich, class V>
MANTISSA_KERNEL V whole_by_adding(V x) {
  constexpr Lane<V> kWhole = sizeof(Lane<V>) == 4 ? 0x1p23 : 0x1p52;  // From here on, every float is an integer.
  const V size = magnitude_of(x), nearest = size < kWhole ? times_sign_of(size + kWhole - kWhole, x) : x;
  if constexpr (kWhich == Whole::nearest) return nearest;
  return nearest > x ? nearest - 1 : nearest;
}

/// For what has no vector form.
template <class V, class Function, class... More>
MANTISSA_KERNEL V each_lane(const Function& function, V first, More... more) {
  for (int i = 0; i < Lanes<V>::kCount; ++i) {
    Lanes<V>::set(first, i, function(Lanes<V>::get(first, i), Lanes<V>::get(more, i)...));
  }
  return first;
}

}  // namespace mantissa::kernels::inline MANTISSA_ISA
