// Computes one block of a product on one thread, as a GemmPlan says.
//
// The operands may have any dtypes and strides, while the kernels take only a few forms, and are fast only on data that
// is in the caches. So the block is computed piece by piece, through a small *workspace* of the thread's own.
//
// - A *word* is what a kernel multiplies: one element in the accumulator's dtype, or two bf16 for the *bf16 kernel*.
// - *Packing* copies a piece of an operand into the workspace as words. *Staging* is a plain copy before that, for an
//   operand whose dtype or strides no kernel takes.
// - A *pass* covers block_depth values of k, and adds their products to the *totals*. Those lie in the result if it has
//   the accumulator's dtype and contiguous rows, and otherwise in the workspace.
// - A *strip* is the few rows of A that the kernel multiplies in one call.
// - To *finish* rows is to add the bias to their totals and convert them into the result.
//
// With tiles, a pass packs its piece of B once, and then goes down the block: it packs a few strips of A, multiplies
// each with the packed B, and in the last pass finishes their rows while they are still cached. Each call also tells
// the kernel which *cold* memory, not yet in the cache, comes next, so that the kernel can prefetch it meanwhile.
//
// The bf16 kernel flushes subnormals. So packing reports the least exponent that it met, and from the first strips
// whose values are too small, the rest of the pass goes to the fp32 kernel. The bits are the same either way.
#include "cpu/gemm_block.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "base/numbers.h"
#include "cpu/caches.h"
#include "cpu/copy.h"
#include "cpu/eigen_gemm.h"

namespace mantissa::cpu {
namespace {

using kernels::GemmKernel;
using kernels::kRunLength;
using kernels::OperandBlock;

template <class T>
void add_bias(const Matrix& totals, const Matrix& bias) {
  for (std::int64_t row = 0; row < totals.rows; ++row) {
    auto* __restrict sums = reinterpret_cast<T*>(totals.at(row, 0));
    const auto* __restrict values = reinterpret_cast<const T*>(bias.at(row, 0));
    if (bias.column_stride == 0) {
      for (std::int64_t column = 0; column < totals.columns; ++column) sums[column] += *values;
    } else {
      for (std::int64_t column = 0; column < totals.columns; ++column) sums[column] += values[column];
    }
  }
}

/// The range of k in one pass. It begins where a run of the fixed order does.
struct Depth {
  std::int64_t begin, count;
};

/// The rows of a matrix, as the kernels prefetch them. A matrix whose rows are not contiguous counts as empty.
class RowStream {
 public:
  explicit RowStream(const Matrix& matrix)
      : all_{matrix.data, matrix.column_stride == 1 ? matrix.rows : 0, matrix.columns * size_of(matrix.dtype),
             matrix.row_stride * size_of(matrix.dtype)} {}

  /// Adds `count` rows from `first` on to what is upcoming, as far as the matrix has them.
  void add_to(kernels::Upcoming& upcoming, std::int64_t first, std::int64_t count) const {
    if (first >= all_.rows) return;
    upcoming.parts[upcoming.count++] = {static_cast<const std::byte*>(all_.data) + first * all_.stride_bytes,
                                        std::min(count, all_.rows - first), all_.row_bytes, all_.stride_bytes};
  }

 private:
  kernels::ColdRows all_;
};

class BlockProduct {
 public:
  BlockProduct(const KernelSet& set, const GemmPlan& plan, const GemmTask& task, const GemmWorkspace& layout)
      : set_(set),
        plan_(plan),
        block_(task.block),
        next_b_(task.next_b),
        layout_(layout),
        workspace_(task.workspace),
        bias_(converted_bias()) {}

  [[nodiscard]] bool multiply() const {
    const std::int64_t k = block_.a.columns;
    if (k == 0) write_empty_sums();
    bool is_as_planned = true;
    for (std::int64_t begin = 0; begin < k; begin += plan_.block_depth) {
      const Depth depth = {begin, std::min(plan_.block_depth, k - begin)};
      switch (plan_.method) {
        case GemmMethod::tiles: is_as_planned &= add_by_tiles(depth); break;
        case GemmMethod::few_rows: add_few_rows(depth); break;
        case GemmMethod::eigen: add_by_eigen(depth); break;
      }
    }
    return is_as_planned;
  }

 private:
  /// One pass with tiles. Returns false if the bf16 kernel had to leave some rows to the fp32 kernel.
  [[nodiscard]] bool add_by_tiles(Depth depth) const {
    const std::int64_t done = plan_.bf16_kernel != nullptr ? add_tiles(*plan_.bf16_kernel, depth, 0) : 0;
    if (done == block_.out.rows) return true;
    // A pass of the bf16 kernel is two runs deep. As fp32 words, only one run at a time fits the workspace.
    const std::int64_t step = plan_.bf16_kernel != nullptr ? kRunLength : depth.count;
    for (std::int64_t offset = 0; offset < depth.count; offset += step) {
      add_tiles(*plan_.kernel, {depth.begin + offset, std::min(step, depth.count - offset)}, done);
    }
    return plan_.bf16_kernel == nullptr;
  }

  /// One pass of one kernel, from `row` down. Returns the row at which it stopped: the block's end, or the first of the
  /// packed rows whose values are too small for the bf16 kernel.
  std::int64_t add_tiles(const GemmKernel& kernel, Depth depth, std::int64_t row) const {
    std::byte* packed_b = workspace_ + layout_.packed_b;
    const int least_b = sources(kernel, plan_.b).pack_b(b_block(depth), packed_b);
    const Matrix a = block_.a.block(0, depth.begin, block_.a.rows, depth.count), next_b = following_b(depth);
    const RowStream cold_out(is_last(depth) && !plan_.accumulates_in_out ? block_.out : Matrix());
    const RowStream cold_a(plan_.fetches_a ? a : Matrix()), cold_b(next_b);
    // Each strip prefetches an equal share of the next piece of B.
    const std::int64_t b_rows_per_strip = plan_.fetches_b ? divide_up(next_b.rows * kernel.tile_rows, a.rows) : 0;

    // `words` holds the rows of A from `words_row` on, ready for the kernel. The rows before `finished` are done with.
    Matrix words = {workspace_ + layout_.packed_a, plan_.accumulator, 0, depth.count, layout_.a_stride, 1};
    if (plan_.reads_a_in_place) words = a;
    for (std::int64_t finished = row, words_row = 0, b_row = 0; row < a.rows; b_row += b_rows_per_strip) {
      if (row >= words_row + words.rows) {
        words_row = row;
        words.rows = next_rows(a.rows - row, plan_.packed_rows, kernel.tile_rows);
        const int least_a =
            sources(kernel, plan_.a).pack_a(a_block(row, words.rows, depth), words.data, words.row_stride);
        if (!suits_bf16_kernel(least_a, least_b)) {
          finish_if_last(totals(finished, row - finished), finished, depth);
          return row;
        }
      }
      const std::int64_t rows = next_rows(words_row + words.rows - row, kernel.tile_rows, kernel.tile_rows);
      kernels::Upcoming upcoming;  // NOLINT(*-member-init): only the counted parts are read.
      upcoming.count = 0;
      cold_out.add_to(upcoming, row, rows);
      cold_a.add_to(upcoming, row + plan_.packed_rows, rows);
      cold_b.add_to(upcoming, b_row, b_rows_per_strip);
      const Matrix unfinished = totals(finished, row + rows - finished);
      kernel.multiply(words.at(row - words_row, 0), words.row_stride, packed_b,
                      for_kernel(unfinished.block(row - finished, 0, rows, unfinished.columns), depth), upcoming);
      row += rows;
      if (row < a.rows && unfinished.rows + kernel.tile_rows <= plan_.finished_rows) continue;
      finish_if_last(unfinished, std::exchange(finished, row), depth);
    }
    return row;
  }

  /// The block of B that will be packed next, with its contiguous axis as the columns. It may be empty.
  [[nodiscard]] Matrix following_b(Depth depth) const {
    if (!plan_.fetches_b) return {};
    const Matrix& b = is_last(depth) ? next_b_ : block_.b;
    const std::int64_t begin = is_last(depth) ? 0 : depth.begin + depth.count;
    const Matrix part = b.block(begin, 0, std::min(plan_.block_depth, b.rows - begin), b.columns);
    return part.column_stride == 1 ? part : part.transposed();
  }

  void add_few_rows(Depth depth) const {
    const GemmKernel& kernel = *plan_.kernel;
    const std::int64_t rows = block_.out.rows, row_bytes = layout_.a_stride * kernel.word_bytes;
    std::byte* packed_a = workspace_ + layout_.packed_a;
    sources(kernel, plan_.a).pack_a(a_block(0, rows, depth), packed_a, layout_.a_stride);
    // The kernel also multiplies the rows up to a whole group, and leftover subnormals there could slow it down.
    std::memset(packed_a + rows * row_bytes, 0, to_size((plan_.packed_rows - rows) * row_bytes));
    const Matrix all = totals(0, rows);
    sources(kernel, plan_.b)
        .multiply_few_rows({packed_a, layout_.a_stride, b_block(depth), for_kernel(all, depth), plan_.fixed_order,
                            workspace_ + layout_.packed_b});
    finish_if_last(all, 0, depth);
  }

  /// One pass with Eigen, which needs row-major operands that are converted and rounded already. pack_a makes just
  /// that, so it serves for B too.
  void add_by_eigen(Depth depth) const {
    const GemmKernel& kernel = *plan_.kernel;
    const Matrix b = {
        workspace_ + layout_.packed_b, plan_.accumulator, depth.count, block_.out.columns, plan_.block_columns, 1};
    const OperandBlock columns = b_block(depth);
    sources(kernel, plan_.b)
        .pack_a({columns.data, columns.depth, columns.count, columns.depth_stride, columns.count_stride}, b.data,
                b.row_stride);
    for (std::int64_t row = 0; row < block_.out.rows; row += plan_.packed_rows) {
      const std::int64_t rows = std::min(plan_.packed_rows, block_.out.rows - row);
      const Matrix a = {workspace_ + layout_.packed_a, plan_.accumulator, rows, depth.count, layout_.a_stride, 1};
      sources(kernel, plan_.a).pack_a(a_block(row, rows, depth), a.data, a.row_stride);
      const Matrix part = totals(row, rows);
      if (depth.begin == 0) clear(part);
      add_eigen_product(a, b, part);
      finish_if_last(part, row, depth);
    }
  }

  /// For k = 0, where the result is the bias or zero.
  void write_empty_sums() const {
    for (std::int64_t row = 0; row < block_.out.rows; ++row) {
      clear(totals(row, 1));
      finish_if_last(totals(row, 1), row, {0, 0});
    }
  }

  static void clear(const Matrix& totals) {
    for (std::int64_t row = 0; row < totals.rows; ++row) {
      std::memset(totals.at(row, 0), 0, to_size(totals.columns * size_of(totals.dtype)));
    }
  }

  /// In the last pass, finishes these totals, which belong to the block's rows from `row` on.
  void finish_if_last(const Matrix& totals, std::int64_t row, Depth depth) const {
    if (!is_last(depth) || totals.rows == 0) return;
    if (bias_.data != nullptr) {
      const Matrix bias = bias_.block(row, 0, totals.rows, totals.columns);
      const ByAccumulator add = {add_bias<std::uint32_t>, add_bias<std::uint64_t>, add_bias<float>, add_bias<double>};
      add.of(plan_.accumulator)(totals, bias);
    }
    if (!plan_.accumulates_in_out) copy_matrix(set_, totals, block_.out.block(row, 0, totals.rows, totals.columns));
  }

  /// The bias in the accumulator's dtype. It varies along the columns, or along the rows of a transposed product.
  [[nodiscard]] Matrix converted_bias() const {
    const Matrix& bias = block_.bias;
    if (bias.data == nullptr) return bias;
    const bool by_row = bias.row_stride != 0;
    const Matrix values = by_row ? bias.block(0, 0, bias.rows, 1).transposed() : bias.block(0, 0, 1, bias.columns);
    const Matrix converted = {workspace_ + layout_.bias, plan_.accumulator, 1, values.columns, 0, 1};
    copy_matrix(set_, values, converted);
    return by_row ? converted.transposed() : converted;
  }

  /// Where the totals of `rows` rows of the block lie, from `row` on.
  [[nodiscard]] Matrix totals(std::int64_t row, std::int64_t rows) const {
    if (plan_.accumulates_in_out) return block_.out.block(row, 0, rows, block_.out.columns);
    const Matrix kept = {workspace_ + layout_.totals, plan_.accumulator, 0, 0, layout_.totals_stride, 1};
    // With a single pass, rows are finished at once, and the next rows can take their place.
    return kept.block(plan_.keeps_totals ? row : 0, 0, rows, block_.out.columns);
  }

  [[nodiscard]] bool is_last(Depth depth) const { return depth.begin + depth.count == block_.a.columns; }

  static kernels::Totals for_kernel(const Matrix& totals, Depth depth) {
    return {totals.data, totals.row_stride, totals.rows, totals.columns, depth.count, depth.begin == 0};
  }

  static const kernels::SourceKernels& sources(const GemmKernel& kernel, const OperandPlan& operand) {
    return kernel.sources[static_cast<std::size_t>(operand.source)];
  }

  [[nodiscard]] OperandBlock a_block(std::int64_t row, std::int64_t rows, Depth depth) const {
    return readable(block_.a.block(row, depth.begin, rows, depth.count), plan_.a, layout_.staged_a);
  }

  [[nodiscard]] OperandBlock b_block(Depth depth) const {
    const Matrix columns = block_.b.block(depth.begin, 0, depth.count, block_.b.columns).transposed();
    return readable(columns, plan_.b, layout_.staged_b);
  }

  /// A part of an operand as a kernel can read it: where it lies, or staged at the offset `staging` of the workspace.
  /// `part` has k along its columns. Unless the plan turns it, a staged copy keeps the original's order.
  [[nodiscard]] OperandBlock readable(Matrix part, const OperandPlan& operand, std::int64_t staging) const {
    if (operand.is_staged) {
      const bool turned = !operand.is_turned && std::abs(part.row_stride) < std::abs(part.column_stride);
      const Matrix from = turned ? part.transposed() : part;
      const Matrix to = {workspace_ + staging, operand.dtype, from.rows, from.columns, from.columns, 1};
      copy_matrix(set_, from, to);
      part = turned ? to.transposed() : to;
    }
    return {part.data, part.rows, part.columns, part.row_stride, part.column_stride};
  }

  const KernelSet& set_;
  const GemmPlan& plan_;
  const Product& block_;
  const Matrix& next_b_;
  const GemmWorkspace& layout_;
  std::byte* workspace_;
  Matrix bias_;
};

}  // namespace

GemmWorkspace::GemmWorkspace(const GemmPlan& plan) {
  const auto take = [&](std::int64_t bytes) { return std::exchange(size, size + round_up(bytes, 64)); };
  const std::int64_t word = plan.kernel->word_bytes;
  const bool is_few_rows = plan.method == GemmMethod::few_rows;
  const std::int64_t words = plan.bf16_kernel != nullptr ? std::min(plan.block_depth, kRunLength)
                             : plan.is_in_steps          ? round_up(plan.block_depth, kernels::kStepGranule)
                                                         : plan.block_depth;
  // Packing writes whole vectors of up to 16 words. Both strides are padded, so that rows do not share cache sets.
  a_stride = plan.bf16_kernel == nullptr ? round_up(words, 16) + kRowPadding : kernels::kPanelStride;
  if (plan.is_in_steps) a_stride *= kernels::kStepBytesOfA / word;
  totals_stride = plan.block_columns + kRowPadding;

  packed_b = take(is_few_rows ? plan.packed_rows * round_up(plan.block_columns, kernels::kParkedColumns) * word
                              : words * plan.block_columns * (plan.is_in_steps ? kernels::kStepBytesOfB : word));
  packed_a = take(plan.reads_a_in_place ? 0 : plan.packed_rows * a_stride * word);
  staged_a = take(plan.a.is_staged ? plan.packed_rows * plan.block_depth * size_of(plan.a.dtype) : 0);
  staged_b = take(plan.b.is_staged ? plan.block_columns * plan.block_depth * size_of(plan.b.dtype) : 0);
  const std::int64_t kept_rows = plan.keeps_totals ? plan.block_rows : std::max(plan.packed_rows, plan.finished_rows);
  totals = take(plan.accumulates_in_out ? 0 : kept_rows * totals_stride * word);
  bias = take(std::max(plan.block_columns, plan.has_bias_by_row ? plan.block_rows : 0) * word);
}

bool multiply_block(const KernelSet& set, const GemmPlan& plan, const GemmTask& task, const GemmWorkspace& layout) {
  return BlockProduct(set, plan, task, layout).multiply();
}

}  // namespace mantissa::cpu
