// The thin vector layer over which every CPU kernel is written once.
#pragma once

#include <utility>

#include "cpu/isa/portable.h"
#include "cpu/tuning.h"
#include "cpu/vector_math.h"
#include MANTISSA_INTRINSICS  // The set's header in cpu/isa, which kernels/CMakeLists.txt names.

namespace mantissa::kernels::inline MANTISSA_ISA {

/// The table of the set that is being compiled.
inline constexpr Tuning kTuning = tunings::MANTISSA_ISA;

#if MANTISSA_NATIVE
namespace isa = native;
#else
namespace isa = portable;
#endif

template <class V>
concept Vector = !std::is_class_v<V> && !std::is_pointer_v<V> && requires(V value) {
  value[0];
};

template <Vector V>
struct Lanes<V> {
  using Lane = std::remove_cvref_t<decltype(V{}[0])>;
  static constexpr int kCount = sizeof(V) / sizeof(Lane);
  template <class T>
  using Like = Vec<T, sizeof(V) / sizeof(Lane)>;

  MANTISSA_KERNEL static Lane get(V value, int lane) { return value[lane]; }
  MANTISSA_KERNEL static void set(V& value, int lane, Lane to) { value[lane] = to; }
  MANTISSA_KERNEL static bool any_greater(V a, V b) { return isa::greater_mask(a, b) != 0; }
  MANTISSA_KERNEL static V greater(V a, V b) { return isa::greater(a, b); }
  MANTISSA_KERNEL static V lesser(V a, V b) { return isa::lesser(a, b); }

  template <class T>
  MANTISSA_KERNEL static Like<T> convert(V value) {
    return __builtin_convertvector(value, Like<T>);
  }
  MANTISSA_KERNEL static Like<std::int32_t> truncate(V value) { return isa::truncate(value); }
  MANTISSA_KERNEL static V fma(V a, V b, V c) {
    if constexpr (std::is_floating_point_v<Lane>) {
      return isa::fma(a, b, c);
    } else {
      return a * b + c;
    }
  }
  MANTISSA_KERNEL static V sqrt(V value) { return isa::sqrt(value); }
  template <Whole kWhich>
  MANTISSA_KERNEL static V whole(V value) {
    return isa::whole<kWhich>(value);
  }
};

/// Calls body(index) with each index below kCount as a constant. Arrays of vectors stay in registers only when every
/// index into them is a constant, and compilers do not reliably unroll nested loops.
template <int kCount, class Body>
MANTISSA_KERNEL void unrolled(const Body& body) {
  [&]<int... kIndex>(std::integer_sequence<int, kIndex...>) MANTISSA_LAMBDA { (body(kIndex), ...); }
  (std::make_integer_sequence<int, kCount>{});
}

/// Returns the value, but hides from the optimizer where it came from. In an unrolled loop, g++ otherwise keeps a
/// separate offset for each row and each round, and runs out of registers.
template <class T>
MANTISSA_KERNEL T hidden(T value) {
  if constexpr (kTuning.unrolls_vector_loops) asm("" : "+r"(value));
  return value;
}

/// The level of cache that a prefetch fills. The values are those of __builtin_prefetch.
enum class Cache : std::uint8_t { second = 2, first = 3 };

/// Asks for kLines cache lines from `offset` bytes after `base` on. They need not exist: a prefetch never faults.
template <int kLines, Cache kInto = Cache::second>
MANTISSA_KERNEL void prefetch(const void* base, std::int64_t offset) {
  unrolled<kLines>([&](int line) MANTISSA_LAMBDA {
    const std::uintptr_t address =
        reinterpret_cast<std::uintptr_t>(base) + static_cast<std::uintptr_t>(offset + 64 * line);
    // NOLINTNEXTLINE(performance-no-int-to-ptr): pointer arithmetic beyond an array would be undefined.
    __builtin_prefetch(reinterpret_cast<const void*>(address), 0, static_cast<int>(kInto));
  });
}

/// The first `count` lanes from memory, and zeros behind them. The count may exceed the vector or be negative.
template <Vector V>
MANTISSA_KERNEL V load_first(const void* from, std::int64_t count) {
  if (count >= Lanes<V>::kCount) return load<V>(from);
  const Words words = isa::load_bytes(from, greater_of<std::int64_t>(count, 0) * std::int64_t{sizeof(Lane<V>)});
  return load<V>(&words);
}

/// Writes the first `count` >= 0 lanes, or all if there are fewer.
template <Vector V>
MANTISSA_KERNEL void store_first(void* to, V value, std::int64_t count) {
  if (count >= Lanes<V>::kCount) return store(to, value);
  Words words = {};
  store(&words, value);
  isa::store_bytes(to, words, count * std::int64_t{sizeof(Lane<V>)});
}

/// Writes a whole vector, and if `streams` is set, past the caches. The address must then be aligned, and
/// isa::finish_streaming must follow.
template <Vector V>
MANTISSA_KERNEL void store_or_stream(void* to, V value, bool streams) {
  streams ? isa::store_streaming(to, bits_as<Words>(value)) : store(to, value);
}

/// Whether rows of `bytes` bytes, `stride_bytes` apart from `first` on, consist of whole cache lines.
MANTISSA_KERNEL bool fills_cache_lines(const void* first, std::int64_t bytes, std::int64_t stride_bytes) {
  return (reinterpret_cast<std::intptr_t>(first) | bytes | stride_bytes) % 64 == 0;
}

/// Calls step(i, lanes) for each vector of `count` elements of T. Only for a last, partial vector is `lanes` not a
/// constant. A step that is cheaper than the loop around it should ask for several vectors in each round, by kAtOnce.
template <class T, int kAtOnce = 1, class Step>
MANTISSA_KERNEL void for_each_vector(std::int64_t count, const Step& step) {
  std::int64_t i = 0;
  if constexpr (kAtOnce > 1 && kTuning.unrolls_vector_loops) {
    for (; i + kAtOnce * kLanes<T> <= count; i += kAtOnce * kLanes<T>) {
      unrolled<kAtOnce>([&](int v) MANTISSA_LAMBDA { step(i + v * kLanes<T>, kLanes<T>); });
    }
  }
  for (; i + kLanes<T> <= count; i += kLanes<T>) step(i, kLanes<T>);
  if (i < count) step(i, count - i);
}

/// Lane i of the result is lane Pick::at(i, lanes) of a followed by b.
template <class Pick, Vector V>
MANTISSA_KERNEL V shuffle(V a, V b) {
  return [&]<int... kIndex>(std::integer_sequence<int, kIndex...>) MANTISSA_LAMBDA {
    return __builtin_shufflevector(a, b, Pick::at(kIndex, sizeof...(kIndex))...);
  }
  (std::make_integer_sequence<int, Lanes<V>::kCount>{});
}

/// The even lanes (kFirst = 0) or the odd ones (1).
template <int kFirst>
struct EverySecond {
  static constexpr int at(int lane, int /*lanes*/) { return 2 * lane + kFirst; }
};

/// Within each group of kGroup lanes, the lower (kHalf = 0) or upper (1) halves of a and b, interleaved.
template <int kGroup, int kHalf>
struct Interleave {
  static constexpr int at(int lane, int lanes) {
    return lane / kGroup * kGroup + kHalf * kGroup / 2 + lane % kGroup / 2 + lane % 2 * lanes;
  }
};

/// Each lane changes places with the one whose number differs in the bit kDistance.
template <int kDistance>
struct Butterfly {
  static constexpr int at(int lane, int /*lanes*/) { return lane ^ kDistance; }
};

/// Combines all lanes by an associative and commutative operation, and gives the result in every lane.
template <Vector V, class Combine, int kDistance = Lanes<V>::kCount / 2>
MANTISSA_KERNEL V reduce_to_all(V values, const Combine& combine) {
  if constexpr (kDistance == 0) {
    return values;
  } else {
    return reduce_to_all<V, Combine, kDistance / 2>(combine(values, shuffle<Butterfly<kDistance>>(values, values)),
                                                    combine);
  }
}

template <Vector V, class Combine>
MANTISSA_KERNEL Lane<V> reduce(V values, const Combine& combine) {
  return reduce_to_all(values, combine)[0];
}

/// The vector 0, 1, 2, ...
template <Vector V>
MANTISSA_KERNEL V lane_numbers() {
  return []<int... kIndex>(std::integer_sequence<int, kIndex...>) MANTISSA_LAMBDA { return V{kIndex...}; }
  (std::make_integer_sequence<int, Lanes<V>::kCount>{});
}

}  // namespace mantissa::kernels::inline MANTISSA_ISA
