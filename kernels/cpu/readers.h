// A *reader* turns an operand, as it is stored, into vectors of the words that a kernel multiplies. Each reader has:
//   along(p, count)             words of consecutive k, from `count` elements that are consecutive in k
//   across(p, next, count)      one word for each of `count` neighbouring rows or columns; `next` points at their
//                               elements for the following k, or is null at the end
//   from_quad(quad, i)          word i of the kQuadWords that a Quad holds for each row or column
// Lanes beyond `count` are zero, and their memory is not touched.
#pragma once

#include "common/rounding.h"
#include "cpu/kernel_set.h"
#include "cpu/vec.h"

namespace mantissa::kernels::inline MANTISSA_ISA {

/// 16 bytes from each of a vector's worth of rows, transposed: lane r of part[i] is the i-th T of row r.
template <class T>
struct Quad {
  static constexpr int kParts = 16 / sizeof(T);
  Vec<T> part[kParts];

  /// load_part(i) gives a vector whose g-th group of 16 bytes is from row i + g * kParts. Each row is then in the right
  /// group already, so the transposition needs only the cheap shuffles within the groups.
  template <class LoadPart>
  MANTISSA_KERNEL static Quad from(const LoadPart& load_part) {
    Quad quad;
    unrolled<kParts>([&](int i) MANTISSA_LAMBDA { quad.part[i] = bits_as<Vec<T>>(load_part(i)); });
    unrolled<__builtin_ctz(kParts)>([&](int /*round*/) MANTISSA_LAMBDA {
      const Quad old = quad;
      unrolled<kParts / 2>([&](int i) MANTISSA_LAMBDA {
        quad.part[2 * i] = shuffle<Interleave<kParts, 0>>(old.part[i], old.part[i + kParts / 2]);
        quad.part[2 * i + 1] = shuffle<Interleave<kParts, 1>>(old.part[i], old.part[i + kParts / 2]);
      });
    });
    return quad;
  }
};

/// The rows that feed the lanes of a Quad.
template <class T>
class QuadRows {
 public:
  /// If there are fewer rows than lanes, the last row is repeated.
  MANTISSA_KERNEL QuadRows(const void* first, std::int64_t stride_bytes, std::int64_t count) {
    for (std::int64_t r = 0; r < kLanes<T>; ++r) {
      rows_[r] = static_cast<const char*>(first) + lesser_of(r, count - 1) * stride_bytes;
    }
  }

  /// For rows that are not evenly spaced.
  MANTISSA_KERNEL QuadRows(const T* const* rows, std::int64_t count) {
    for (std::int64_t r = 0; r < kLanes<T>; ++r)
      rows_[r] = reinterpret_cast<const char*>(rows[lesser_of(r, count - 1)]);
  }

  /// Reads the 16 bytes at `offset` in each row.
  [[nodiscard]] MANTISSA_KERNEL Quad<T> read(std::int64_t offset) const {
    return Quad<T>::from([&](int i) MANTISSA_LAMBDA { return isa::load_quads(rows_ + i, Quad<T>::kParts, offset); });
  }

  /// For the end of the rows, where only `bytes` < 16 are left. Zeros stand in for the rest.
  [[nodiscard]] __attribute__((noinline)) Quad<T> read_end(std::int64_t offset, std::int64_t bytes) const {
    Words padded[kLanes<T>];
    for (int r = 0; r < kLanes<T>; ++r) padded[r] = isa::load_bytes(rows_[r] + offset, bytes);
    return QuadRows(padded, sizeof(Words), kLanes<T>).read(0);
  }

 private:
  const char* rows_[kLanes<T>];
};

/// Elements that are words already, apart from rounding.
template <class T, Source kSource = Source::plain>
struct PlainReader {
  using Element = T;
  using Word = T;
  static constexpr int kWordDepth = 1, kQuadWords = Quad<T>::kParts;

  MANTISSA_KERNEL static Vec<T> rounded(Vec<T> values) {
    if constexpr (kSource == Source::fp32_as_tf32) return round_to_tf32(values);
    if constexpr (kSource == Source::fp32_as_bf16) return round_to_bf16(values);
    return values;
  }
  MANTISSA_KERNEL static Vec<T> along(const T* p, std::int64_t count) { return rounded(load_first<Vec<T>>(p, count)); }
  MANTISSA_KERNEL static Vec<T> across(const T* p, const T* /*next*/, std::int64_t count) { return along(p, count); }
  MANTISSA_KERNEL static Vec<T> from_quad(const Quad<T>& quad, int i) { return rounded(quad.part[i]); }
};

/// bf16 or fp16, widened to fp32.
template <Source kSource>
struct WideningReader {
  using Element = std::uint16_t;
  using Word = float;
  static constexpr int kWordDepth = 1, kQuadWords = 8;

  MANTISSA_KERNEL static Floats along(const Element* p, std::int64_t count) {
    const auto halves = load_first<Halves>(p, count);
    return kSource == Source::bf16 ? isa::from_bf16(halves) : isa::from_fp16(halves);
  }
  MANTISSA_KERNEL static Floats across(const Element* p, const Element* /*next*/, std::int64_t count) {
    return along(p, count);
  }
  MANTISSA_KERNEL static Floats from_quad(const Quad<float>& quad, int i) {
    const auto pairs = bits_as<Words>(quad.part[i / 2]);
    if constexpr (kSource == Source::bf16) return bits_as<Floats>(i % 2 == 0 ? pairs << 16 : pairs & 0xFFFF0000);
    return isa::from_fp16(isa::low_halves(i % 2 == 0 ? pairs : pairs >> 16));
  }
};

/// Reads two whole vectors of words. From bf16, `first` gets the even elements and `second` the odd ones, because that
/// takes no shuffle. From other types they get consecutive elements.
template <class Reader, class V>
MANTISSA_KERNEL void read_pair(const typename Reader::Element* p, V& first, V& second) {
  if constexpr (std::is_same_v<Reader, WideningReader<Source::bf16>>) {
    const auto pairs = load<Words>(p);
    first = bits_as<V>(pairs << 16);
    second = bits_as<V>(pairs & 0xFFFF0000);
  } else {
    first = Reader::along(p, Lanes<V>::kCount);
    second = Reader::along(p + Lanes<V>::kCount, Lanes<V>::kCount);
  }
}

/// Puts two vectors that were computed lane by lane from those of read_pair into the order of the elements.
template <class Reader, class V>
MANTISSA_KERNEL void put_pair_in_order(V& first, V& second) {
  if constexpr (std::is_same_v<Reader, WideningReader<Source::bf16>>) {
    const V even = first;
    first = shuffle<Interleave<kLanes<float>, 0>>(even, second);
    second = shuffle<Interleave<kLanes<float>, 1>>(even, second);
  }
}

/// Reads up to two vectors of floats, and rounds them to bf16.
MANTISSA_KERNEL Vec<std::uint16_t> load_as_bf16(const float* p, std::int64_t count) {
  const Floats high = count > kLanes<float> ? load_first<Floats>(p + kLanes<float>, count - kLanes<float>) : Floats{};
  return isa::to_bf16(load_first<Floats>(p, count), high);
}

// The bf16 dot product takes the upper half of a word first, so the earlier k of a pair goes there.

struct PairsFromBf16 {
  using Element = std::uint16_t;
  using Word = std::uint32_t;
  static constexpr int kWordDepth = 2, kQuadWords = 4;

  MANTISSA_KERNEL static Words swapped(Words pairs) { return (pairs << 16) | (pairs >> 16); }
  MANTISSA_KERNEL static Words along(const Element* p, std::int64_t count) {
    return swapped(bits_as<Words>(load_first<Vec<Element>>(p, count)));
  }
  MANTISSA_KERNEL static Words across(const Element* p, const Element* next, std::int64_t count) {
    const Words earlier = isa::zero_extend(load_first<Halves>(p, count)) << 16;
    return next == nullptr ? earlier : earlier | isa::zero_extend(load_first<Halves>(next, count));
  }
  MANTISSA_KERNEL static Words from_quad(const Quad<Word>& quad, int i) { return swapped(quad.part[i]); }
};

struct PairsFromFp32 {
  using Element = float;
  using Word = std::uint32_t;
  static constexpr int kWordDepth = 2, kQuadWords = 2;

  /// Makes word i from lane i of the vector's first half, as its upper bf16, and lane i of the second half.
  struct PairUp {
    static constexpr int at(int lane, int lanes) { return lane / 2 + (lane % 2 == 0 ? lanes / 2 : 0); }
  };
  MANTISSA_KERNEL static Words paired(Floats earlier, Floats later) {
    const Vec<std::uint16_t> both = isa::to_bf16(earlier, later);
    return bits_as<Words>(shuffle<PairUp>(both, both));
  }
  MANTISSA_KERNEL static Words along(const float* p, std::int64_t count) {
    return PairsFromBf16::swapped(bits_as<Words>(load_as_bf16(p, count)));
  }
  MANTISSA_KERNEL static Words across(const float* p, const float* next, std::int64_t count) {
    return paired(load_first<Floats>(p, count), next == nullptr ? Floats{} : load_first<Floats>(next, count));
  }
  MANTISSA_KERNEL static Words from_quad(const Quad<Word>& quad, int i) {
    return paired(bits_as<Floats>(quad.part[2 * i]), bits_as<Floats>(quad.part[2 * i + 1]));
  }
};

/// Calls use(w, words) for each word w of `depth` elements, from byte `offset` of the rows on, in ascending order.
/// Lane r of `words` belongs to row r. Before each quad it calls before_quad().
template <class Reader, class Use, class BeforeQuad>
MANTISSA_KERNEL void for_each_transposed(const QuadRows<typename Reader::Word>& rows, std::int64_t offset,
                                         std::int64_t depth, const Use& use, const BeforeQuad& before_quad) {
  constexpr std::int64_t kElementBytes = sizeof(typename Reader::Element), kQuadDepth = 16 / kElementBytes;
  std::int64_t word = 0;
  for (; depth >= kQuadDepth; depth -= kQuadDepth, offset += 16, word += Reader::kQuadWords) {
    before_quad();
    const auto quad = rows.read(offset);
    unrolled<Reader::kQuadWords>([&](int i) MANTISSA_LAMBDA { use(word + i, Reader::from_quad(quad, i)); });
  }
  if (depth == 0) return;
  const auto quad = rows.read_end(offset, depth * kElementBytes);
  for (int i = 0; i * Reader::kWordDepth < depth; ++i) use(word + i, Reader::from_quad(quad, i));
}

/// Prefetches the rows that follow those of a QuadRows, in address order. Reading many rows side by side defeats the
/// hardware's prefetcher.
template <class T>
class NextRows {
 public:
  MANTISSA_KERNEL NextRows(const void* current, std::int64_t stride_bytes, std::int64_t row_bytes)
      : current_(current), stride_(stride_bytes), row_bytes_(row_bytes), row_(kLanes<T> * stride_bytes) {}

  /// Prefetches as many bytes as one Quad holds, and so keeps pace if it is called once for each Quad that is read.
  MANTISSA_KERNEL void advance() {
    constexpr int kLines = (kLanes<T> + 3) / 4;
    prefetch<kLines>(current_, row_ + offset_);
    offset_ += std::int64_t{64} * kLines;
    if (offset_ < row_bytes_) return;
    offset_ = 0;
    row_ += stride_;
  }

 private:
  const void* current_;
  std::int64_t stride_, row_bytes_, row_, offset_ = 0;
};

}  // namespace mantissa::kernels::inline MANTISSA_ISA
