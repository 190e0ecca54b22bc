// Reductions, in the order of common/order.h at every vector width.
//
// That order cuts a line into *blocks*, and deals a block's elements out to kSumLanes *lanes* in turn. For a contiguous
// line, those lanes are the lanes of a few vectors. For lines that lie side by side, a vector instead holds one element
// of each of several lines. A *row* is then the elements at one position of all lines, lane j of the order is the rows
// j, j + kSumLanes, and so on, and a *strip* is the lines that are reduced together.
#pragma once

#include "common/reducers.h"
#include "cpu/lines/strips.h"
#include "cpu/readers.h"

namespace mantissa::kernels::inline MANTISSA_ISA {

/// Signed lanes of T's width.
template <class T>
using Counts = Vec<std::conditional_t<sizeof(T) == 4, std::int32_t, std::int64_t>>;

/// The first `count` <= kLanes<T> lanes of `values`, and the rest of `others`.
template <class T>
MANTISSA_KERNEL Vec<T> blend_first(Vec<T> values, std::int64_t count, Vec<T> others) {
  return lane_numbers<Counts<T>>() < static_cast<Lane<Counts<T>>>(count) ? values : others;
}

/// Reduces the elements [begin, end) as one block. read(i, count) gives a vector of `count` elements from i on.
template <class T, class Combine, class Read>
MANTISSA_KERNEL T reduce_block(std::int64_t begin, std::int64_t end, T start, const Combine& join, const Read& read) {
  constexpr int kWidth = kLanes<T>, kVectors = kSumLanes / kWidth;
  Vec<T> lanes[kVectors];
  unrolled<kVectors>([&](int v) MANTISSA_LAMBDA { lanes[v] = splat<Vec<T>>(start); });
  std::int64_t i = begin;
  for (; i + kSumLanes <= end; i += kSumLanes) {
    unrolled<kVectors>([&](int v) MANTISSA_LAMBDA { lanes[v] = join(lanes[v], read(i + v * kWidth, kWidth)); });
  }
  if (i < end) {
    Vec<T> last[kVectors];
    for (int v = 0; v < kVectors; ++v, i += kWidth) {
      const std::int64_t count = lesser_of<std::int64_t>(end - i, kWidth);
      last[v] = count > 0 ? blend_first<T>(read(i, count), count, splat<Vec<T>>(start)) : splat<Vec<T>>(start);
    }
    unrolled<kVectors>([&](int v) MANTISSA_LAMBDA { lanes[v] = join(lanes[v], last[v]); });
  }
  // The upper half of the vectors is joined into the lower half until one vector is left. `reduce` halves that one.
  unrolled<kVectors - 1>([&](int step) MANTISSA_LAMBDA {
    const int upper = kVectors - 1 - step, lower = upper - (1 << (31 - __builtin_clz(static_cast<unsigned>(upper))));
    lanes[lower] = join(lanes[lower], lanes[upper]);
  });
  return reduce(lanes[0], join);
}

/// Adds sum_of(begin, end) of each block of a line pairwise. As in a binary counter, two sums of equally many blocks
/// are added as soon as both are there.
template <class T, class SumOf>
MANTISSA_KERNEL T sum_of_blocks(std::int64_t length, const SumOf& sum_of) {
  T pending[64];
  int depth = 0;
  for (std::int64_t block = 0;; ++block) {
    const std::int64_t end = lesser_of((block + 1) * kSumBlock, length);
    T sum = sum_of(block * kSumBlock, end);
    for (std::int64_t carry = block; depth > 0 && (carry % 2 == 1 || end == length); carry /= 2)
      sum += pending[--depth];
    if (end == length) return sum;
    pending[depth++] = sum;
  }
}

/// The sum of a whole line.
template <class T, class Read>
MANTISSA_KERNEL T ordered_sum(std::int64_t length, const Read& read) {
  return sum_of_blocks<T>(length, [&](std::int64_t begin, std::int64_t end) MANTISSA_LAMBDA {
    return reduce_block(begin, end, T{0}, Add::apply<Vec<T>>, read);
  });
}

template <class Reader, Reducer kReducer>
class Reduction {
 public:
  using T = typename Reader::Word;
  using Element = typename Reader::Element;

  static void along(const LineBlock& lines, const Partials& partials) {
    for (std::int64_t line = 0; line < lines.count; ++line) {
      const Element* elements = static_cast<const Element*>(lines.data) + line * lines.stride;
      const auto read = [&](std::int64_t i, std::int64_t count)
                            MANTISSA_LAMBDA { return Reader::along(elements + i, count); };
      for (std::int64_t begin = 0, place = line; begin < lines.length; begin += kSumBlock, place += lines.count) {
        const std::int64_t end = lesser_of(begin + kSumBlock, lines.length);
        const T value = reduce_one_block(begin, end, read);
        static_cast<T*>(partials.values)[place] = value;
        if (!kPicks || partials.positions == nullptr) continue;
        partials.positions[place] = partials.first_position + begin + find(elements + begin, end - begin, value);
      }
    }
  }

  static void across(const LineBlock& lines, const Partials& partials) {
    for_each_strip<Element, T, kStrip>(
        lines, partials, [](const LineBlock& strip, T* values, std::int64_t* positions, std::int64_t first) {
          Vec<T> joined[kStrip / kLanes<T>];
          const bool is_narrow = strip.count <= kNarrow && strip.length >= kLeastNarrowRows;
          is_narrow ? join_narrow(strip, joined) : join_lanes(strip, 0, 1, joined);
          std::memcpy(values, joined, static_cast<std::size_t>(strip.count) * sizeof(T));
          if (kPicks && positions != nullptr) find_rows(strip, joined, first, positions);
        });
  }

 private:
  /// The lines in a strip. join_lanes keeps six partial results for each line, and they all must fit the L1 cache.
  static constexpr std::int64_t kStrip = 4096 / sizeof(T);
  /// The most lines for join_narrow, whose kSumLanes partial results for each line then fill half of the L1 cache. It
  /// needs a few rows for each lane to repay joining them.
  static constexpr std::int64_t kNarrow = 512 / sizeof(T), kLeastNarrowRows = 4 * std::int64_t{kSumLanes};
  static constexpr bool kPicks = kReducer == Reducer::max || kReducer == Reducer::min;
  static constexpr auto kJoin = [](Vec<T> a, Vec<T> b) MANTISSA_LAMBDA { return combine(kReducer, a, b); };

  /// A minimum of floats takes half the instructions of a maximum, so a maximum is that of the negated elements.
  template <class Read>
  MANTISSA_KERNEL static T reduce_one_block(std::int64_t begin, std::int64_t end, const Read& read) {
    if constexpr (kReducer == Reducer::max && kHasFloats<T>) {
      return -reduce_block(begin, end, neutral<T>(Reducer::min), Minimum::apply<Vec<T>>,
                           [&](std::int64_t i, std::int64_t count) MANTISSA_LAMBDA { return -read(i, count); });
    } else {
      return reduce_block(begin, end, neutral<T>(kReducer), kJoin, read);
    }
  }

  /// The position of the first element that equals `value` or is NaN. There is such an element, so the zeros that pad
  /// the last vector are never found.
  static std::int64_t find(const Element* elements, std::int64_t length, T value) {
    for (std::int64_t i = 0;; i += kLanes<T>) {
      const Vec<T> values = Reader::along(elements + i, length - i);
      const LaneMask found = isa::greater_mask(Counts<T>{}, bits_as<Counts<T>>(values == value || is_nan(values)));
      if (found != 0) return i + __builtin_ctz(found);
    }
  }

  /// As `find`, for each line of the strip. It goes backwards, so that the first such element is the last to be noted.
  static void find_rows(const LineBlock strip, const Vec<T>* values, std::int64_t first, std::int64_t* positions) {
    Counts<T> found[kStrip / kLanes<T>] = {};
    for (std::int64_t row = strip.length - 1; row >= 0; --row) {
      const Element* elements = static_cast<const Element*>(strip.data) + row * strip.stride;
      const auto here = splat<Counts<T>>(static_cast<Lane<Counts<T>>>(row));
      for_each_vector<T>(strip.count, [&](std::int64_t i, std::int64_t count) MANTISSA_LAMBDA {
        const Vec<T> read = Reader::along(elements + i, count);
        Counts<T>& noted = found[i / kLanes<T>];
        noted = read == values[i / kLanes<T>] || is_nan(read) ? here : noted;
      });
    }
    for (std::int64_t i = 0; i < strip.count; ++i) positions[i] = first + found[i / kLanes<T>][i % kLanes<T>];
  }

  /// Reduces the lanes `lane`, `lane + step`, ... of a block, for each line of the strip. Halving the lanes again and
  /// again joins the even lanes with the odd ones last, so the recursion splits them that way first.
  static void join_lanes(const LineBlock& strip, std::int64_t lane, std::int64_t step, Vec<T>* joined) {
    if (step == kSumLanes || lane + step >= strip.length) return run_lane(strip, lane, joined);
    if (strip.length <= kSumLanes && lane + 4 * step >= strip.length) return join_few_rows(strip, lane, step, joined);
    Vec<T> others[kStrip / kLanes<T>];
    join_lanes(strip, lane, 2 * step, joined);
    join_lanes(strip, lane + step, 2 * step, others);
    for (std::int64_t v = 0; v * kLanes<T> < strip.count; ++v) joined[v] = kJoin(joined[v], others[v]);
  }

  /// Gives the result of join_lanes in one pass, where that has two to four lanes of one row each.
  static void join_few_rows(const LineBlock strip, std::int64_t lane, std::int64_t step, Vec<T>* joined) {
    const Element* first = static_cast<const Element*>(strip.data) + lane * strip.stride;
    const std::int64_t rows = (strip.length - lane - 1) / step + 1, apart = step * strip.stride;
    for_each_vector<T>(strip.count, [&](std::int64_t i, std::int64_t count) MANTISSA_LAMBDA {
      const auto row = [&](int r) MANTISSA_LAMBDA { return Reader::along(first + r * apart + i, count); };
      const Vec<T> both = kJoin(rows > 2 ? kJoin(row(0), row(2)) : row(0), rows > 3 ? kJoin(row(1), row(3)) : row(1));
      // Each lane of a sum starts at +0. That matters only if all of them are -0, so once is enough.
      *joined++ = kReducer == Reducer::sum ? both + T{0} : both;
    });
  }

  /// Gives the result of join_lanes for a strip of few lines. It keeps all lanes at once, so it reads the rows almost
  /// in address order.
  static void join_narrow(const LineBlock& strip, Vec<T>* joined) {
    const std::int64_t vectors = (strip.count - 1) / kLanes<T> + 1;
    Vec<T> lanes[kSumLanes * kNarrow / kLanes<T>];
    std::int64_t row = 0;
    for (; row + 8 * kSumLanes <= strip.length; row += 8 * kSumLanes) {
      for (std::int64_t lane = 0; lane < kSumLanes; ++lane) add_rows<8>(strip, row + lane, lanes + lane * vectors);
    }
    for (; row < strip.length; ++row) add_rows<1>(strip, row, lanes + row % kSumLanes * vectors);
    for (std::int64_t half = kSumLanes / 2 * vectors; half >= vectors; half /= 2) {
      for (std::int64_t v = 0; v < half; ++v) (half > vectors ? lanes : joined)[v] = kJoin(lanes[v], lanes[v + half]);
    }
  }

  /// Reduces one lane for each line of the strip. It reads four of the lane's rows at a time, and then the rest singly.
  static void run_lane(const LineBlock& strip, std::int64_t lane, Vec<T>* joined) {
    std::int64_t row = lane;
    for (; row + 3 * kSumLanes < strip.length; row += 4 * kSumLanes) add_rows<4>(strip, row, joined);
    for (; row < strip.length; row += kSumLanes) add_rows<1>(strip, row, joined);
  }

  /// Joins kRows rows of one lane, from `row` on, into `joined`. A lane's first row starts `joined` afresh.
  template <int kRows>
  MANTISSA_KERNEL static void add_rows(const LineBlock strip, std::int64_t row, Vec<T>* joined) {
    const Element* elements = static_cast<const Element*>(strip.data) + row * strip.stride;
    for_each_vector<T>(strip.count, [&](std::int64_t i, std::int64_t count) MANTISSA_LAMBDA {
      Vec<T> value = row < kSumLanes ? splat<Vec<T>>(neutral<T>(kReducer)) : *joined;
      unrolled<kRows>([&](int r) MANTISSA_LAMBDA {
        value = kJoin(value, Reader::along(elements + r * kSumLanes * strip.stride + i, count));
      });
      *joined++ = value;
    });
  }
};

}  // namespace mantissa::kernels::inline MANTISSA_ISA
