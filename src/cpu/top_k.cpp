#include "cpu/top_k.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/numbers.h"
#include "base/parallel.h"
#include "cpu/caches.h"
#include "cpu/memory.h"
#include "cpu/top_k_large.h"

namespace mantissa::cpu {
namespace {

using kernels::SelectRows;

constexpr std::int64_t kMostCandidateBytes = 4 << 20;  // Twice k keys, and as many positions.
constexpr std::int64_t kMostFoldedBytes = 1 << 20;     // Each of a row's entries may become a candidate.
constexpr std::int64_t kLongestPart = 1 << 30;         // The kernels count positions in 32 bits.

/// Long blocks make the bar cheap to find, and short ones are cheap to visit. 0 if too few could be skipped.
std::int64_t choose_block_length(std::int64_t length, std::int64_t k, DType dtype) {
  const double balanced = std::sqrt(16 * static_cast<double>(length) / static_cast<double>(k));
  const std::int64_t longest = std::min({static_cast<std::int64_t>(balanced), length / (3 * k), std::int64_t{512}});
  if (length < 512 || longest < std::max<std::int64_t>(16, 64 / size_of(dtype))) return 0;
  return static_cast<std::int64_t>(std::bit_floor(to_size(longest)));
}

/// The rows of a problem. Those along its last batch axis are evenly spaced, and go to a kernel together.
class Rows {
 public:
  Rows(const TopKProblem& problem, const TopKPlan& plan) : element_bytes_(size_of(problem.input.dtype)) {
    const std::size_t last = problem.input.shape.size() - 1;
    outer_ = joint_layout(last, problem.input, problem.values);
    const auto inner = outer_.take_innermost();
    first_ = {.data = problem.input.data,
              .length = problem.input.shape[last],
              .stride = problem.input.strides[last],
              .k = problem.values.shape[last],
              .largest = problem.largest,
              .block_length = plan.method == TopKMethod::block_maxima ? plan.block_length : 0,
              .values = problem.values.data,
              .indices = reinterpret_cast<std::int64_t*>(problem.indices.data),
              .result_stride = problem.values.strides[last],
              .count = inner.size,
              .row_stride = inner.strides[0],
              .result_row_stride = inner.strides[1]};
  }

  [[nodiscard]] std::int64_t count() const { return outer_.count() * first_.count; }

  /// As many of `most` rows from this one on as are evenly spaced.
  [[nodiscard]] SelectRows from(std::int64_t index, std::int64_t most = 1) const {
    const auto [input, result] = outer_.offsets(index / first_.count);
    const std::int64_t inner = index % first_.count, place = result + inner * first_.result_row_stride;
    SelectRows rows = first_;
    rows.data = static_cast<const std::byte*>(rows.data) + (input + inner * rows.row_stride) * element_bytes_;
    rows.values = static_cast<std::byte*>(rows.values) + place * element_bytes_;
    rows.indices += place;
    rows.count = std::min(most, rows.count - inner);
    return rows;
  }

 private:
  std::int64_t element_bytes_;
  JointLayout<2> outer_;
  SelectRows first_ = {};
};

void select_whole_rows(const kernels::SelectKernel& kernel, const Rows& rows, int threads) {
  const Workspace workspace("top_k", threads, kernel.scratch_bytes(rows.from(0)));
  parallel_for(rows.count(), 1, threads, [&](Share share) {
    for (std::int64_t i = share.begin; i < share.end;) {
      const SelectRows some = rows.from(i, share.end - i);
      kernel.select(some, workspace.of_worker(share.worker));
      i += some.count;
    }
  });
}

/// The parts' answers stand in the order of the parts, and within each, equal entries stand in the order of their
/// indices. So the top k of them, with ties to the lower position, is the top k of the row.
void select_in_parts(const kernels::SelectKernel& kernel, const SelectRows& row, std::int64_t element_bytes,
                     const TopKPlan& plan) {
  const std::int64_t count = plan.parts * row.k, part_length = row.length / plan.parts;
  const Buffer values("top_k", Device(), count * element_bytes), indices_buffer("top_k", Device(), count * 8);
  auto* indices = reinterpret_cast<std::int64_t*>(indices_buffer.data());
  const auto part = [&](std::int64_t index) {
    SelectRows piece = row;
    piece.data = static_cast<const std::byte*>(row.data) + index * part_length * row.stride * element_bytes;
    piece.length = index + 1 < plan.parts ? part_length : row.length - index * part_length;
    piece.values = values.data() + index * row.k * element_bytes;
    piece.indices = indices + index * row.k;
    piece.result_stride = 1;
    return piece;
  };
  SelectRows merge = row;
  merge.data = values.data();
  merge.length = count;
  merge.stride = 1;
  merge.block_length = 0;

  const Workspace workspace("top_k", plan.threads,
                            std::max(kernel.scratch_bytes(part(plan.parts - 1)), kernel.scratch_bytes(merge)));
  parallel_for(plan.parts, 1, plan.threads, [&](Share share) {
    for (std::int64_t i = share.begin; i < share.end; ++i) kernel.select(part(i), workspace.of_worker(share.worker));
  });
  kernel.select(merge, workspace.of_worker(0));
  for (std::int64_t i = 0; i < row.k; ++i) {
    std::int64_t& index = row.indices[i * row.result_stride];
    index = index / row.k * part_length + indices[index];
  }
}

}  // namespace

TopKPlan plan_top_k(std::int64_t rows, std::int64_t length, std::int64_t k, DType dtype) {
  // A core reads about 40 bytes in a nanosecond, and spends about 10 nanoseconds on each entry of the answer.
  const double row_time = static_cast<double>(length * size_of(dtype)) / 40 + 10 * static_cast<double>(k + 1);
  const int threads = threads_for(static_cast<double>(rows) * row_time);
  const auto row_threads = static_cast<int>(std::min<std::int64_t>(threads, rows));
  if (k > kMostCandidateBytes / (4 * std::max<std::int64_t>(size_of(dtype), 4))) {
    return {TopKMethod::sort_in_result, 0, 1, row_threads};
  }
  // Too few rows to keep the threads evenly busy are cut, as long as the merge stays small beside the parts.
  const std::int64_t useful_parts = std::min<std::int64_t>(threads_for(row_time), length / (32 * k));
  const bool is_uneven = rows < std::int64_t{4} * threads && rows % threads != 0;
  const std::int64_t parts =
      std::max(is_uneven && useful_parts > row_threads - 1 ? useful_parts : 1, divide_up(length, kLongestPart));
  // Folding reads a row twice, so it must stay in the cache. With very few entries wanted, skipping blocks is quicker.
  const bool is_cached =
      length * std::max<std::int64_t>(size_of(dtype), 4) <= std::min(l2_cache_bytes() / 2, kMostFoldedBytes);
  if (is_cached && length < 4096 * k) return {TopKMethod::lane_maxima, 0, 1, row_threads};
  const std::int64_t block_length = choose_block_length(length / parts, k, dtype);
  return {block_length > 0 ? TopKMethod::block_maxima : TopKMethod::filter, block_length, parts,
          parts > 1 ? static_cast<int>(std::min<std::int64_t>(threads, parts)) : row_threads};
}

Execution top_k(const KernelSet& set, const TopKProblem& problem, std::optional<TopKPlan> forced) {
  const DType dtype = problem.input.dtype;
  const std::size_t last = problem.input.shape.size() - 1;
  const std::int64_t length = problem.input.shape[last], k = problem.values.shape[last];
  const TopKPlan plan = forced ? *forced : plan_top_k(element_count(problem.values.shape) / k, length, k, dtype);
  const Rows rows(problem, plan);

  if (plan.method == TopKMethod::sort_in_result) {
    parallel_for(rows.count(), 1, plan.threads, [&](Share share) {
      for (std::int64_t i = share.begin; i < share.end; ++i) sort_in_result(rows.from(i), dtype);
    });
    return {set.name, "sort_in_result"};
  }
  const kernels::TopKKernel& kernels = set.top_k->of[static_cast<std::size_t>(dtype)];
  const bool is_by_lanes = plan.method == TopKMethod::lane_maxima;
  const kernels::SelectKernel& kernel = is_by_lanes ? kernels.by_lanes : kernels.by_blocks;
  if (plan.parts == 1) {
    select_whole_rows(kernel, rows, plan.threads);
  } else {
    for (std::int64_t i = 0; i < rows.count(); ++i) select_in_parts(kernel, rows.from(i), size_of(dtype), plan);
  }
  return {set.name, is_by_lanes ? "lane_maxima" : plan.method == TopKMethod::block_maxima ? "block_maxima" : "filter"};
}

}  // namespace mantissa::cpu
