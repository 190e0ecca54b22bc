// What `Weights` hold.
#pragma once

#include "mantissa/weights.h"
#include "ops/op.h"

namespace mantissa {

struct __attribute__((visibility("hidden"))) Weights::State {  // It would otherwise be exported with Weights.
  WeightFormat format;
  /// A scalar in the weights' dtype and on their device, broadcast to [K, N]. It stands for them in checks.
  Tensor outline;
  /// The words, or else the matrix itself. A GPU's own products read a plain matrix best, and fp64 has no codes.
  Tensor values;
  std::optional<Tensor> scales = {};
  std::optional<kernels::PackedWeights> packed = {};  ///< Its pointers are into those two.

  /// Writes the values of some columns, from `first_column` on or by checked indices, into [K, columns].
  Execution dequantize(const Op& op, const View& out, std::int64_t first_column,
                       const std::optional<View>& indices = {}) const;
  /// Room for so many columns, in the layout that the device multiplies best.
  [[nodiscard]] Tensor matrix_for(const Op& op, std::int64_t columns, DType dtype) const;
  [[nodiscard]] const Tensor* scales_or_null() const { return scales ? &*scales : nullptr; }
  [[nodiscard]] PackedView view() const { return {*packed, &view_of(values), scales ? &view_of(*scales) : nullptr}; }
};

}  // namespace mantissa
