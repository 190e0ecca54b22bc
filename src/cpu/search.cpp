#include "cpu/search.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <memory>

#include "base/numbers.h"
#include "base/parallel.h"
#include "cpu/searcher.h"

namespace mantissa::cpu {
namespace {

constexpr std::int64_t kMostK = 1024;                 // Beyond it, heaps lose to top_k on pieces.
constexpr std::int64_t kMostScreenedDepth = 1 << 14;  // The bound assumes it.

std::atomic<Screening> screening = Screening::where_it_pays;

struct Outcome {
  std::atomic<bool> has_screened = false, is_emulated = false;
};

/// The threads share out the tiles. Each keeps its own best, and those are merged at the end.
void search_block(const SearchBlock& block, int threads, std::int64_t* indices, Outcome& outcome) {
  std::vector<std::unique_ptr<Searcher>> searchers(to_size(threads));
  parallel_for(block.product.b.shape[1], block.tile_columns, threads, [&](Share share) {
    std::unique_ptr<Searcher>& own = searchers[to_size(share.worker)];
    if (!own) own = std::make_unique<Searcher>(block);
    for (std::int64_t column = share.begin; column < share.end; column += block.tile_columns) own->search_tile(column);
    if (own->has_screened()) outcome.has_screened = true;
    if (own->is_emulated()) outcome.is_emulated = true;
  });
  std::erase(searchers, nullptr);
  auto* values = reinterpret_cast<float*>(block.product.out.data);
  for (std::int64_t row = 0; row < block.product.out.shape[0]; ++row) {
    BestSoFar& best = searchers[0]->best(row);
    for (std::size_t other = 1; other < searchers.size(); ++other) best.offer_all(searchers[other]->best(row));
    for (const BestSoFar::Entry& entry : best.sorted()) {
      *values++ = entry.score;
      *indices++ = entry.column;
    }
  }
}

/// The matrix at an offset in a batch.
View matrix_at(const View& view, std::int64_t offset) {
  const std::size_t rows = view.shape.size() - 2;
  return {view.data + offset * size_of(view.dtype),
          {view.shape[rows], view.shape[rows + 1]},
          {view.strides[rows], view.strides[rows + 1]},
          view.dtype,
          view.device};
}

bool screens(const KernelSet& set, const MatmulProblem& product, std::int64_t rows, std::int64_t depth,
             Screening mode) {
  const bool has_bound =
      product.common == DType::fp32 && product.rounding != Precision::bf16 && depth <= kMostScreenedDepth;
  if (!has_bound || mode == Screening::always) return has_bound;
  // With few rows the time goes into reading B, and with a short depth into reading the scores.
  return (set.gemm_bf16.multiply != nullptr || mode == Screening::as_if_it_had_bf16) && rows >= 32 && depth >= 32;
}

}  // namespace

void set_screening(Screening mode) { screening = mode; }

float screen_margin(std::int64_t depth, Precision rounding) {
  const auto roundings =
      static_cast<double>(std::min(depth, kernels::kRunLength) + divide_up(depth, kernels::kRunLength));
  return static_cast<float>(1.01 * (0x1p-7 + (rounding == Precision::tf32 ? 0x1p-10 : 0) + roundings * 0x1p-23));
}

std::optional<Execution> search(const KernelSet& set, const SearchProblem& problem) {
  const MatmulProblem& whole = problem.product;
  const std::size_t rank = whole.out.shape.size();
  const std::int64_t m = whole.out.shape[rank - 2], k = whole.out.shape[rank - 1];
  const std::int64_t depth = whole.a.shape[rank - 1], n = whole.b.shape[rank - 1];
  if (whole.accumulator != DType::fp32 || k > kMostK || depth == 0) return std::nullopt;

  const JointLayout<3> batch = joint_layout(rank - 2, whole.a, whole.b, whole.out);
  const int threads = threads_for(static_cast<double>(batch.count()) * static_cast<double>(m + 6) *
                                  static_cast<double>(n) * (static_cast<double>(depth) + 16) / 80);
  // Threads take whole blocks of rows if the columns are too few to share out.
  const bool shares_rows = n < std::int64_t{4096} * threads && batch.count() * m >= std::int64_t{32} * threads;
  const std::int64_t most_rows =
      std::clamp<std::int64_t>((1 << 20) / std::max(4 * k, depth), 16, shares_rows ? 256 : 1024);
  const std::int64_t rows =
      divide_up(m, round_up(divide_up(m, most_rows), shares_rows && batch.count() == 1 ? threads : 1));
  const std::int64_t blocks = divide_up(m, rows);

  const Screening mode = screening;
  const bool is_screened = screens(set, whole, rows, depth, mode);
  const std::int64_t fair_columns = shares_rows ? n : divide_up(n, threads);
  const std::int64_t most_columns =
      is_screened ? std::min<std::int64_t>(512, (1 << 20) / depth) : std::max<std::int64_t>((1 << 17) / rows, 512);
  const std::int64_t tile_columns =
      mode == Screening::always ? 48 : round_up(std::min({most_columns, fair_columns, std::int64_t{8192}}), 64);

  Outcome outcome;
  parallel_for(batch.count() * blocks, 1, shares_rows ? threads : 1, [&](Share share) {
    for (std::int64_t task = share.begin; task < share.end; ++task) {
      const auto offsets = batch.offsets(task / blocks);
      const std::int64_t row = task % blocks * rows, count = std::min(rows, m - row);
      MatmulProblem product = whole;
      product.a = narrowed(matrix_at(whole.a, offsets[0]), 0, row, count);
      product.b = matrix_at(whole.b, offsets[1]);
      product.out = narrowed(matrix_at(whole.out, offsets[2]), 0, row, count);
      // Equal columns should tie, whatever the size of their tiles. With the screen they must, survivors included.
      product.fixed_order |= is_screened || !prefers_eigen(set);
      std::optional<ScreenedRows> screened;
      if (is_screened) screened.emplace(set, product.a, product.rounding);
      search_block(
          {set, product, problem.largest, tile_columns, screened ? &*screened : nullptr, mode == Screening::always},
          shares_rows ? 1 : threads, problem.indices + offsets[2] + row * k, outcome);
    }
  });
  return Execution{set.name, outcome.has_screened ? "screened_search" : "search", outcome.is_emulated};
}

}  // namespace mantissa::cpu
