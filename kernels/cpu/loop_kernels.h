// The kernels that are plain loops, under the rules of kernel_set.h. They mix elements of several widths, for which
// the compiler finds the right instructions on each set. None has an order of sums that it could change.
#pragma once

#include "cpu/line_kernels.h"
#include "cpu/map_kernels.h"

namespace mantissa::kernels {

/// Of contiguous elements that do not overlap.
using ConvertFn = void(const void* from, void* to, std::int64_t count);

/// The least width of a block for an elementwise kernel on bytes.
inline constexpr std::int64_t kLeastByteMapColumns = 64;

/// One function's kernels for operands of one byte. Their result has that dtype, or for a predicate is boolean. They
/// are null unless the function is cheap and takes integers.
struct ByteMapKernels {
  MapFn *boolean, *uint8, *int8;
};

struct LoopKernels {
  ByDType<ByDType<ConvertFn*>> convert;  ///< From the first dtype to the second, which differs.
  const ByteMapKernels* byte_maps;       ///< In the order of common/functions.h.
  /// By Reducer, for the integers that are narrower than int64. The partials of a sum are int64, and those of an
  /// extreme have the elements' dtype. There are no kernels for products.
  ReduceKernelsByDType reduce[kReducers];
};

}  // namespace mantissa::kernels
