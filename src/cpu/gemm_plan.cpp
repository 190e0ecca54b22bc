#include "cpu/gemm_plan.h"

#include <algorithm>
#include <bit>
#include <limits>

#include "base/numbers.h"
#include "base/parallel.h"
#include "cpu/caches.h"

namespace mantissa::cpu {
namespace {

using kernels::kRunLength;
using kernels::Source;

constexpr std::int64_t kMostTotalsBytes = 2 << 20, kMostWholeBytes = 2 << 20;

/// The dtype in which a kernel can read the operand: its own, if promoting and rounding change no value of that.
DType readable_dtype(DType own, const MatmulProblem& problem) {
  if (!is_float(problem.common)) return problem.accumulator;
  const bool widens_exactly = own == DType::bf16 || (own == DType::fp16 && problem.rounding != Precision::bf16);
  return problem.common == DType::fp32 && widens_exactly ? own : problem.common;
}

OperandPlan plan_operand(const Matrix& operand, const MatmulProblem& problem) {
  const DType dtype = readable_dtype(operand.dtype, problem);
  const Source source = dtype == DType::bf16                  ? Source::bf16
                        : dtype == DType::fp16                ? Source::fp16
                        : problem.rounding == Precision::bf16 ? Source::fp32_as_bf16
                        : problem.rounding == Precision::tf32 ? Source::fp32_as_tf32
                                                              : Source::plain;
  return {source, dtype, dtype != operand.dtype || (operand.row_stride != 1 && operand.column_stride != 1)};
}

bool has_bf16_kernel(const KernelSet& set, const MatmulProblem& problem, const Product& product) {
  const auto is_bf16 = [&](const Matrix& operand) {
    const Source source = plan_operand(operand, problem).source;
    return source == Source::bf16 || source == Source::fp32_as_bf16;
  };
  return set.gemm_bf16.multiply != nullptr && is_bf16(product.a) && is_bf16(product.b);
}

/// Whether it is too large to be in the last cache when its turn comes.
bool is_in_memory(const Matrix& b) { return exceeds_caches(2 * b.rows * b.columns * size_of(b.dtype)); }

/// The most rows for which B is not packed.
std::int64_t most_few_rows(const KernelSet& set, const MatmulProblem& problem, const Product& product) {
  const kernels::GemmKernel& kernel = gemm_kernel(set, problem.accumulator);
  const Matrix& b = product.b;
  const bool is_across = b.column_stride == 1;
  // A B that fits the L2 cache is quickly packed. The strides of a staged one do not tell how the kernel gets it.
  const bool streams = kernel.streams && b.rows * b.columns * kernel.word_bytes >= l2_cache_bytes() / 2 &&
                       !plan_operand(b, problem).is_staged &&
                       (is_across || (!problem.fixed_order && (kernel.few_rows < 8 || b.rows >= 512)));
  if (has_bf16_kernel(set, problem, product)) {
    // At twice the speed it soon repays its packing, unless memory is the limit.
    return streams && (is_across ? is_in_memory(b) : b.dtype == DType::bf16) ? kernel.few_rows : kernel.few_rows / 2;
  }
  if (!streams) return kernel.few_rows;
  return is_across ? kernels::kMostFewRows : kernel.few_rows + 8;
}

/// What the tiles prefetch, and whether A is packed for them.
void plan_reading(GemmPlan& plan, const Product& product, std::int64_t batch) {
  const kernels::GemmKernel& kernel = *plan.kernel;
  const std::int64_t m = product.out.rows, n = product.out.columns, k = product.a.columns;
  plan.fetches_a = true;
  if (plan.method != GemmMethod::tiles || k == 0) return;
  const auto is_cold = [&](std::int64_t count) {
    return static_cast<double>(batch) * static_cast<double>(count) * static_cast<double>(k * kernel.word_bytes) >
           static_cast<double>(l2_cache_bytes()) / 2;
  };
  plan.fetches_a = is_cold(m);
  // That halves the block, so that A passes by twice as often. With many rows, packing B hardly counts.
  const bool is_a_small = whole_a_stride(k) <= kMostWholeBytes / kernel.word_bytes / m;
  plan.fetches_b = is_cold(n) && n > 128 && m <= (is_a_small ? 1024 : 256);
  if (plan.bf16_kernel != nullptr) {
    plan.fetches_b &= is_in_memory(product.b);
    return;  // It needs the exponents of A, which packing finds.
  }

  // Rows that share their cache sets evict each other, which matters once they are used for many tiles.
  const bool is_words = plan.a.source == Source::plain && !plan.a.is_staged && product.a.column_stride == 1;
  plan.reads_a_in_place = is_words && (product.a.row_stride * kernel.word_bytes % 2048 != 0 || n <= 128);
  if (!plan.reads_a_in_place && !plan.a.is_staged && batch == 1 && n > 256 && is_a_small) {
    plan.whole_a = &kernel.sources[static_cast<std::size_t>(plan.a.source)];
    plan.reads_a_in_place = true;
  }
}

struct BlockLimits {
  std::int64_t rows, columns;
};

/// This and the next set the block's depth, and return the most rows and columns that the cache and the workspace
/// allow.
BlockLimits limit_few_rows(GemmPlan& plan, std::int64_t m) {
  const kernels::GemmKernel& kernel = *plan.kernel;
  // B is not packed, and is best read in long stretches.
  plan.block_depth = plan.b.is_staged ? kRunLength : 16 * kRunLength;
  plan.packed_rows =
      m < kernel.few_rows ? static_cast<std::int64_t>(std::bit_ceil(to_size(m))) : round_up(m, kernel.few_rows);
  if (plan.b.is_staged || !kernel.streams) return {m, plan.b.is_staged ? 512 : 4096};
  const std::int64_t fitting = l2_cache_bytes() / 2 / (plan.packed_rows * kernel.word_bytes);  // The parked sums.
  return {m, std::clamp<std::int64_t>(fitting / 64 * 64, 512, 16384)};
}

BlockLimits limit_tiles(GemmPlan& plan, const Product& product) {
  const kernels::GemmKernel& kernel = *plan.kernel;
  const std::int64_t m = product.out.rows, n = product.out.columns, k = product.a.columns;
  // The packed block of B takes half of the L2 cache, and stays there while all rows of A pass by. If the next block
  // is fetched meanwhile, they share that half.
  const std::int64_t fitting =
      std::clamp<std::int64_t>(l2_cache_bytes() / 2 / (kRunLength * kernel.word_bytes), 128, 1024);
  const std::int64_t columns = fitting / (plan.fetches_b ? 2 : 1) / kernel.tile_columns * kernel.tile_columns;
  plan.block_depth = kRunLength * (plan.bf16_kernel != nullptr ? 2 : 1);
  plan.packed_rows = plan.method == GemmMethod::eigen ? 256 : 8 * kernel.tile_rows;
  plan.finished_rows = (product.out.column_stride == 1 ? 1 : 8) * kernel.tile_rows;  // Transposing takes more.
  if (plan.method == GemmMethod::tiles && product.a.column_stride == 1) plan.packed_rows = kernel.tile_rows;
  if (plan.method == GemmMethod::tiles && plan.bf16_kernel == nullptr) {
    // A narrow block can be deeper, so that A is read in longer stretches. A packed strip must fit the L1 cache.
    plan.block_depth *=
        std::clamp<std::int64_t>(columns / round_up(n, kernel.tile_columns), 1, plan.reads_a_in_place ? 16 : 4);
  }
  plan.keeps_totals = k > (plan.bf16_kernel != nullptr ? kRunLength : plan.block_depth);
  const bool needs_room = plan.keeps_totals && !plan.accumulates_in_out;
  return {needs_room ? kMostTotalsBytes / (std::min(columns, n + 2 * kernel.tile_columns) * kernel.word_bytes) : m,
          columns};
}

/// Threads that share out the columns of a narrow B would each read short pieces, and the hardware would fetch the
/// others' too. In the fixed order each part must be a run, and their sum one as well.
std::int64_t choose_depth_parts(const GemmPlan& plan, const Product& product, std::int64_t batch) {
  const std::int64_t m = product.out.rows, n = product.out.columns, k = product.a.columns;
  const bool is_narrow =
      product.b.column_stride == 1 && n * size_of(product.b.dtype) < std::int64_t{12288} * plan.threads;
  if (plan.method != GemmMethod::few_rows || !plan.kernel->streams || batch > 1 || !is_narrow || m > 8 ||
      plan.has_bias_by_row) {
    return 1;
  }
  const std::int64_t parts = plan.fixed_order ? k / kRunLength : plan.threads;
  const bool is_even =
      plan.fixed_order ? k % kRunLength == 0 && parts <= kRunLength : k % parts == 0 && k / parts >= 128;
  return plan.threads > 1 && is_even && parts * m * n * plan.kernel->word_bytes <= kMostTotalsBytes ? parts : 1;
}

/// Picks the grid of blocks with which the threads finish soonest. Each further row of blocks packs B again, and each
/// further column packs A again.
void choose_blocks(GemmPlan& plan, const Matrix& out, std::int64_t batch, BlockLimits limits) {
  if (plan.threads == 1 && out.rows <= limits.rows && out.columns <= limits.columns) {
    plan.block_rows = out.rows;
    plan.block_columns = round_up(out.columns, plan.kernel->tile_columns);
    return;
  }
  constexpr double kPackingCost = 10;  // Packing an element takes about as long as this many multiply-adds.
  const std::int64_t least_down = divide_up(out.rows, limits.rows),
                     least_across = divide_up(out.columns, limits.columns);
  double best = std::numeric_limits<double>::infinity();
  for (std::int64_t across = least_across; across < least_across + plan.threads; ++across) {
    const std::int64_t columns = round_up(divide_up(out.columns, across), plan.kernel->tile_columns);
    const std::int64_t per_row = batch * divide_up(out.columns, columns);
    const std::int64_t filling = round_up(least_down * per_row, plan.threads) / per_row;
    for (const std::int64_t down : {least_down, filling, least_down + 1}) {
      const std::int64_t rows =
          plan.method == GemmMethod::few_rows ? out.rows : round_up(divide_up(out.rows, down), plan.kernel->tile_rows);
      const auto turns = static_cast<double>(divide_up(per_row * divide_up(out.rows, rows), plan.threads));
      const double cost =
          turns * (static_cast<double>(rows) + kPackingCost) * (static_cast<double>(columns) + kPackingCost);
      if (cost >= best) continue;
      best = cost;
      plan.block_rows = rows;
      plan.block_columns = columns;
    }
  }
}

}  // namespace

const kernels::GemmKernel& gemm_kernel(const KernelSet& set, DType accumulator) {
  switch (accumulator) {
    case DType::int32: return set.gemm_int32;
    case DType::int64: return set.gemm_int64;
    case DType::fp64: return set.gemm_fp64;
    default: return set.gemm_fp32;
  }
}

bool uses_eigen(const KernelSet& set, const MatmulProblem& problem) {
  return !problem.fixed_order && is_float(problem.accumulator) && prefers_eigen(set);
}

bool is_better_transposed(const KernelSet& set, const MatmulProblem& problem, const Product& product) {
  const kernels::GemmKernel& kernel = gemm_kernel(set, problem.accumulator);
  const std::int64_t m = product.out.rows, n = product.out.columns;
  // Few columns are few rows of the transposed product.
  if (n < m && n <= kernel.few_rows) return true;
  // Large weights stored [N, K] need no packing as the rows of A.
  return kernel.streams && product.b.row_stride == 1 && m <= 128 && n >= 8 * m && product.a.columns >= kRunLength &&
         m > most_few_rows(set, problem, product) && !has_bf16_kernel(set, problem, product);
}

GemmPlan plan_gemm(const KernelSet& set, const MatmulProblem& problem, const Product& product, std::int64_t batch) {
  const std::int64_t m = product.out.rows, n = product.out.columns, k = product.a.columns;
  GemmPlan plan = {};
  plan.kernel = &gemm_kernel(set, problem.accumulator);
  plan.a = plan_operand(product.a, problem);
  plan.b = plan_operand(product.b, problem);
  plan.accumulator = problem.accumulator;
  plan.has_bias_by_row = product.bias.row_stride != 0;
  plan.fixed_order = problem.fixed_order || !plan.kernel->streams;
  plan.accumulates_in_out = product.out.dtype == problem.accumulator && (product.out.column_stride == 1 || n == 1);

  if (uses_eigen(set, problem)) {
    plan.method = GemmMethod::eigen;
  } else if (m <= most_few_rows(set, problem, product)) {
    plan.method = GemmMethod::few_rows;
  } else {
    plan.method = GemmMethod::tiles;
    if (has_bf16_kernel(set, problem, product)) plan.bf16_kernel = &set.gemm_bf16;
  }

  plan_reading(plan, product, batch);

  // A fast core does about 80 multiply-adds in a nanosecond, or 45 with narrower vectors than AVX-512's. Reading B
  // costs as much as several rows.
  const double multiply_adds =
      static_cast<double>(batch) * static_cast<double>(m + 6) * static_cast<double>(n) * (static_cast<double>(k) + 8);
  plan.threads = threads_for(multiply_adds / (plan.kernel->tile_columns * plan.kernel->word_bytes > 64 ? 80 : 45));
  plan.depth_parts = choose_depth_parts(plan, product, batch);
  plan.keeps_totals = true;
  choose_blocks(plan, product.out, batch,
                plan.method == GemmMethod::few_rows ? limit_few_rows(plan, m) : limit_tiles(plan, product));
  plan.block_depth = std::min(plan.block_depth, std::max<std::int64_t>(k, 1));
  if (plan.method != GemmMethod::few_rows) plan.packed_rows = std::min(plan.packed_rows, plan.block_rows);
  return plan;
}

}  // namespace mantissa::cpu
