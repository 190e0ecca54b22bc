#include "cli/search_output.h"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>

#include "base/format.h"

namespace mantissa::cli {
namespace {

namespace fs = std::filesystem;

/// A pipe has no canonical name, and keeps its own.
fs::path true_name(const std::string& file) {
  std::error_code error;
  const fs::path path = fs::weakly_canonical(fs::absolute(file), error);
  return error ? fs::absolute(file) : path;
}

/// A regular file is replaced by a new one from the same folder, unless it is named as an open descriptor.
bool can_be_saved(const std::string& file) {
  const fs::path path = true_name(file);
  const bool is_descriptor = file.starts_with("/dev/std") || file.starts_with("/dev/fd/") || file.starts_with("/proc/");
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (!fs::status_known(status) || fs::is_directory(status)) return false;
  if (fs::exists(status) && access(path.c_str(), W_OK) != 0) return false;
  return fs::is_other(status) || (is_descriptor && fs::exists(status)) ||
         access((path.parent_path() / ".").c_str(), W_OK) == 0;
}

void print(const TopK& best, Metric metric) {
  const std::vector<std::int64_t> rows = best.indices.to_vector<std::int64_t>();
  const std::vector<double> scores = best.values.to_vector<double>();
  const auto k = static_cast<std::size_t>(best.indices.dim(1));
  std::puts(metric == Metric::l2 ? "query\trank\tindex\tsquared_distance" : "query\trank\tindex\tscore");
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const std::string score =
        best.values.dtype() == DType::fp64 ? text("{}", scores[i]) : text("{}", static_cast<float>(scores[i]));
    std::puts(text("{}\t{}\t{}\t{}", i / k, i % k + 1, rows[i], score).c_str());
  }
}

}  // namespace

void check_outputs(const SearchOptions& options) {
  std::vector<fs::path> taken = {true_name(options.database), true_name(options.queries)};
  for (const std::optional<std::string>& file : {options.indices_file, options.scores_file}) {
    if (!file) continue;
    const fs::path path = true_name(*file);
    if (std::ranges::find(taken, path) != taken.end())
      throw ArgumentError(text("{} is named twice, so a result would overwrite it", in_quotes(*file)));
    if (!can_be_saved(*file)) throw FileError(text("cannot write {}", in_quotes(*file)));
    taken.push_back(path);
  }
}

void write_results(const SearchOptions& options, const TopK& best) {
  if (options.indices_file) save_npy(*options.indices_file, best.indices);
  if (options.scores_file) save_npy(*options.scores_file, best.values);
  if (!options.indices_file && !options.scores_file) print(best, options.metric);
}

}  // namespace mantissa::cli
