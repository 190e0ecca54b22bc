#include "cpu/gemm.h"

#include <algorithm>
#include <atomic>

#include "base/numbers.h"
#include "base/parallel.h"
#include "cpu/gemm_block.h"
#include "cpu/gemm_small.h"
#include "cpu/gemm_tiny.h"
#include "cpu/memory.h"

namespace mantissa::cpu {
namespace {

/// For an A that is packed whole: one core's rough time, and the rows that fill a cache line of a column-major A.
constexpr double kNanosecondsPerPackedElement = 0.2;
constexpr std::int64_t kPackedRowsGranule = 32;

Matrix last_two_axes(const View& view) {
  const std::size_t rows = view.shape.size() - 2;
  Matrix matrix = {
      view.data, view.dtype, view.shape[rows], view.shape[rows + 1], view.strides[rows], view.strides[rows + 1]};
  // The stride of an axis of size 1 is arbitrary, and the kernels go along whichever axis has a stride of 1. So such an
  // axis gets a stride of 1 only if the other axis does not have it.
  if (matrix.rows == 1) matrix.row_stride = matrix.column_stride == 1 ? 0 : 1;
  if (matrix.columns == 1) matrix.column_stride = matrix.row_stride == 1 ? 0 : 1;
  return matrix;
}

Product block_of(const Product& whole, std::int64_t row, std::int64_t column, const GemmPlan& plan) {
  const std::int64_t rows = std::min(plan.block_rows, whole.out.rows - row);
  const std::int64_t columns = std::min(plan.block_columns, whole.out.columns - column);
  const std::int64_t k = whole.a.columns;
  return {whole.a.block(row, 0, rows, k), whole.b.block(0, column, k, columns),
          whole.out.block(row, column, rows, columns), whole.bias.block(row, column, rows, columns)};
}

Matrix pack_whole(const GemmPlan& plan, const Matrix& a, std::optional<Workspace>& memory) {
  const std::int64_t stride = whole_a_stride(a.columns);
  std::byte* rows = memory.emplace("matmul", 1, a.rows * stride * size_of(plan.accumulator)).of_worker(0);
  const Matrix packed = {rows, plan.accumulator, a.rows, a.columns, stride, 1};
  const int threads =
      std::min(plan.threads, threads_for(kNanosecondsPerPackedElement * static_cast<double>(a.rows * a.columns)));
  parallel_for(a.rows, kPackedRowsGranule, threads, [&](Share share) {
    plan.whole_a->pack_a({a.at(share.begin, 0), share.end - share.begin, a.columns, a.row_stride, a.column_stride},
                         packed.at(share.begin, 0), stride);
  });
  return packed;
}

Execution describe(const KernelSet& set, const MatmulProblem& problem, const GemmPlan& plan, bool left_bf16_kernel) {
  if (problem.steps) return {set.name, plan.method == GemmMethod::few_rows ? "few_rows_in_steps" : "steps", true};
  const char* kernel = plan.method == GemmMethod::eigen      ? "gemm"
                       : plan.method == GemmMethod::few_rows ? "few_rows"
                       : plan.bf16_kernel == nullptr         ? "tiles"
                       : left_bf16_kernel                    ? "bf16_tiles+tiles"
                                                             : "bf16_tiles";
  return {set.name, kernel, is_emulated(set, problem)};
}

/// Shares the blocks of the whole batch out to the threads. `first` is the batch's first product.
Execution run_tasks(const KernelSet& set, const MatmulProblem& problem, const GemmPlan& plan, Product first,
                    const JointLayout<3>& batch) {
  std::optional<Workspace> packed_a;
  if (plan.whole_a != nullptr) first.a = pack_whole(plan, first.a, packed_a);
  const std::int64_t across = divide_up(first.out.columns, plan.block_columns);
  const std::int64_t blocks = across * divide_up(first.out.rows, plan.block_rows), tasks = batch.count() * blocks;
  const auto threads = static_cast<int>(std::min<std::int64_t>(plan.threads, tasks));
  const GemmWorkspace layout(plan);
  const Workspace workspace("matmul", threads, layout.size);

  std::atomic<bool> left_bf16_kernel = false;
  parallel_for(tasks, 1, threads, [&](Share share) {
    const auto block_at = [&](std::int64_t task) {
      const auto offsets = batch.offsets(task / blocks);
      const Product whole = {first.a.moved(offsets[0]), first.b.moved(offsets[1]), first.out.moved(offsets[2]),
                             first.bias};
      return block_of(whole, task % blocks / across * plan.block_rows, task % across * plan.block_columns, plan);
    };
    for (std::int64_t index = share.begin; index < share.end; ++index) {
      const GemmTask task = {block_at(index),
                             plan.fetches_b && index + 1 < share.end ? block_at(index + 1).b : Matrix(),
                             workspace.of_worker(share.worker)};
      if (!multiply_block(set, plan, task, layout)) left_bf16_kernel = true;
    }
  });
  return describe(set, problem, plan, left_bf16_kernel);
}

/// Lets the threads share out the depth. The parts of k become a batch of products, and a second product, with a row of
/// ones, adds their results in order and then the bias.
Execution multiply_in_parts(const KernelSet& set, const MatmulProblem& problem, const Product& whole,
                            std::int64_t parts) {
  const auto& [a, b, out, bias] = whole;
  const std::int64_t m = out.rows, n = out.columns, depth = a.columns / parts;
  const HostBuffer memory("matmul", parts * m * n * size_of(problem.accumulator));
  MatmulProblem step = problem;
  step.a = {a.data, {parts, m, depth}, {depth * a.column_stride, a.row_stride, a.column_stride}, a.dtype};
  step.b = {b.data, {parts, depth, n}, {depth * b.row_stride, b.row_stride, b.column_stride}, b.dtype};
  step.out = host_view(memory.data(), {parts, m, n}, problem.accumulator);
  step.bias.reset();
  const Execution execution = gemm(set, step);

  float one = 1;
  gemm(set, {.a = {reinterpret_cast<std::byte*>(&one), {m, 1, parts}, {0, 0, 0}, DType::fp32},
             .b = {memory.data(), {m, parts, n}, {n, m * n, 1}, problem.accumulator},
             .out = {out.data, {m, 1, n}, {out.row_stride, 0, out.column_stride}, out.dtype},
             .bias = problem.bias,
             .common = problem.accumulator,
             .rounding = Precision::fp32,
             .accumulator = problem.accumulator,
             .fixed_order = true});
  return execution;
}

/// One matrix against a batch of columns is one wider product, which reads that matrix once.
void fold_batch_into_columns(Product& first, JointLayout<3>& batch) {
  if (first.out.columns > 1 || first.bias.data != nullptr || batch.rank() == 0) return;
  if (batch.axis(batch.rank() - 1).strides[0] != 0) return;
  const auto [count, strides] = batch.take_innermost();
  first.b.columns = first.out.columns = count;
  first.b.column_stride = strides[1];
  first.out.column_stride = strides[2];
}

/// Many short rows against one column are a batch of tiny products, one for each row.
bool multiply_if_rows_are_tiny(const KernelSet& set, const MatmulProblem& problem, const Product& whole) {
  constexpr std::int64_t kMostDepth = 7;  // A longer row fills a vector, and few_rows is quicker.
  const auto& [a, b, out, bias] = whole;
  if (out.columns > 1 || a.columns > kMostDepth || a.column_stride != 1) return false;
  JointLayout<3> rows;
  rows.add_axis(out.rows, {a.row_stride, 0, out.row_stride});
  return multiply_if_tiny(set, problem, {a.block(0, 0, 1, a.columns), b, out.block(0, 0, 1, 1), bias}, rows);
}

}  // namespace

Execution gemm(const KernelSet& set, const MatmulProblem& problem) {
  Product first = {last_two_axes(problem.a), last_two_axes(problem.b), last_two_axes(problem.out), {}};
  if (problem.bias) {
    first.bias = {problem.bias->data,      problem.bias->dtype, first.out.rows, first.out.columns, 0,
                  problem.bias->strides[0]};
  }
  const std::int64_t k = first.a.columns;
  if (k == 0) {  // Empty operands may be null pointers, to which no offset may be added.
    first.a = {.rows = first.out.rows};
    first.b = {.columns = first.out.columns};
  }

  if (problem.out.shape.size() == 2 && !uses_eigen(set, problem) && multiply_if_small(set, problem, first)) {
    return {set.name, "tiles"};
  }

  JointLayout<3> batch;
  for (std::size_t axis = 0; axis + 2 < problem.out.shape.size(); ++axis) {
    const std::int64_t a = k == 0 ? 0 : problem.a.strides[axis], b = k == 0 ? 0 : problem.b.strides[axis];
    batch.add_axis(problem.out.shape[axis], {a, b, problem.out.strides[axis]});
  }
  if (k > 0) fold_batch_into_columns(first, batch);
  if (batch.rank() > 0 ? multiply_if_tiny(set, problem, first, batch) : multiply_if_rows_are_tiny(set, problem, first))
    return {set.name, "tiny", problem.common == DType::bf16 || problem.common == DType::fp16};
  if (is_better_transposed(set, problem, first)) {
    first = first.transposed();
    batch.swap_arrays(0, 1);
  }

  const GemmPlan plan = plan_gemm(set, problem, first, batch.count());
  if (plan.depth_parts > 1) return multiply_in_parts(set, problem, first, plan.depth_parts);
  return run_tasks(set, problem, plan, first, batch);
}

}  // namespace mantissa::cpu
