// Reductions. The order of common/order.h cuts each line into *blocks*. The kernels reduce each block to a *partial*,
// in any order and on any thread, and the partials of a line are then joined pairwise. A task takes one *span*, which
// is some consecutive blocks, of one group of lines.
#include <algorithm>
#include <atomic>
#include <span>

#include "base/numbers.h"
#include "base/parallel.h"
#include "common/reducers.h"
#include "common/rescue.h"
#include "core/layout.h"
#include "cpu/copy.h"
#include "cpu/lines.h"
#include "cpu/memory.h"

namespace mantissa::cpu {
namespace {

using kernels::kSumBlock;
using kernels::Partials;

/// One core's rough time, which decides the number of threads. Each line costs as much as some further elements.
constexpr double kNanosecondsPerReducedElement = 0.15, kElementsPerReducedLine = 32;
/// The elements in a task. Fewer are taken if they are staged, which means first copied, so that the copy stays cached.
constexpr std::int64_t kTaskElements = 32 * kSumBlock, kStagedTaskElements = 4 * kSumBlock;
/// Interleaved lines share their cache lines, so at least this many are staged together.
constexpr std::int64_t kLeastInterleavedLines = 32;

/// T is the type of the partials.
template <class T>
class Reduction {
 public:
  /// It reduces the elements times `scale`.
  Reduction(const KernelSet& set, const ReduceProblem& problem, T scale = 1)
      : set_(set),
        problem_(problem),
        scale_(scale),
        lines_(problem.input, problem.out, problem.out.shape.size()),
        blocks_(divide_up(lines_.length(), kSumBlock)),
        threads_(threads_for(kNanosecondsPerReducedElement * static_cast<double>(lines_.count()) *
                             (static_cast<double>(lines_.length()) + kElementsPerReducedLine))) {
    const DType dtype = problem.input.dtype;
    const auto kernels_for = [&](DType read) {
      const auto& tables = size_of(read) < 8 && !is_float(read) ? set.loops.reduce : set.lines.reduce;
      return tables[static_cast<int>(problem.reducer)].of[static_cast<int>(read)];
    };
    const bool is_readable =
        scale == 1 && kernels_for(dtype).along != nullptr &&
        problem.accumulator == (is_float(dtype) ? detail::info_of(dtype).accumulator : DType::int64);
    read_ = is_readable ? dtype : problem.accumulator;
    is_across_ = lines_.are_side_by_side() || lines_.are_short();
    is_staged_ = !is_readable || !(is_across_ ? lines_.are_side_by_side() : lines_.are_contiguous());
    kernel_ = is_across_ ? kernels_for(read_).across : kernels_for(read_).along;

    const std::int64_t elements = is_staged_ ? kStagedTaskElements : kTaskElements;
    const std::int64_t least_lines = is_across_ && !is_staged_  ? kSumBlock
                                     : lines_.are_interleaved() ? kLeastInterleavedLines
                                                                : 1;
    // Groups shrink to give each thread one only if the lines have too few blocks for the threads to share those out.
    lines_.set_group_size(std::clamp(elements / lines_.length(), least_lines, kSumBlock),
                          blocks_ < 2 * threads_ ? threads_ : 1);
    const std::int64_t span = std::max(elements / lines_.group_size(), lines_.elements_to_transpose());
    span_blocks_ = std::clamp<std::int64_t>(span / kSumBlock, 1, blocks_);
  }

  Execution run() const {
    const std::int64_t spans = divide_up(blocks_, span_blocks_), per_group = blocks_ * lines_.group_size();
    // A group of one span is finished at once, so its thread can use the same partials again.
    const std::int64_t partial_count = per_group * (spans == 1 ? threads_ : lines_.groups());
    const std::int64_t staged_columns = std::min(lines_.length(), span_blocks_ * kSumBlock);
    const HostBuffer memory("a reduction", partial_count * (wants_positions() ? 16 : 8));
    const Workspace staging("a reduction", threads_, is_staged_ ? lines_.group_size() * staged_columns * kBytes : 0);
    const auto partials_at = [&](std::int64_t place) -> Partials {
      auto* positions = reinterpret_cast<std::int64_t*>(memory.data()) + partial_count;
      return {reinterpret_cast<T*>(memory.data()) + place, wants_positions() ? positions + place : nullptr, 0};
    };

    parallel_for(lines_.groups() * spans, 1, threads_, [&](Share share) {
      for (std::int64_t task = share.begin; task < share.end; ++task) {
        const Lines::Group group = lines_.group(task / spans);
        const std::int64_t first = per_group * (spans == 1 ? share.worker : task / spans);
        const std::int64_t block = task % spans * span_blocks_;
        reduce_span(group.input, block * kSumBlock, partials_at(first + block * group.input.rows),
                    staging.of_worker(share.worker));
        if (spans == 1) finish(partials_at(first), group.out);
      }
    });
    if (spans > 1) {
      parallel_for(lines_.groups(), 1, threads_for(static_cast<double>(partial_count)), [&](Share share) {
        for (std::int64_t i = share.begin; i < share.end; ++i) finish(partials_at(per_group * i), lines_.group(i).out);
      });
    }
    return {set_.name, is_across_ ? "reduce_across" : "reduce_along"};
  }

  /// Whether the problem rescues, and `run` has found a mean that is not finite.
  [[nodiscard]] bool needs_rescue() const { return needs_rescue_; }

 private:
  static constexpr std::int64_t kBytes = sizeof(T);

  [[nodiscard]] bool wants_positions() const { return problem_.outcome == ReduceTo::position; }

  void reduce_span(const Matrix& input, std::int64_t begin, Partials partials, std::byte* staging) const {
    const std::int64_t length = std::min(span_blocks_ * kSumBlock, lines_.length() - begin);
    partials.first_position = begin;
    if (!is_staged_) {
      return kernel_({input.at(0, begin), input.rows, length, is_across_ ? input.column_stride : input.row_stride},
                     partials);
    }
    lines_.gather(set_, input, begin,
                  {staging, read_, input.rows, length, is_across_ ? 1 : length, is_across_ ? input.rows : 1});
    if constexpr (kernels::kHasFloats<T>) {
      if (scale_ != 1) {
        for (T& value : std::span(reinterpret_cast<T*>(staging), to_size(input.rows * length))) value *= scale_;
      }
    }
    kernel_({staging, input.rows, length, is_across_ ? input.rows : length}, partials);
  }

  /// Joins each line's partials and writes the results. Joining neighbours, then neighbouring pairs, and so on, gives
  /// the pairwise order, which splits the blocks at the largest power of two below their count.
  void finish(const Partials& partials, const Matrix& out) const {
    T* values = static_cast<T*>(partials.values);
    for (std::int64_t step = 1; step < blocks_; step *= 2) {
      for (std::int64_t block = 0; block + step < blocks_; block += 2 * step) {
        for (std::int64_t i = block * out.rows, later = i + step * out.rows; i < (block + 1) * out.rows; ++i, ++later) {
          if (!wants_positions()) {
            values[i] = static_cast<T>(kernels::combine(problem_.reducer, +values[i], +values[later]));
          } else if (kernels::ranks_before(problem_.reducer, values[later], values[i])) {
            values[i] = values[later];
            partials.positions[i] = partials.positions[later];
          }
        }
      }
    }
    if constexpr (kernels::kHasFloats<T>) {
      if (problem_.outcome == ReduceTo::mean) {
        for (std::int64_t i = 0; i < out.rows; ++i) values[i] = kernels::mean_of(values[i], lines_.length());
      }
      const auto is_lost = [](T mean) { return !kernels::is_finite(mean); };
      if (problem_.rescues && std::count_if(values, values + out.rows, is_lost) > 0) needs_rescue_ = true;
    }
    auto* results = static_cast<std::byte*>(wants_positions() ? partials.positions : partials.values);
    copy_matrix(set_,
                {results,
                 wants_positions() ? DType::int64
                 : kBytes == 1     ? read_
                                   : dtype_of<T>(),
                 out.rows, 1, 1, 1},
                out);
  }

  const KernelSet& set_;
  const ReduceProblem& problem_;
  T scale_;
  Lines lines_;
  std::int64_t blocks_;  ///< The blocks in a line.
  int threads_;
  DType read_;  ///< What the kernel reads.
  bool is_across_ = false, is_staged_ = false;
  kernels::ReduceFn* kernel_ = nullptr;
  std::int64_t span_blocks_ = 1;  ///< The blocks in a span.
  mutable std::atomic<bool> needs_rescue_ = false;
};

/// The result's dtype may have hidden which means were lost, so all are taken again, plain and scaled.
template <class T>
void rescue_means(const KernelSet& set, const ReduceProblem& problem) {
  const std::int64_t count = element_count(problem.out.shape);
  const HostBuffer memory("mean", 2 * count * size_of(problem.accumulator));
  T *const plain = reinterpret_cast<T*>(memory.data()), *const scaled = plain + count;
  const auto means_at = [&](const T* means) { return host_view(means, problem.out.shape, problem.accumulator); };
  const auto reduce_to = [&](const T* means, T scale) {
    const ReduceProblem again = {problem.input, means_at(means), problem.reducer, problem.outcome, problem.accumulator};
    Reduction<T>(set, again, scale).run();
  };
  reduce_to(plain, 1);
  reduce_to(scaled, kernels::kScaleOfMean<T>);
  for (std::int64_t i = 0; i < count; ++i) plain[i] = kernels::rescued_mean(plain[i], scaled[i]);
  copy(set, means_at(plain), problem.out);
}

template <class T>
Execution reduce_floats(const KernelSet& set, const ReduceProblem& problem) {
  const Reduction<T> reduction(set, problem);
  const Execution execution = reduction.run();
  if (reduction.needs_rescue()) rescue_means<T>(set, problem);
  return execution;
}

/// For a reduction that has one answer in any order: its axes in the order of memory.
View in_memory_order(View input, std::size_t first) {
  for (std::size_t end = input.shape.size(); end > first + 1; --end) {
    for (std::size_t axis = first; axis + 1 < end; ++axis) {
      if (std::abs(input.strides[axis]) >= std::abs(input.strides[axis + 1])) continue;
      std::swap(input.shape[axis], input.shape[axis + 1]);
      std::swap(input.strides[axis], input.strides[axis + 1]);
    }
  }
  return input;
}

/// For a reduction that has one answer in any order, and whose lines are long stretches with gaps between them.
/// Reducing each stretch first spares copying the stretches together.
std::optional<Execution> reduce_if_in_stretches(const KernelSet& set, const ReduceProblem& problem) {
  constexpr std::int64_t kLeastStretch = 256;
  const View& input = problem.input;
  if (trailing_layout(input, problem.out.shape.size()).rank() < 2) return std::nullopt;
  const std::size_t last = input.shape.size() - 1;
  if (input.strides[last] != 1 || input.shape[last] < kLeastStretch) return std::nullopt;
  const Shape shape = leading(input.shape, last);
  const HostBuffer memory("a reduction", byte_count(shape, problem.accumulator));
  const View each = host_view(memory.data(), shape, problem.accumulator);
  const Execution execution = reduce(set, {input, each, problem.reducer, problem.outcome, problem.accumulator});
  reduce(set, {each, problem.out, problem.reducer, problem.outcome, problem.accumulator});
  return execution;
}

}  // namespace

Execution reduce(const KernelSet& set, const ReduceProblem& given) {
  const bool picks = given.reducer == kernels::Reducer::max || given.reducer == kernels::Reducer::min;
  const bool is_order_free = given.outcome != ReduceTo::position && (picks || !is_float(given.accumulator));
  const View input = is_order_free ? in_memory_order(given.input, given.out.shape.size()) : given.input;
  const ReduceProblem problem = {input, given.out, given.reducer, given.outcome, given.accumulator, given.rescues};
  if (const auto execution = is_order_free ? reduce_if_in_stretches(set, problem) : std::nullopt) return *execution;
  if (problem.accumulator == DType::fp32) return reduce_floats<float>(set, problem);
  if (problem.accumulator == DType::fp64) return reduce_floats<double>(set, problem);
  if (picks && size_of(input.dtype) < 8) {
    return input.dtype == DType::int32  ? Reduction<std::int32_t>(set, problem).run()
           : input.dtype == DType::int8 ? Reduction<std::int8_t>(set, problem).run()
                                        : Reduction<std::uint8_t>(set, problem).run();
  }
  return Reduction<std::int64_t>(set, problem).run();
}

}  // namespace mantissa::cpu
