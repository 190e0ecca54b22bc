#include "cpu/gemm_small.h"

#include <algorithm>

#include "base/numbers.h"
#include "base/parallel.h"

namespace mantissa::cpu {
namespace {

/// The room for the packed B, which lies on the stack and should stay in the L1 cache.
constexpr std::int64_t kPackedBytes = 16384;
/// A larger product takes several microseconds, beside which planning is cheap.
constexpr std::int64_t kMostMultiplyAdds = 1 << 19;
/// From this many elements of B on, a product with few rows gains more from not packing B than it loses by planning.
constexpr std::int64_t kLeastForFewRows = 256;
/// A helper that needs no plan and no workspace is repaid by so many times less work than usual.
constexpr double kGainOfNoPlan = 2;

bool is_small(const kernels::GemmKernel& kernel, const Product& product) {
  const std::int64_t m = product.out.rows, n = product.out.columns, k = product.a.columns;
  if (k == 0 || k > kernels::kRunLength || std::max(m, n) > kPackedBytes) return false;
  const std::int64_t padded_columns = (n + kernel.tile_columns - 1) & -kernel.tile_columns;
  return k * padded_columns * kernel.word_bytes <= kPackedBytes && m * n * k <= kMostMultiplyAdds &&
         (m > kernel.group_rows || n * k < kLeastForFewRows);
}

bool is_plain(const MatmulProblem& problem, const Product& product) {
  const auto suits = [&](const Matrix& matrix) {
    return matrix.dtype == problem.accumulator && (matrix.row_stride == 1 || matrix.column_stride == 1);
  };
  return problem.common == problem.accumulator && problem.rounding == Precision::fp32 && !problem.bias &&
         suits(product.a) && suits(product.b) && suits(product.out) && product.out.column_stride == 1;
}

void multiply_small(const kernels::GemmKernel& kernel, const Product& product) {
  const auto& [a, b, out, bias] = product;
  const kernels::SourceKernels& source = kernel.sources[static_cast<std::size_t>(kernels::Source::plain)];
  alignas(64) std::byte packed_b[kPackedBytes],
      packed_a[kernels::kMostTileRows * kernels::kPanelStride * sizeof(double)];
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
}

}  // namespace

bool multiply_if_small(const KernelSet& set, const MatmulProblem& problem, const Product& product) {
  const kernels::GemmKernel& kernel = gemm_kernel(set, problem);
  if (!is_small(kernel, product) || !is_plain(problem, product)) return false;
  const std::int64_t m = product.out.rows, n = product.out.columns, k = product.a.columns;
  const int threads =
      threads_for(kGainOfNoPlan * static_cast<double>(m * n * k) / set.tuning.gemm_plan.multiply_adds_per_nanosecond);
  if (threads == 1) {
    multiply_small(kernel, product);
    return true;
  }
  // Each thread packs B for itself, so each gets a single share.
  parallel_for(m, divide_up(m, threads), threads, [&](Share share) {
    const std::int64_t rows = share.end - share.begin;
    multiply_small(
        kernel, {product.a.block(share.begin, 0, rows, k), product.b, product.out.block(share.begin, 0, rows, n), {}});
  });
  return true;
}

}  // namespace mantissa::cpu
