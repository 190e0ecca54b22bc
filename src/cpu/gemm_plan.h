// How a product is computed: by which kernel, and in which blocks. gemm_plan.cpp defines the terms and gives the
// reasons. In the fixed order, no choice here changes a bit of the result.
#pragma once

#include "base/numbers.h"
#include "core/backend.h"
#include "cpu/caches.h"
#include "cpu/kernel_sets.h"
#include "cpu/matrix.h"

namespace mantissa::cpu {

/// out = a times b, plus bias.
struct Product {
  Matrix a, b, out;
  Matrix bias;  ///< It has out's size, and one of its strides is 0. Its data is null if there is no bias.

  /// The same sums, with the operands' roles exchanged.
  [[nodiscard]] Product transposed() const {
    return {b.transposed(), a.transposed(), out.transposed(), bias.transposed()};
  }
};

enum class GemmMethod : std::uint8_t { tiles, few_rows, eigen };

/// How an operand reaches the kernels.
struct OperandPlan {
  kernels::Source source;
  DType dtype;             ///< The dtype that `source` reads.
  bool is_staged;          ///< Each block is first copied into the workspace, mostly since no kernel takes it as it is.
  bool is_turned = false;  ///< That copy is contiguous along k, whatever the operand's own order is.
};

struct GemmPlan {
  GemmMethod method;
  const kernels::GemmKernel* kernel;       ///< It takes every source that the problem can have.
  const kernels::GemmKernel* bf16_kernel;  ///< Tried first, unless it is null.
  OperandPlan a, b;
  DType accumulator;
  bool accumulates_in_out;  ///< The totals lie in the result itself, and not in the workspace.

  bool keeps_totals;     ///< The totals of a whole block are kept from one pass to the next.
  bool has_bias_by_row;  ///< The bias has one value for each row, as it does in a transposed product.
  bool fixed_order;
  bool is_in_steps;  ///< The kernel is a step kernel.

  const kernels::SourceKernels* whole_a;  ///< Null, or the kernels that pack all of A before the tasks begin.
  bool reads_a_in_place;                  ///< The tasks do not pack A: its rows are words, or `whole_a` makes them so.
  bool fetches_a, fetches_b;              ///< Whether the tiles prefetch the next part of the operand.

  std::int64_t block_rows, block_columns;  ///< The piece of the result that one task computes.
  std::int64_t block_depth;                ///< The values of k in one pass.
  std::int64_t packed_rows;                ///< The rows of A that are packed at a time.
  std::int64_t finished_rows;              ///< The most rows that tiles convert into the result at a time.
  int threads;
  std::int64_t depth_parts;  ///< If it is above 1, the threads share out so many equal parts of k, and not blocks.
};

/// The distance, in words, between the rows of an A that is packed whole. It is an odd multiple of the padding, so the
/// rows do not share their cache sets.
inline std::int64_t whole_a_stride(std::int64_t k) { return round_up(k, 2 * kRowPadding) + kRowPadding; }

/// How many of the `left` rows to take next, at most `most`. A tile of very few rows is slow, because each multiply-add
/// waits for the one before it. So if half a tile or less would be left, the last two tiles share their rows evenly.
inline std::int64_t next_rows(std::int64_t left, std::int64_t most, std::int64_t tile_rows) {
  if (left <= most) return left;
  return left - most > tile_rows / 2 ? most : left - (left - most + tile_rows) / 2;
}

/// Whether the bf16 dot product, which flushes subnormals, equals two fused multiply-adds on operands with these least
/// biased exponents. A product of two bf16 has its last bit 14 places below its exponent. If that is at least 2^-126,
/// every sum of such products is a multiple of 2^-126, and so is zero or normal.
inline bool suits_bf16_kernel(int least_a, int least_b) {
  return least_a > 0 && least_b > 0 && (least_a - 127) + (least_b - 127) - 14 >= -126;
}

OperandPlan plan_operand(const Matrix& operand, const MatmulProblem& problem);

/// Whether the set computes the problem's narrow format in fp32.
bool is_emulated(const KernelSet& set, const MatmulProblem& problem);

/// The kernel for the problem's steps, or else for its accumulator.
const kernels::GemmKernel& gemm_kernel(const KernelSet& set, const MatmulProblem& problem);

bool uses_eigen(const KernelSet& set, const MatmulProblem& problem);

/// Whether to compute the transposed product instead, in which A and B exchange their roles.
bool is_better_transposed(const KernelSet& set, const MatmulProblem& problem, const Product& product);

/// The plan for `batch` products like this one, under the problem's dtypes and rounding.
GemmPlan plan_gemm(const KernelSet& set, const MatmulProblem& problem, const Product& product, std::int64_t batch);

}  // namespace mantissa::cpu
