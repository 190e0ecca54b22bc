// The elementwise kernels of a set, under the rules of kernel_set.h.
#pragma once

#include <cstdint>

#include "common/function_traits.h"

namespace mantissa::kernels {

/// The least width of a block, so that it holds a whole vector on every set: for 32 bits or more, and for 16.
inline constexpr std::int64_t kLeastMapColumns = 16, kLeastNarrowMapColumns = 32;

struct MapOperand {
  const void* data;
  std::int64_t row_stride;  ///< In elements.
  bool is_repeated;         ///< One element stands for its whole row. Else the row is contiguous.
};

/// The operands and the result have the kernel's type, except that a 16-bit kernel takes a repeated element as fp32,
/// and that a predicate's result is boolean. The result overlaps no operand.
struct MapBlock {
  MapOperand operands[kMostOperands];
  void* out;
  std::int64_t out_row_stride;
  std::int64_t rows, columns;
  bool streams = false;  ///< The result is too large for the caches, so it is written past them.
};

using MapFn = void(const MapBlock& block);

/// The kernels of one elementwise function.
struct MapKernels {
  MapFn *int32, *int64;  ///< Null if the function takes only floats.
  MapFn *fp32, *fp64;    ///< Null if it takes none.
  MapFn *bf16, *fp16;    ///< Null unless the function is so cheap that separate passes to convert would slow it down.
  bool is_predicate;
};

/// The exponents for which `pow` has a quick way. Its kernels take the base alone.
inline constexpr double kQuickExponents[] = {3, -1, -2, 0.5, -0.5};

struct MapKernelTable {
  const MapKernels* functions;  ///< In the order of common/functions.h.
  const MapKernels* quick_powers;
};

}  // namespace mantissa::kernels
