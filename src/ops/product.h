// The checks that matmul, top_k and matmul_top_k share with each other and with their sharded forms.
#pragma once

#include <optional>

#include "mantissa/matmul.h"
#include "ops/op.h"

namespace mantissa {

/// The sizes of a product, by NumPy's rules.
struct ProductSizes {
  Shape batch;
  std::int64_t m, n, k;
  bool has_rows, has_columns;  ///< False for the axis that a vector lacks; the result lacks it too.

  [[nodiscard]] Shape result() const {
    Shape shape = batch;
    if (has_rows) shape.push_back(m);
    if (has_columns) shape.push_back(n);
    return shape;
  }
};

DType accumulator_for(DType common, DType result, std::int64_t k);

/// The checked operands of a product. Until it computes, it looks only at their shapes and dtypes.
class Product {
 public:
  Product(const Op& op, const Tensor& a, const Tensor& b, const MatmulOptions& options);

  [[nodiscard]] const ProductSizes& sizes() const { return sizes_; }
  [[nodiscard]] DType common() const { return common_; }
  [[nodiscard]] const Tensor* bias() const { return bias_; }

  [[nodiscard]] bool reads(const View& view) const;

  /// Calls `use` with the operands on the device of `out`. That has elements, and the result's shape but perhaps for
  /// the number of columns.
  void pose(const View& out, FunctionRef<void(const MatmulProblem&)> use) const;

  [[nodiscard]] Execution compute(const View& out) const;
  void finish(std::initializer_list<const Tensor*> results, const Execution& execution) const;

 private:
  const Op& op_;
  const Tensor &a_, &b_;
  const Tensor* bias_;
  ProductSizes sizes_;
  DType common_;
  Precision rounding_;
};

/// For matmul_top_k.
void check_search(const Op& op, const ProductSizes& sizes, std::int64_t k);
inline DType score_dtype(DType common) { return float_arithmetic(common); }

}  // namespace mantissa
