// Decides how the CPU computes out = A times B + bias, where A has m rows, B has n columns, and the *depth* is k.
//
// A core multiplies much faster than memory can feed it. So a plan must keep data in the caches while it is reused,
// copy data only where the copy is repaid, and give each thread an equal share. It follows from shapes, strides, cache
// sizes and the kernel set's table in kernels/cpu/tuning.h, and never from timing. gemm_block.cpp carries it out.
//
// - A *kernel set* is all the kernels, compiled for one instruction set such as AVX2.
// - A *word* is what a kernel multiplies: one element in the accumulator's dtype, or, for the *bf16 kernel* that some
//   CPUs have, two bf16 of consecutive k. That kernel is twice as fast, but flushes subnormals to zero.
// - Values are *tiny* if they, or the sums of their products, may be subnormal. From the first strips in which the bf16
//   kernel would meet any, the fp32 kernel does the rest of that pass.
// - *Packing* copies part of an operand into a thread's *workspace*, as words and in the order in which a kernel reads
//   them. An operand whose dtype or strides no kernel takes is *staged* before that: copied into a form that one takes.
// - B is stored *[K, N]* if its rows are contiguous, and *[N, K]* if its columns are, as a linear layer's weights are.
// - A *run* is kRunLength consecutive values of k, and the *totals* are the sums of the runs so far. In the *fixed
//   order*, each run is summed by itself and then added to the totals. In a *free order*, any way of summing will do.
// - A *step kernel* has the arithmetic of numerics version 2 instead. It offers the first two methods below, packs
//   both operands in either, and goes on from the totals where a pass has left them.
// - A *tile* is a piece of the result whose sums fit the registers, and a *strip* is the rows of A for one tile.
// - A *block* is a piece of the result, and a *task* is one thread's computing it, in *passes* of a few runs each.
// - To *finish* rows is to add the bias to their totals and convert them into the result, after the last pass.
//
// There are three methods:
//
// - `tiles` is the general one. Each pass packs a piece of B that stays in the L2 cache, and multiplies it with one
//   strip after another, each of which stays in the L1 cache.
// - `few_rows` serves an A with so few rows that packing B would not be repaid. It reads B once, where it lies, for a
//   *group* of rows whose sums fit the registers. A kernel *streams B* if it is tuned to read a large B from memory in
//   long ascending sequences. Only such a kernel takes several groups at once, or sums floats in a free order.
//   A B that is narrower than a tile is staged, so that the vectors can go along k.
// - `eigen` hands converted blocks to the Eigen library, for the kernel set that has no tuned instructions.
//
// plan_gemm, at the end, chooses the method, then how the operands are read, then the threads, and then the blocks.
#include "cpu/gemm_plan.h"

#include <algorithm>
#include <bit>
#include <limits>

#include "base/numbers.h"
#include "base/parallel.h"
#include "cpu/caches.h"

namespace mantissa::cpu {
namespace {

using kernels::GemmPlanTuning;
using kernels::kRunLength;
using kernels::Source;

// These keep the workspace at a few MiB, whatever the size of the product. They bound the totals that a thread keeps
// outside the result, and an A that is packed whole.
constexpr std::int64_t kMostTotalsBytes = 2 << 20, kMostWholeBytes = 2 << 20;

/// The part of the L2 cache that a plan fills on purpose. The other half is for the data that passes through.
std::int64_t l2_budget() { return l2_cache_bytes() / 2; }

/// The dtype in which a kernel reads an operand. The problem asks that both operands be converted to `common`, and, if
/// that is fp32, rounded to the precision `rounding`. So floats are read as `common`, and integers as the accumulator.
/// The exception is a 16-bit float in an fp32 product: the kernel widens it, unless it would also have to be rounded.
DType readable_dtype(DType own, const MatmulProblem& problem) {
  if (!is_float(problem.common)) return problem.accumulator;
  const bool widens_exactly = own == DType::bf16 || (own == DType::fp16 && problem.rounding != Precision::bf16);
  return problem.common == DType::fp32 && widens_exactly ? own : problem.common;
}

bool has_bf16_kernel(const KernelSet& set, const MatmulProblem& problem, const Product& product) {
  const auto is_bf16 = [&](const Matrix& operand) {
    const Source source = plan_operand(operand, problem).source;
    return source == Source::bf16 || source == Source::fp32_as_bf16;
  };
  return set.gemm_bf16.multiply != nullptr && !problem.steps && is_bf16(product.a) && is_bf16(product.b);
}

/// Whether B takes half of the last cache or more, and so will have to come from memory.
bool is_in_memory(const Matrix& b) { return exceeds_caches(2 * b.rows * b.columns * size_of(b.dtype)); }

/// The most rows of A for which the method is few_rows.
std::int64_t most_few_rows(const KernelSet& set, const MatmulProblem& problem, const Product& product) {
  const kernels::GemmKernel& kernel = gemm_kernel(set, problem);
  const GemmPlanTuning& tuning = set.tuning.gemm_plan;
  const Matrix& b = product.b;
  const bool is_k_by_n = b.column_stride == 1;
  // Against an [N, K] matrix, several groups are possible only by spreading each sum over the lanes of a vector, which
  // is a free order. Adding up those lanes takes some depth to repay in fp32, which has twice as many as fp64.
  const bool is_deep = problem.accumulator != DType::fp32 || b.rows >= tuning.least_fp32_depth_for_further_rows;
  // Several groups are worth it only against a large B, since a B that fits the L2 cache is quickly packed. A staged B
  // gets one group, because its copy may have either layout.
  const bool takes_groups = kernel.streams_b && b.rows * b.columns * kernel.word_bytes >= l2_budget() &&
                            !plan_operand(b, problem).is_staged && (is_k_by_n || (!problem.fixed_order && is_deep));
  if (has_bf16_kernel(set, problem, product)) {
    // The bf16 kernel has only tiles. At twice the speed they repay packing B beyond half a group of rows, or beyond a
    // whole group where reading B is what takes the time. For an [N, K] matrix that is so only if it is stored as bf16:
    // few_rows would have to round each element of an fp32 one, which adds to the arithmetic.
    const bool is_bound_by_reading = takes_groups && (is_k_by_n ? is_in_memory(b) : b.dtype == DType::bf16);
    return is_bound_by_reading ? kernel.group_rows : kernel.group_rows / 2;
  }
  if (!takes_groups) return kernel.group_rows;
  return is_k_by_n ? kernels::kMostFewRows : kernel.group_rows + tuning.further_rows_against_n_by_k;
}

/// Decides which operands the tiles prefetch, and whether A is packed in each pass, packed once as a whole, or read
/// where it lies.
void plan_reading(GemmPlan& plan, const GemmPlanTuning& tuning, const Product& product, std::int64_t batch) {
  const kernels::GemmKernel& kernel = *plan.kernel;
  const std::int64_t m = product.out.rows, n = product.out.columns, k = product.a.columns;
  plan.fetches_a = true;
  if (plan.method == GemmMethod::few_rows && m <= kernel.group_rows && n < kernel.tile_columns && k >= kRunLength) {
    // Both operands are too narrow for vectors across k, as in X'X for a tall X.
    if (product.a.column_stride != 1) plan.a.is_staged = plan.a.is_turned = true;
    if (product.b.row_stride != 1) plan.b.is_staged = plan.b.is_turned = true;
  }
  if (plan.method != GemmMethod::tiles || k == 0) return;
  // Whether an operand with `count` rows or columns is, over the whole batch, too large to stay in the L2 cache.
  const auto is_cold = [&](std::int64_t count) {
    return static_cast<double>(batch) * static_cast<double>(count) * static_cast<double>(k * kernel.word_bytes) >
           static_cast<double>(l2_budget());
  };
  plan.fetches_a = is_cold(m);
  // Prefetching B has a price: the next piece shares the cache with the current one, so blocks are half as wide and A
  // is read twice as often. With many rows that outweighs the wait for B, the more so if A is large.
  const bool is_a_small = whole_a_stride(k) <= kMostWholeBytes / kernel.word_bytes / m;
  plan.fetches_b = is_cold(n) && n > tuning.most_columns_without_prefetching &&
                   m <= (is_a_small ? tuning.most_rows_to_prefetch_b_for_small_a : tuning.most_rows_to_prefetch_b);
  if (plan.is_in_steps) return;
  if (plan.bf16_kernel != nullptr) {
    // For the bf16 kernel, A is packed in each pass, because packing is what finds the tiny values. Narrower blocks
    // then also pack A twice as often, so B is prefetched only if it must come from memory.
    plan.fetches_b &= is_in_memory(product.b);
    return;
  }

  // Rows that are words already need no packing, unless they are *aliased*: spaced so that they fall on the same cache
  // sets, and evict each other. Even aliasing matters only if a strip serves many tiles.
  const bool is_words = plan.a.source == Source::plain && !plan.a.is_staged && product.a.column_stride == 1;
  plan.reads_a_in_place = is_words && (product.a.row_stride * kernel.word_bytes % kAliasingBytes != 0 ||
                                       n <= tuning.most_columns_for_aliased_rows);
  // Against a wide B, each column of blocks would pack A again. So a small A is packed once, and the tasks then read
  // that copy in place.
  if (!plan.reads_a_in_place && !plan.a.is_staged && batch == 1 && n > tuning.most_columns_without_whole_a &&
      is_a_small) {
    plan.whole_a = &kernel.sources[static_cast<std::size_t>(plan.a.source)];
    plan.reads_a_in_place = true;
  }
}

/// The most rows and columns in a block that the cache and the workspace allow.
struct BlockLimits {
  std::int64_t rows, columns;
};

/// For few_rows: sets the depth of a pass and the rows that are packed, and returns the limits of a block.
BlockLimits limit_few_rows(GemmPlan& plan, const GemmPlanTuning& tuning, std::int64_t m) {
  const kernels::GemmKernel& kernel = *plan.kernel;
  // B is best read in long stretches, but the copy of a staged B must fit the workspace.
  plan.block_depth = plan.b.is_staged ? kRunLength : tuning.few_rows_runs * kRunLength;
  // The kernels compute whole groups, so A is padded with rows of zeros. Less than one full group is padded only to 1,
  // 2, 4 or 8 rows, since there is a kernel for each of those sizes.
  plan.packed_rows =
      m < kernel.group_rows ? static_cast<std::int64_t>(std::bit_ceil(to_size(m))) : round_up(m, kernel.group_rows);
  if (plan.b.is_staged) return {m, tuning.few_rows_least_columns};
  if (!kernel.streams_b) return {m, tuning.few_rows_unstreamed_columns};
  // Within a run, the kernel may *park* its sums: it keeps one for each row and column in the workspace, while its
  // registers serve other columns. Those sums should stay in the L2 cache.
  const std::int64_t fitting = l2_budget() / (plan.packed_rows * kernel.word_bytes);
  return {m, std::clamp(fitting / kernels::kParkedColumns * kernels::kParkedColumns, tuning.few_rows_least_columns,
                        tuning.few_rows_most_columns)};
}

/// For tiles and Eigen: sets the depth of a pass and how rows are packed and finished, and returns the limits of a
/// block.
BlockLimits limit_tiles(GemmPlan& plan, const GemmPlanTuning& tuning, const Product& product) {
  const kernels::GemmKernel& kernel = *plan.kernel;
  const std::int64_t m = product.out.rows, n = product.out.columns, k = product.a.columns;
  // The packed piece of B, kRunLength words deep, stays in the L2 cache while all the block's strips pass by. If the
  // next piece is prefetched meanwhile, the two share the room.
  const std::int64_t word_bytes = plan.is_in_steps ? kernels::kStepBytesOfB : kernel.word_bytes;
  const std::int64_t fitting =
      std::clamp(l2_budget() / (kRunLength * word_bytes), tuning.least_block_columns, tuning.most_block_columns);
  const std::int64_t columns = fitting / (plan.fetches_b ? 2 : 1) / kernel.tile_columns * kernel.tile_columns;
  plan.block_depth = kRunLength * (plan.bf16_kernel != nullptr ? 2 : 1);  // A bf16 word holds two values of k.
  // Contiguous rows are packed, or written to the result, a strip at a time. Other rows go several strips at a time.
  const auto rows_at_once = [&](const Matrix& matrix) {
    return (matrix.column_stride == 1 ? 1 : tuning.strips_per_transposition) * kernel.tile_rows;
  };
  plan.packed_rows = plan.method == GemmMethod::eigen ? tuning.eigen_rows : rows_at_once(product.a);
  plan.finished_rows = rows_at_once(product.out);
  if (plan.method == GemmMethod::tiles && plan.bf16_kernel == nullptr && !plan.is_in_steps) {
    // If B is narrower than the cache allows, a pass takes several runs, so that A is read in longer stretches.
    const std::int64_t most_runs =
        plan.reads_a_in_place ? tuning.most_runs_for_a_in_place : tuning.most_runs_for_packed_a;
    plan.block_depth *= std::clamp<std::int64_t>(columns / round_up(n, kernel.tile_columns), 1, most_runs);
  }
  // With several passes, all totals of the block must be kept. A pass of the bf16 kernel may turn into two, because the
  // fp32 kernel takes over one run at a time if there are tiny values.
  plan.keeps_totals = k > (plan.bf16_kernel != nullptr ? kRunLength : plan.block_depth);
  const bool needs_room = plan.keeps_totals && !plan.accumulates_in_out;
  // Totals in the workspace limit the block's rows. Two more tiles of columns allow for rounding up and padding.
  return {needs_room ? kMostTotalsBytes / (std::min(columns, n + 2 * kernel.tile_columns) * kernel.word_bytes) : m,
          columns};
}

/// The number of equal parts into which the threads cut k, or 1 if they share out blocks as usual.
///
/// Threads that share out the columns of a narrow [K, N] matrix would each read short pieces of its rows, and the
/// hardware would prefetch the other threads' pieces too. So for few_rows each thread takes whole rows of B instead,
/// and a second product, with a row of ones, adds up the parts' results. That keeps the fixed order only if each part
/// is exactly one run, and the parts are so few that the second product is a single run as well. The second product
/// also adds the bias, and takes only one that varies by column. So a bias that varies by row rules out the cut.
std::int64_t choose_depth_parts(const GemmPlan& plan, const GemmPlanTuning& tuning, const Product& product,
                                std::int64_t batch) {
  const std::int64_t m = product.out.rows, n = product.out.columns, k = product.a.columns;
  const bool is_narrow =
      product.b.column_stride == 1 && n * size_of(product.b.dtype) < tuning.narrow_bytes_per_thread * plan.threads;
  if (plan.method != GemmMethod::few_rows || !plan.kernel->streams_b || batch > 1 || !is_narrow ||
      m > tuning.most_rows_for_depth_parts || plan.has_bias_by_row) {
    return 1;
  }
  const std::int64_t parts = plan.fixed_order ? k / kRunLength : plan.threads;
  const bool is_even = plan.fixed_order ? k % kRunLength == 0 && parts <= kRunLength
                                        : k % parts == 0 && k / parts >= tuning.least_part_depth;
  return plan.threads > 1 && is_even && parts * m * n * plan.kernel->word_bytes <= kMostTotalsBytes ? parts : 1;
}

/// Picks the grid of blocks, `down` by `across`, with which the threads finish soonest. Small blocks balance the
/// threads better, but each further row of blocks packs B again, and each further column of blocks packs A again. So
/// this tries only grids that are a little finer than the limits demand.
void choose_blocks(GemmPlan& plan, const GemmPlanTuning& tuning, const Matrix& out, std::int64_t batch,
                   BlockLimits limits) {
  if (plan.threads == 1 && out.rows <= limits.rows && out.columns <= limits.columns) {
    plan.block_rows = out.rows;
    plan.block_columns = round_up(out.columns, plan.kernel->tile_columns);
    return;
  }
  const std::int64_t least_down = divide_up(out.rows, limits.rows),
                     least_across = divide_up(out.columns, limits.columns);
  double best = std::numeric_limits<double>::infinity();
  for (std::int64_t across = least_across; across < least_across + plan.threads; ++across) {
    const std::int64_t columns = round_up(divide_up(out.columns, across), plan.kernel->tile_columns);
    const std::int64_t per_row = batch * divide_up(out.columns, columns);
    // In one *turn*, each thread computes a block. With `least_down` rows of blocks, some threads may idle in the last
    // turn. `filling` adds as many rows of blocks as those threads can take.
    const std::int64_t filling = round_up(least_down * per_row, plan.threads) / per_row;
    for (const std::int64_t down : {least_down, filling, least_down + 1}) {
      const std::int64_t rows =
          plan.method == GemmMethod::few_rows ? out.rows : round_up(divide_up(out.rows, down), plan.kernel->tile_rows);
      // For each value of k, a block takes rows * columns multiply-adds and the packing of rows + columns elements. The
      // product below also has a term packing_cost squared, which acts as a small fixed cost for each block.
      const auto turns = static_cast<double>(divide_up(per_row * divide_up(out.rows, rows), plan.threads));
      const double cost = turns * (static_cast<double>(rows) + tuning.packing_cost) *
                          (static_cast<double>(columns) + tuning.packing_cost);
      if (cost >= best) continue;
      best = cost;
      plan.block_rows = rows;
      plan.block_columns = columns;
    }
  }
}

}  // namespace

OperandPlan plan_operand(const Matrix& operand, const MatmulProblem& problem) {
  const DType dtype = readable_dtype(operand.dtype, problem);
  const Source source = dtype == DType::bf16                  ? Source::bf16
                        : dtype == DType::fp16                ? Source::fp16
                        : problem.rounding == Precision::bf16 ? Source::fp32_as_bf16
                        : problem.rounding == Precision::tf32 ? Source::fp32_as_tf32
                                                              : Source::plain;
  return {source, dtype, dtype != operand.dtype || (operand.row_stride != 1 && operand.column_stride != 1)};
}

bool is_emulated(const KernelSet& set, const MatmulProblem& problem) {
  const bool is_bf16 = problem.common == DType::bf16 || problem.rounding == Precision::bf16;
  return is_bf16 ? set.gemm_bf16.multiply == nullptr
                 : problem.common == DType::fp16 || problem.rounding == Precision::tf32;
}

const kernels::GemmKernel& gemm_kernel(const KernelSet& set, const MatmulProblem& problem) {
  if (problem.steps) return set.gemm_steps[static_cast<std::size_t>(*problem.steps)];
  return *ByAccumulator{&set.gemm_int32, &set.gemm_int64, &set.gemm_fp32, &set.gemm_fp64}.of(problem.accumulator);
}

bool uses_eigen(const KernelSet& set, const MatmulProblem& problem) {
  return !problem.fixed_order && is_float(problem.accumulator) && set.tuning.gemm_plan.prefers_eigen;
}

bool is_better_transposed(const KernelSet& set, const MatmulProblem& problem, const Product& product) {
  const kernels::GemmKernel& kernel = gemm_kernel(set, problem);
  const GemmPlanTuning& tuning = set.tuning.gemm_plan;
  const std::int64_t m = product.out.rows, n = product.out.columns;
  // A product with few columns becomes one with few rows.
  if (n < m && n <= kernel.group_rows) return true;
  // In the transposed product, a large [N, K] matrix is an A with contiguous rows, which the tiles can read in place.
  // That gains nothing where few_rows would not pack it anyway, or where the bf16 kernel packs both operands.
  return kernel.streams_b && product.b.row_stride == 1 && m <= tuning.most_rows_to_transpose &&
         n >= tuning.least_columns_per_row_to_transpose * m && product.a.columns >= kRunLength &&
         m > most_few_rows(set, problem, product) && !has_bf16_kernel(set, problem, product);
}

GemmPlan plan_gemm(const KernelSet& set, const MatmulProblem& problem, const Product& product, std::int64_t batch) {
  const std::int64_t m = product.out.rows, n = product.out.columns, k = product.a.columns;
  const GemmPlanTuning& tuning = set.tuning.gemm_plan;
  GemmPlan plan = {};
  plan.kernel = &gemm_kernel(set, problem);
  plan.a = plan_operand(product.a, problem);
  plan.b = plan_operand(product.b, problem);
  plan.accumulator = problem.accumulator;
  plan.is_in_steps = problem.steps.has_value();
  plan.has_bias_by_row = product.bias.row_stride != 0;
  // Of the kernels for floats, only one that streams B has a free order.
  plan.fixed_order = problem.fixed_order || !plan.kernel->streams_b;
  plan.accumulates_in_out = product.out.dtype == problem.accumulator && (product.out.column_stride == 1 || n == 1);

  if (uses_eigen(set, problem)) {
    plan.method = GemmMethod::eigen;
  } else if (m <= most_few_rows(set, problem, product)) {
    plan.method = GemmMethod::few_rows;
  } else {
    plan.method = GemmMethod::tiles;
    if (has_bf16_kernel(set, problem, product)) plan.bf16_kernel = &set.gemm_bf16;
  }

  plan_reading(plan, tuning, product, batch);

  // The threads follow from a rough time on one core, in which reading B and writing the result count as arithmetic.
  const double multiply_adds = static_cast<double>(batch) * static_cast<double>(m + tuning.rows_for_reading_b) *
                               static_cast<double>(n) * (static_cast<double>(k) + tuning.depth_for_writing);
  plan.threads =
      threads_for(multiply_adds * (plan.is_in_steps ? set.tuning.steps.cost : 1) / tuning.multiply_adds_per_nanosecond);
  plan.depth_parts = choose_depth_parts(plan, tuning, product, batch);

  plan.keeps_totals = true;  // few_rows always does. For the other methods, limit_tiles decides.
  const BlockLimits limits =
      plan.method == GemmMethod::few_rows ? limit_few_rows(plan, tuning, m) : limit_tiles(plan, tuning, product);
  choose_blocks(plan, tuning, product.out, batch, limits);
  plan.block_depth = std::min(plan.block_depth, std::max<std::int64_t>(k, 1));
  if (plan.method != GemmMethod::few_rows) plan.packed_rows = std::min(plan.packed_rows, plan.block_rows);
  return plan;
}

}  // namespace mantissa::cpu
