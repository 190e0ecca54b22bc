// The micro-kernel: a tile of the product, held in registers for a whole run.
#pragma once

#include "cpu/gemm/prefetcher.h"

namespace mantissa::kernels::inline MANTISSA_ISA {

// With AVX-512, 24 sums, 4 vectors of B and a broadcast of A take 29 of the 32 registers. With AVX2, 12 sums, 2 vectors
// and a broadcast take 15 of 16.
inline constexpr int kTileRows = 6;
inline constexpr int kTileVectors = kVectorBytes == 64 ? 4 : 2;

template <class Word>
inline constexpr std::int64_t kTileColumns = std::int64_t{kTileVectors} * kLanes<Word>;

/// One fused multiply-add per word. Integers are unsigned, so that they wrap.
template <class T>
struct FmaStep {
  using Word = T;
  using Sum = T;
  static constexpr int kWordDepth = 1;
  MANTISSA_KERNEL static Vec<T> apply(Vec<T> a, Vec<T> b, Vec<T> sum) { return fused_multiply_add(a, b, sum); }
};

#if MANTISSA_HAS_BF16_DOT
/// Exactly two FmaSteps, as long as nothing is subnormal. The caller checks that with the exponents from packing.
struct Bf16PairStep {
  using Word = std::uint32_t;
  using Sum = float;
  static constexpr int kWordDepth = 2;
  MANTISSA_KERNEL static Floats apply(Words a, Words b, Floats sum) { return isa::dot_bf16_pairs(a, b, sum); }
};
#endif

/// Adds a finished run to `count` totals. The first is added to +0 rather than stored: then a total is never -0, and
/// padding k with zeros changes no bit.
template <class Sum>
MANTISSA_KERNEL void add_run(Sum* totals, Vec<Sum> run, std::int64_t count, bool is_first) {
  store_first(totals, (is_first ? Vec<Sum>{} : load_first<Vec<Sum>>(totals, count)) + run, count);
}

/// A few rows of A, and where they stand on their way across a packed block of B.
template <class Step>
struct Strip {
  const typename Step::Word *a, *b;
  typename Step::Sum* totals;
  std::int64_t a_stride, totals_stride, words;
  bool is_first;
  Prefetcher prefetcher;
};

/// The words in one round of the loop. Beside a tile's arithmetic the loop's own instructions count, above all while
/// the core runs a second thread.
inline constexpr int kUnrolledWords = kVectorBytes >= 32 && MANTISSA_NATIVE ? 4 : 1;

/// Left to see through it, g++ keeps an offset for each row and each unrolled word, more than there are registers.
template <class T>
MANTISSA_KERNEL T hidden(T value) {
  if constexpr (kUnrolledWords > 1) asm("" : "+r"(value));
  return value;
}

/// The run that begins at `word`, for a tile whose last vector has `last_lanes` columns.
template <class Step, int kRows, int kVectors>
MANTISSA_KERNEL void multiply_run(Strip<Step>& strip, std::int64_t word, std::int64_t last_lanes) {
  using Word = typename Step::Word;
  using Sum = typename Step::Sum;
  constexpr std::int64_t kWidth = kLanes<Word>;
  const bool is_first = strip.is_first && word == 0;
  Vec<Sum> sums[kRows][kVectors];
  unrolled<kRows * kVectors>([&](int i) MANTISSA_LAMBDA { sums[i / kVectors][i % kVectors] = Vec<Sum>{}; });
  const Word *a[kRows], *b = strip.b + word * kTileColumns<Word>;
  unrolled<kRows>([&](int r) MANTISSA_LAMBDA {
    a[r] = hidden(strip.a + r * (Step::kWordDepth == 1 ? strip.a_stride : kPanelStride));
  });
  const auto add_word = [&](int i) MANTISSA_LAMBDA {
    Vec<Word> columns[kVectors];
    unrolled<kVectors>([&](int v)
                           MANTISSA_LAMBDA { columns[v] = load<Vec<Word>>(b + i * kTileColumns<Word> + v * kWidth); });
    unrolled<kRows>([&](int r) MANTISSA_LAMBDA {
      const auto row = splat<Vec<Word>>((a[r] + word)[i]);
      unrolled<kVectors>([&](int v) MANTISSA_LAMBDA { sums[r][v] = Step::apply(row, columns[v], sums[r][v]); });
    });
  };

  const std::int64_t end = lesser_of(word + kRunLength / Step::kWordDepth, strip.words);
  if constexpr (kVectorBytes < 64) {  // The tile before has fetched the line in which a row begins.
    unrolled<kRows>([&](int r) MANTISSA_LAMBDA { prefetch<1>(strip.totals + r * strip.totals_stride, 63); });
  }
  for (std::int64_t stretch = 0; word + kUnrolledWords <= end; ++stretch) {
    strip.prefetcher.step();
    if (kVectorBytes == 64 && stretch < kRows) prefetch<kVectors + 1>(strip.totals + stretch * strip.totals_stride, 0);
    const std::int64_t stop = lesser_of(word + strip.prefetcher.stretch(), end & -kUnrolledWords);
    for (; word != stop; word = hidden(word + kUnrolledWords), b += kUnrolledWords * kTileColumns<Word>) {
      unrolled<kUnrolledWords>(add_word);
    }
  }
  for (; word < end; ++word, b += kTileColumns<Word>) add_word(0);

  Sum* const totals = strip.totals;
  const std::int64_t stride = strip.totals_stride;
  const auto add_sums = [&](bool to_zero, std::int64_t lanes) MANTISSA_LAMBDA {
    unrolled<kRows * kVectors>([&](int i) MANTISSA_LAMBDA {
      const int r = i / kVectors, v = i % kVectors;
      add_run(totals + r * stride + v * kWidth, sums[r][v], v + 1 < kVectors ? kWidth : lanes, to_zero);
    });
  };
  if (last_lanes < kWidth) return add_sums(is_first, last_lanes);
  is_first ? add_sums(true, kWidth) : add_sums(false, kWidth);
}

/// The strip's next `count` tiles.
template <class Step, int kRows, int kVectors>
void multiply_tiles(Strip<Step>& strip, std::int64_t count, std::int64_t last_lanes) {
  constexpr std::int64_t kColumns = kTileColumns<typename Step::Word>;
  for (; count > 0; --count, strip.b += kColumns * strip.words, strip.totals += kColumns) {
    for (std::int64_t word = 0; word < strip.words; word += kRunLength / Step::kWordDepth) {
      multiply_run<Step, kRows, kVectors>(strip, word, last_lanes);
    }
  }
}

/// A kernel for every smaller tile too, so that the edges of a product do no idle work.
template <class Step>
struct TileTable {
  void (*tiles[kTileRows * kTileVectors])(Strip<Step>&, std::int64_t, std::int64_t);

  template <int... kIndex>
  constexpr explicit TileTable(std::integer_sequence<int, kIndex...> /*indices*/)
      : tiles{multiply_tiles<Step, kIndex / kTileVectors + 1, kIndex % kTileVectors + 1>...} {}
};

/// A MultiplyFn.
template <class Step>
void multiply_strip(const void* a, std::int64_t a_stride, const void* b, const Totals& totals,
                    const Upcoming& upcoming) {
  using Word = typename Step::Word;
  static constexpr TileTable<Step> kTable(std::make_integer_sequence<int, kTileRows * kTileVectors>{});
  const std::int64_t words = (totals.depth + Step::kWordDepth - 1) / Step::kWordDepth;
  const std::int64_t whole = totals.columns / kTileColumns<Word>, rest = totals.columns % kTileColumns<Word>;
  Strip<Step> strip = {.a = static_cast<const Word*>(a),
                       .b = static_cast<const Word*>(b),
                       .totals = static_cast<typename Step::Sum*>(totals.data),
                       .a_stride = a_stride,
                       .totals_stride = totals.row_stride,
                       .words = words,
                       .is_first = totals.is_first,
                       .prefetcher = {upcoming, greater_of<std::int64_t>(whole, 1), words}};
  const auto* tiles = kTable.tiles + (totals.rows - 1) * kTileVectors;
  if (whole > 0) tiles[kTileVectors - 1](strip, whole, kLanes<Word>);
  if (rest > 0) tiles[(rest - 1) / kLanes<Word>](strip, 1, (rest - 1) % kLanes<Word> + 1);
}

}  // namespace mantissa::kernels::inline MANTISSA_ISA
