#include "cpu/gemm_small.h"

#include <algorithm>

namespace mantissa::cpu {
namespace {

constexpr std::int64_t kPackedBytes = 16384, kMostMultiplyAdds = 1 << 19, kMostTileRows = 6;
constexpr std::int64_t kLeastForFewRows = 256;  // Elements of B.

bool is_small(const kernels::GemmKernel& kernel, const Product& product) {
  const std::int64_t m = product.out.rows, n = product.out.columns, k = product.a.columns;
  if (k == 0 || k > kernels::kRunLength || std::max(m, n) > kPackedBytes) return false;
  const std::int64_t padded_columns = (n + kernel.tile_columns - 1) & -kernel.tile_columns;
  return k * padded_columns * kernel.word_bytes <= kPackedBytes && m * n * k <= kMostMultiplyAdds &&
         (m > kernel.few_rows || n * k < kLeastForFewRows);
}

bool is_plain(const MatmulProblem& problem, const Product& product) {
  const auto suits = [&](const Matrix& matrix) {
    return matrix.dtype == problem.accumulator && (matrix.row_stride == 1 || matrix.column_stride == 1);
  };
  return problem.rounding == Precision::fp32 && !problem.bias && suits(product.a) && suits(product.b) &&
         suits(product.out) && product.out.column_stride == 1;
}

}  // namespace

bool multiply_if_small(const kernels::GemmKernel& kernel, const MatmulProblem& problem, const Product& product) {
  if (!is_small(kernel, product) || !is_plain(problem, product)) return false;
  const auto& [a, b, out, bias] = product;
  const kernels::SourceKernels& source = kernel.sources[static_cast<std::size_t>(kernels::Source::plain)];
  alignas(64) std::byte packed_b[kPackedBytes], packed_a[kMostTileRows * kernels::kPanelStride * sizeof(double)];
  source.pack_b({b.data, b.columns, b.rows, b.column_stride, b.row_stride}, packed_b);

  const bool reads_a_in_place = a.column_stride == 1;
  const kernels::Upcoming nothing = {};
  for (std::int64_t row = 0, rows = 0; row < out.rows; row += rows) {
    rows = next_rows(out.rows - row, kernel.tile_rows, kernel.tile_rows);
    const std::byte* strip = a.data + row * a.row_stride * kernel.word_bytes;
    if (!reads_a_in_place)
      source.pack_a({strip, rows, a.columns, a.row_stride, a.column_stride}, packed_a, kernels::kPanelStride);
    kernel.multiply(
        reads_a_in_place ? strip : packed_a, reads_a_in_place ? a.row_stride : kernels::kPanelStride, packed_b,
        {out.data + row * out.row_stride * kernel.word_bytes, out.row_stride, rows, out.columns, a.columns, true},
        nothing);
  }
  return true;
}

}  // namespace mantissa::cpu
