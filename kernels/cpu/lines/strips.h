// The walk that the reductions of floats and of integers share, over lines that lie side by side.
#pragma once

#include "common/order.h"
#include "cpu/line_kernels.h"
#include "cpu/vec.h"

namespace mantissa::kernels::inline MANTISSA_ISA {

/// Calls reduce(strip, values, positions, first_position) for each block of each *strip*, which is up to kStrip of the
/// lines. The last three arguments are the Partials of that strip alone.
template <class Element, class Value, std::int64_t kStrip, class Reduce>
MANTISSA_KERNEL void for_each_strip(const LineBlock& lines, const Partials& partials, const Reduce& reduce) {
  for (std::int64_t begin = 0, place = 0; begin < lines.length; begin += kSumBlock, place += lines.count) {
    for (std::int64_t line = 0; line < lines.count; line += kStrip) {
      reduce(LineBlock{static_cast<const Element*>(lines.data) + begin * lines.stride + line,
                       lesser_of(kStrip, lines.count - line), lesser_of(kSumBlock, lines.length - begin), lines.stride},
             static_cast<Value*>(partials.values) + place + line,
             partials.positions == nullptr ? nullptr : partials.positions + place + line,
             partials.first_position + begin);
    }
  }
}

}  // namespace mantissa::kernels::inline MANTISSA_ISA
