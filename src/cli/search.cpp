#include "cli/search.h"

#include <algorithm>
#include <cmath>

#include "base/format.h"
#include "cli/search_output.h"
#include "cli/terminal.h"

namespace mantissa::cli {
namespace {

constexpr std::int64_t kRowsAtOnce = 1024;  // For the cache, and so that no second piece is held.
constexpr PolicyChanges kFp32 = {.default_float = FloatType::fp32, .wider_floats = WiderFloats::allow};

/// In fp32 or wider, so that it neither overflows in fp16 nor loses what tells near vectors apart.
Tensor squared_norms(const Tensor& rows) {
  const PolicyScope wide(kFp32);
  const DType dtype = rows.dtype() == DType::fp64 ? DType::fp64 : DType::fp32;
  const Tensor norms = zeros({rows.dim(0)}, {.dtype = dtype});
  const std::int64_t step =
      std::max<std::int64_t>((1 << 18) / std::max<std::int64_t>(rows.dim(1), 1), 1);  // For the cache.
  for (std::int64_t row = 0; row < rows.dim(0); row += step) {
    const Tensor part = slice(rows, 0, row, row + step).astype(dtype);
    slice(norms, 0, row, row + step).assign(sum(part * part, 1));
  }
  return norms;
}

class Search {
 public:
  explicit Search(const SearchOptions& options) : options_(options), database_(options.database) {
    const Shape shape = database_.shape();
    if (shape.size() != 2)
      throw ArgumentError(
          text("{} must hold one vector in each row, but has shape {}", in_quotes(options.database), shape));
    Tensor queries = [&] {
      const PolicyScope unrestricted({.wider_floats = WiderFloats::allow});
      return load_npy(options.queries, {.dtype = read_dtype()});
    }();
    if (queries.rank() == 1) queries = expand_dims(queries, 0);
    if (queries.rank() != 2 || queries.dim(1) != shape[1]) {
      throw ArgumentError(text("the database has vectors of {} values, but {} has shape {}", shape[1],
                               in_quotes(options.queries), queries.shape()));
    }
    k_ = options.k.value_or(std::min<std::int64_t>(10, shape[0]));
    if (k_ > shape[0]) throw ArgumentError(text("--k is {}, but the database has only {} vectors", k_, shape[0]));
    if (options.metric == Metric::l2 && shape[0] > 0) {
      const Tensor sample = load_rows(0, std::min<std::int64_t>(shape[0], 255));
      const Tensor median = select(top_k(sample, sample.dim(0) / 2 + 1, {.axis = 0, .largest = false}).values, 0, -1);
      const PolicyScope unrestricted({.wider_floats = WiderFloats::allow});
      center_ = where(abs(median) < INFINITY, median, 0);  // Else the queries would be blamed for the database's NaN.
    }
    queries_ = prepared(queries, options.queries, 0, query_norms_);
  }

  [[nodiscard]] std::int64_t k() const { return k_; }

  /// What all ranks must have in common.
  [[nodiscard]] std::string description() const {
    return text("a database of shape {}, metric {}, k = {}, and queries with the fingerprint {}", database_.shape(),
                options_.metric == Metric::ip   ? "ip"
                : options_.metric == Metric::l2 ? "l2"
                                                : "cosine",
                k_, fingerprint(queries_));
  }

  /// The best in one of `parts` equal parts of the database, which it reads a piece at a time.
  [[nodiscard]] TopK search_part(std::int64_t part, std::int64_t parts) const {
    const std::int64_t rows = database_.shape()[0],
                       row_bytes = std::max<std::int64_t>(database_.shape()[1], 1) * size_of(read_dtype());
    const auto start_of = [&](std::int64_t i) { return rows / parts * i + std::min(i, rows % parts); };
    const std::int64_t begin = start_of(part), end = start_of(part + 1);
    const std::int64_t step =
        std::max<std::int64_t>((std::min<std::int64_t>(options_.piece_mebibytes, 1 << 30) << 20) / row_bytes, 1);
    const ProgressLine progress(/*also_in_a_log=*/parts > 1);
    TopK best = search_piece(begin, begin);
    for (std::int64_t start = begin; start < end; start += step) {
      if (part == 0)
        progress.show(text("{} of {} vectors", (start - begin) * parts, rows),
                      static_cast<double>(start - begin) / static_cast<double>(end - begin));
      const TopK piece = search_piece(start, std::min(start + step, end));
      const Tensor scores = concatenate({best.values, piece.values}, 1);
      const TopK merged = top_k(scores, std::min(k_, scores.dim(1)));
      best = {merged.values, take_along_axis(concatenate({best.indices, piece.indices}, 1), merged.indices)};
    }
    return best;
  }

  /// For l2, the squared distances.
  [[nodiscard]] Tensor reported(const Tensor& scores) const {
    const PolicyScope wide(kFp32);
    return options_.metric == Metric::l2 ? relu(expand_dims(query_norms_, 1) - 2 * scores) : scores;
  }

 private:
  /// For l2, the rows are moved towards the origin before they are rounded to the default float.
  [[nodiscard]] DType read_dtype() const {
    if (options_.metric != Metric::l2 || default_dtype() == DType::fp64) return default_dtype();
    const DType stored = database_.dtype();
    return stored == DType::fp64 || stored == DType::int64 || stored == DType::int32 ? DType::fp64 : DType::fp32;
  }

  [[nodiscard]] Tensor load_rows(std::int64_t start, std::int64_t stop) const {
    const DType dtype = read_dtype();
    const PolicyScope unrestricted({.wider_floats = WiderFloats::allow});
    const Tensor rows = database_.load_rows(start, stop, {.dtype = dtype});
    return rows.dtype() == dtype ? rows : rows.astype(dtype);
  }

  /// Writable rows in the default float, which for cosine have length 1 or 0. NaN would rank first, so it is refused.
  [[nodiscard]] Tensor prepared(Tensor rows, const std::string& file, std::int64_t first_row, Tensor& norms) const {
    const Tensor source = rows;
    if (rows.dtype() != default_dtype() || rows.is_read_only()) rows = zeros(rows.shape());
    for (std::int64_t row = 0; row < rows.dim(0) && (center_ || rows.device_data() != source.device_data());
         row += kRowsAtOnce) {
      const PolicyScope unrestricted({.wider_floats = WiderFloats::allow});
      const Tensor part = slice(source, 0, row, row + kRowsAtOnce);
      slice(rows, 0, row, row + kRowsAtOnce).assign(center_ ? part - *center_ : part);
    }
    norms = squared_norms(rows);
    const Tensor is_finite = norms < INFINITY;
    if (rows.dim(0) > 0 && !min(is_finite).item<bool>()) {
      throw ArgumentError(text("row {} of {} holds NaN, an infinity, or values too large for {}",
                               first_row + argmin(is_finite).item<std::int64_t>(), in_quotes(file), rows.dtype()));
    }
    if (options_.metric != Metric::cosine) return rows;
    const PolicyScope wide(kFp32);
    const Tensor factors = expand_dims(where(norms > 0, rsqrt(norms), 0), 1);
    for (std::int64_t row = 0; row < rows.dim(0); row += kRowsAtOnce) {
      const Tensor part = slice(rows, 0, row, row + kRowsAtOnce);
      part.assign(part * slice(factors, 0, row, row + kRowsAtOnce));
    }
    return rows;
  }

  /// The nearest x to q has the greatest q . x - |x|^2 / 2.
  [[nodiscard]] TopK search_piece(std::int64_t start, std::int64_t stop) const {
    Tensor norms;
    const Tensor rows = prepared(load_rows(start, stop), options_.database, start, norms);
    MatmulTopKOptions options;
    if (options_.metric == Metric::l2) {
      const PolicyScope wide(kFp32);
      options.bias = -0.5 * norms;
    }
    const TopK best = matmul_top_k(queries_, transpose(rows), std::min(k_, stop - start), options);
    return {best.values, best.indices + start};
  }

  const SearchOptions& options_;
  NpyReader database_;
  /// For l2. Far from the origin, q . x - |x|^2 / 2 would cancel. This is the median of the first rows in each
  /// coordinate: a value of the data, so that integers stay integers.
  std::optional<Tensor> center_;
  Tensor queries_, query_norms_;
  std::int64_t k_ = 0;
};

}  // namespace

void run_search(const SearchOptions& options, const Mesh& mesh) {
  const int rank = mesh.first_local_position();
  const PartitionSpec by_rank = {std::nullopt, "rank"};
  // What a rank does on its own goes through map_shards, which passes an error on to the others.
  const ShardedTensor token = from_local_shards({zeros({1, 1})}, mesh, by_rank);
  const auto on_each_rank = [&](const std::function<Tensor()>& work) {
    return map_shards(token, [&](const Tensor&) { return work(); });
  };

  std::optional<Search> search;
  const ShardedTensor stamps = on_each_rank([&] {
    if (rank == 0) check_outputs(options);
    const std::string description = search.emplace(options).description();
    return transpose(expand_dims(tensor(fingerprint(tensor(description))), 0));
  });
  const Tensor all_stamps = stamps.gather(), differs = max(not_equal(all_stamps, slice(all_stamps, 1, 0, 1)), 0);
  if (max(differs).item<bool>()) {
    throw ArgumentError(text("rank {} has other files or options than rank 0; this rank has {}",
                             argmax(differs).item<int>(), search->description()));
  }
  TopK own;
  const ShardedTensor candidates = on_each_rank([&] { return (own = search->search_part(rank, mesh.size())).values; });
  const TopK best = top_k(candidates, search->k());

  // The winners are named by their place among all candidates. Each rank fills in the rows of its own.
  const Tensor counts = from_local_shards({tensor({own.indices.dim(1)})}, mesh, {"rank"}).gather();
  const Tensor places = best.indices - sum(slice(counts, 0, 0, rank)),
               is_own = logical_and(places >= 0, places < own.indices.dim(1));
  const Tensor known =
      own.indices.dim(1) == 0 ? 0 * places : where(is_own, take_along_axis(own.indices, where(is_own, places, 0)), 0);
  const Tensor indices =
      squeeze(top_k(from_local_shards({expand_dims(known, 0)}, mesh, {"rank"}), 1, {.axis = 0}).values, 0);

  if (rank == 0) write_results(options, {search->reported(best.values), indices});
}

}  // namespace mantissa::cli
