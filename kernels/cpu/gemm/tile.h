// The innermost loops of a matrix product: a few rows of A times a packed block of B.
//
// Each element of the result is a sum over k of an element of A times an element of B. A core cannot load two operands
// for every multiply-add that it can do, so each value that is loaded must serve several sums.
//
// - A *word* is what one lane multiplies in one instruction: an element, or two bf16 of consecutive k.
// - A *tile* is a piece of the result whose sums fit the vector registers: kTileRows rows by kTileVectors vectors.
// - A *panel* is the part of the packed B that belongs to one tile's columns. It holds those columns' first words side
//   by side, then their second words, and so on, so a tile reads it in address order. The last panel is as wide as the
//   others even if B has too few columns for it. What its spare lanes hold never reaches the result.
// - A *strip* is one tile's rows of A. It is multiplied with each panel in turn, which gives a row of tiles.
// - A *run* is kRunLength consecutive values of k. The *totals* are the sums of all runs so far, and lie in memory.
// - The *prefetcher* fetches what the caller will touch after this strip: further rows of A, the next block of B, and
//   the rows of the result. It does so in small steps, and a *stretch* is the words between two of them.
//
// For each word along k, a tile loads kTileVectors vectors from its panel, and broadcasts one word from each row of its
// strip to all lanes. Each pair of a vector and a broadcast gives one multiply-add: 24 for 10 loads in a 6 x 4 tile.
// The sums start at zero for each run, and are added to the totals at its end. Every lane is a different element of the
// result, so each element is summed in the fixed order of common/order.h, whatever the size of the tile.
#pragma once

#include "cpu/gemm/prefetcher.h"

namespace mantissa::kernels::inline MANTISSA_ISA {

inline constexpr int kTileRows = kTuning.tile.rows, kTileVectors = kTuning.tile.vectors;
static_assert(kTileRows <= kMostTileRows);

template <class Word>
inline constexpr std::int64_t kTileColumns = std::int64_t{kTileVectors} * kLanes<Word>;

/// A Step says how a word of A and a word of B are added to a sum, and kWordDepth is the number of values of k in a
/// word. This Step is one fused multiply-add. Integers are unsigned, so that they wrap.
template <class T>
struct FmaStep {
  using Word = T;
  using Sum = T;
  static constexpr int kWordDepth = 1;
  MANTISSA_KERNEL static Vec<T> apply(Vec<T> a, Vec<T> b, Vec<T> sum) { return fused_multiply_add(a, b, sum); }
};

#if MANTISSA_HAS_BF16_DOT
/// The bf16 dot product instruction. It equals two FmaSteps as long as no operand or sum is subnormal. The caller makes
/// sure of that: packing reports the least exponent among each operand's nonzero values, and those bound the products.
struct Bf16PairStep {
  using Word = std::uint32_t;
  using Sum = float;
  static constexpr int kWordDepth = 2;
  MANTISSA_KERNEL static Floats apply(Words a, Words b, Floats sum) { return isa::dot_bf16_pairs(a, b, sum); }
};
#endif

/// Adds the sums of a finished run to `count` totals. A sum is -0 if a negative value underflowed, and padding k with
/// zeros would turn that into +0. So the first run is added to +0 rather than stored, and a total is never -0.
template <class Sum>
MANTISSA_KERNEL void add_run(Sum* totals, Vec<Sum> run, std::int64_t count, bool is_first) {
  store_first(totals, (is_first ? Vec<Sum>{} : load_first<Vec<Sum>>(totals, count)) + run, count);
}

/// A strip on its way across a packed block of B. `b` and `totals` point at the current tile's panel and totals.
template <class Step>
struct Strip {
  const typename Step::Word *a, *b;
  typename Step::Sum* totals;
  std::int64_t a_stride, totals_stride;  ///< From row to row. The bf16 kernel ignores `a_stride`.
  std::int64_t words;                    ///< The length of each row of the strip.
  bool is_first;                         ///< The totals hold no sums yet.
  Prefetcher prefetcher;
};

/// The words in one round of the innermost loop. It must be a power of two that divides every stretch.
inline constexpr int kUnrolledWords = kTuning.tile.unrolled_words;

/// Sums the run that begins at `word` for the current tile, and adds it to the totals. Only the first `last_lanes`
/// lanes of the tile's last vector are columns of the result.
template <class Step, int kRows, int kVectors>
MANTISSA_KERNEL void multiply_run(Strip<Step>& strip, std::int64_t word, std::int64_t last_lanes) {
  using Word = typename Step::Word;
  using Sum = typename Step::Sum;
  constexpr std::int64_t kWidth = kLanes<Word>;
  const bool is_first = strip.is_first && word == 0;
  Vec<Sum> sums[kRows][kVectors];
  unrolled<kRows * kVectors>([&](int i) MANTISSA_LAMBDA { sums[i / kVectors][i % kVectors] = Vec<Sum>{}; });
  const Word *a[kRows], *b = strip.b + word * kTileColumns<Word>;
  // For the bf16 kernel, the rows of A are always packed kPanelStride words apart, since a constant stride is faster.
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
  // The totals are needed when the run ends, so the tile itself prefetches them: all rows now, or one per stretch.
  constexpr bool kPrefetchesByRow = kTuning.tile.prefetches_totals_by_row;
  if constexpr (!kPrefetchesByRow) {
    // This is for narrow tiles, whose rows of up to 64 bytes touch at most two cache lines. If there are two, the tile
    // to the left has fetched the first, so one line is enough: the one that holds byte 63.
    unrolled<kRows>([&](int r) MANTISSA_LAMBDA { prefetch<1>(strip.totals + r * strip.totals_stride, 63); });
  }
  for (std::int64_t step = 0; word + kUnrolledWords <= end; ++step) {
    strip.prefetcher.step();
    if (kPrefetchesByRow && step < kRows) prefetch<kVectors + 1>(strip.totals + step * strip.totals_stride, 0);
    // The mask rounds `end` down to whole rounds. The words beyond that are added singly, after this loop.
    const std::int64_t stop = lesser_of(word + strip.prefetcher.stretch(), end & -kUnrolledWords);
    for (; word != stop; word = hidden(word + kUnrolledWords), b += kUnrolledWords * kTileColumns<Word>) {
      unrolled<kUnrolledWords>(add_word);
    }
  }
  for (; word < end; ++word, b += kTileColumns<Word>) add_word(0);

  Sum* const totals = strip.totals;
  const std::int64_t stride = strip.totals_stride;
  const auto add_sums = [&](bool is_first_run, std::int64_t lanes) MANTISSA_LAMBDA {
    unrolled<kRows * kVectors>([&](int i) MANTISSA_LAMBDA {
      const int r = i / kVectors, v = i % kVectors;
      add_run(totals + r * stride + v * kWidth, sums[r][v], v + 1 < kVectors ? kWidth : lanes, is_first_run);
    });
  };
  // If the last vector is full, both arguments are constants, so the loads and stores need no masks and no branches.
  if (last_lanes < kWidth) return add_sums(is_first, last_lanes);
  is_first ? add_sums(true, kWidth) : add_sums(false, kWidth);
}

/// Computes the strip's next `count` tiles, each over all its runs, and moves the strip on past them.
template <class Step, int kRows, int kVectors>
void multiply_tiles(Strip<Step>& strip, std::int64_t count, std::int64_t last_lanes) {
  constexpr std::int64_t kColumns = kTileColumns<typename Step::Word>;
  for (; count > 0; --count, strip.b += kColumns * strip.words, strip.totals += kColumns) {
    for (std::int64_t word = 0; word < strip.words; word += kRunLength / Step::kWordDepth) {
      multiply_run<Step, kRows, kVectors>(strip, word, last_lanes);
    }
  }
}

/// multiply_tiles for every size up to the full tile, at [(rows - 1) * kTileVectors + vectors - 1]. The smaller sizes
/// serve the edges of a product, so that no work goes into rows or vectors beyond them.
template <class Step>
struct TileTable {
  void (*tiles[kTileRows * kTileVectors])(Strip<Step>&, std::int64_t, std::int64_t);

  template <int... kIndex>
  constexpr explicit TileTable(std::integer_sequence<int, kIndex...> /*indices*/)
      : tiles{multiply_tiles<Step, kIndex / kTileVectors + 1, kIndex % kTileVectors + 1>...} {}
};

/// The entry point, a MultiplyFn: all full-width tiles of one strip, and then a narrower tile for any columns left.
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
