// Sums and extremes of integers that are narrower than int64. They are exact, and so their order is free.
#pragma once

#include "common/convert.h"
#include "common/reducers.h"
#include "cpu/lines/strips.h"
#include "cpu/loop_kernels.h"

namespace mantissa::kernels::inline MANTISSA_ISA {

template <DType D, Reducer kReducer>
class IntegerReduction {
 public:
  static void along(const LineBlock& lines, const Partials& partials) {
    for (std::int64_t line = 0; line < lines.count; ++line) {
      const Element* elements = static_cast<const Element*>(lines.data) + line * lines.stride;
      for (std::int64_t begin = 0, place = line; begin < lines.length; begin += kSumBlock, place += lines.count) {
        const std::int64_t end = lesser_of(begin + kSumBlock, lines.length);
        Joined joined = start(elements[begin]);
        for (std::int64_t i = begin; i < end; ++i) joined = join(joined, elements[i]);
        static_cast<Partial*>(partials.values)[place] = joined;
        if (kReducer == Reducer::sum || partials.positions == nullptr) continue;
        std::int64_t found = begin;
        while (value(elements[found]) != joined) ++found;
        partials.positions[place] = partials.first_position + found;
      }
    }
  }

  static void across(const LineBlock& lines, const Partials& partials) {
    for_each_strip<Element, Partial, kStrip>(
        lines, partials, [](const LineBlock& strip, Partial* values, std::int64_t* positions, std::int64_t first) {
          if constexpr (kReducer == Reducer::sum) {
            Joined sums[kStrip];
            join_rows(strip, sums);
            for (std::int64_t i = 0; i < strip.count; ++i) values[i] = sums[i];
          } else {
            join_rows(strip, values);
            if (positions != nullptr) find_rows(strip, values, first, positions);
          }
        });
  }

 private:
  using Element = Stored<D>;
  using Partial = std::conditional_t<kReducer == Reducer::sum, std::int64_t, Element>;
  /// It holds the sum of a block.
  using Joined = std::conditional_t<kReducer != Reducer::sum, Element,
                                    std::conditional_t<sizeof(Element) == 1, std::int32_t, std::int64_t>>;
  static constexpr std::int64_t kStrip = 1024;

  MANTISSA_KERNEL static Element value(Element element) {
    return D == DType::boolean ? lesser_of<Element>(element, 1) : element;
  }
  MANTISSA_KERNEL static Joined start(Element first) {
    return kReducer == Reducer::sum ? Joined{0} : Joined{value(first)};
  }
  MANTISSA_KERNEL static Joined join(Joined joined, Element element) {
    if constexpr (kReducer == Reducer::sum) {
      return joined + value(element);
    } else {
      return kReducer == Reducer::max ? greater_of(joined, value(element)) : lesser_of(joined, value(element));
    }
  }

  MANTISSA_KERNEL static void join_rows(const LineBlock strip, Joined* __restrict joined) {
    const auto* __restrict row = static_cast<const Element*>(strip.data);
    const auto at = [&](std::int64_t r, std::int64_t i) MANTISSA_LAMBDA { return row[r * strip.stride + i]; };
    const std::int64_t first_rows = 2 - strip.length % 2;  // The others go in pairs.
    if (first_rows == 1) {
      for (std::int64_t i = 0; i < strip.count; ++i) joined[i] = Joined{value(row[i])};
    } else {
      for (std::int64_t i = 0; i < strip.count; ++i) joined[i] = join(value(row[i]), at(1, i));
    }
    for (std::int64_t r = first_rows; r < strip.length; r += 2) {
      for (std::int64_t i = 0; i < strip.count; ++i) joined[i] = join(join(joined[i], at(r, i)), at(r + 1, i));
    }
  }

  /// It goes backwards, so that the first of equal elements is the last to be noted.
  MANTISSA_KERNEL static void find_rows(const LineBlock strip, const Joined* joined, std::int64_t first,
                                        std::int64_t* positions) {
    std::int16_t found[kStrip] = {};
    for (auto r = static_cast<std::int16_t>(strip.length - 1); r >= 0; --r) {
      const Element* row = static_cast<const Element*>(strip.data) + r * strip.stride;
      for (std::int64_t i = 0; i < strip.count; ++i) found[i] = value(row[i]) == joined[i] ? r : found[i];
    }
    for (std::int64_t i = 0; i < strip.count; ++i) positions[i] = first + found[i];
  }
};

}  // namespace mantissa::kernels::inline MANTISSA_ISA
