// All that the host code sees of the CUDA kernels. Each function queues work on the current device's default stream.
// Pointers are to device memory, strides are in elements, and no count is 0.
#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>

#include "common/function_traits.h"
#include "common/generators.h"
#include "mantissa/dtype.h"

namespace mantissa::kernels::cuda {

/// The indices of one shape in N arrays at once, innermost axis first.
template <std::size_t N>
struct Walk {
  int rank;
  std::int64_t sizes[8];
  std::int64_t strides[8][N];
};

enum class Rounding : std::uint8_t { none, tf32, bf16 };

// ---- Elements

struct CopyArguments {
  const void* from;
  void* to;
  DType from_dtype, to_dtype;
  Walk<2> walk;
  std::int64_t count;
  Rounding rounding;  ///< Of fp32 elements, before they are converted.
};
cudaError_t copy(const CopyArguments& arguments);

struct FillArguments {
  void* to;
  DType dtype;
  std::uint64_t bits;
  Walk<1> walk;
  std::int64_t count;
};
cudaError_t fill(const FillArguments& arguments);

/// Into `count` contiguous elements. It exists for each struct of common/generators.h.
template <class Generator>
cudaError_t generate(const Generator& generator, void* to, DType dtype, std::int64_t count);

/// Elements of any dtype. Kernels convert them as they load and store.
struct Elements {
  void* data;
  DType dtype;
};

struct MapArguments {
  int function;      ///< Its place in kernels::Functions.
  DType arithmetic;  ///< int32, int64, fp32 or fp64.
  Elements operands[kMostOperands];
  std::uint64_t numbers[kMostOperands];  ///< For an operand without data: the bits of its value in the arithmetic.
  Elements out;
  Walk<kMostOperands + 1> walk;  ///< Of the operands and the result.
  std::int64_t count;
};
cudaError_t map(const MapArguments& arguments);

// ---- Indices, which are int64

/// The first bad index that a check has found.
struct IndexFault {
  unsigned long long count;
  std::int64_t index, size;
  const char* op;  ///< On the host.
};

struct CheckIndicesArguments {
  const std::int64_t* indices;
  std::int64_t count, size;
  const char* op;
  IndexFault* fault;
};
cudaError_t check_indices(const CheckIndicesArguments& arguments);

/// A bad index gives zero bits.
struct TakeArguments {
  const void* source;
  const std::int64_t* indices;
  Elements out;  ///< Contiguous.
  Walk<2> walk;  ///< Of the source and the indices.
  std::int64_t count, size, stride;
};
cudaError_t take(const TakeArguments& arguments);

/// [outer, size, inner] += [outer, count, inner]. A bad index adds nothing.
struct ScatterAddArguments {
  Elements sums;  ///< int64, fp32 or fp64.
  const std::int64_t* indices;
  const void* values;
  std::int64_t outer, size, count, inner;
  std::int64_t parts;  ///< Each range of the indexed axis has threads of its own.
};
cudaError_t scatter_add(const ScatterAddArguments& arguments);

// ---- Lines: reductions, cumsum, softmax and the norms, in the orders of common/order.h

struct Lines {
  Elements input, out;
  Walk<2> starts;  ///< Of the lines in the input and the result.
  Walk<1> along;   ///< Of a line's elements in the input.
  std::int64_t count, length;
  std::int64_t out_stride;  ///< Along a line.
  DType arithmetic;         ///< int64, fp32 or fp64.
  bool are_interleaved;     ///< Neighbouring threads should take neighbouring lines.
};

/// Contiguous, line after line. The values are in the arithmetic's dtype.
struct Partials {
  void* values;
  std::int64_t* positions;  ///< Null unless argmax or argmin wants them.
};

/// One round. The first gives a partial for each kSumBlock elements, and later ones for each kSumLanes partials.
struct ReduceArguments {
  Lines lines;
  Reducer reducer;
  bool wants_positions, is_mean;
  Partials from;  ///< Without values, the lines themselves.
  std::int64_t from_length;
  Partials to;  ///< Without values, the result of the lines; only for the last round.
  std::int64_t to_length;
  bool sums_terms;  ///< The first round takes the terms of `kind`, and not the elements.
  Normalization kind;
  const void* centers;  ///< Null, or for each line what is subtracted from its elements, and added to its mean.
};
cudaError_t reduce(const ReduceArguments& arguments);

struct NormalizeArguments {
  Lines lines;
  Normalization kind;
  const void *centers, *sums;
  Elements weight, bias;  ///< The bias may have no data, and for a softmax neither has.
  std::int64_t weight_stride, bias_stride;
  double epsilon;
};
cudaError_t normalize(const NormalizeArguments& arguments);

/// Each thread goes through one run. It writes the run's total to `mids`, or else the running sums to the result.
struct ScanArguments {
  Lines lines;
  bool only_totals;
  void *mids, *tops;  ///< For each run and each group of a line, or null if it has only one.
  std::int64_t runs, groups;
};
cudaError_t scan_runs(const ScanArguments& arguments);

/// Replaces each value by the sum of those before it in its segment.
struct OffsetArguments {
  Elements values;  ///< [lines, length].
  std::int64_t lines, length, segment;
  void* totals;  ///< Of the segments. It may be null.
};
cudaError_t sum_before(const OffsetArguments& arguments);

// ---- Matrix products, in the order of common/order.h

/// The rows of A, or the columns of B.
struct GemmOperand {
  const void* data;
  std::int64_t count, count_stride, depth_stride;
  bool is_aligned;  ///< One stride is 1, and every fourth element along it, in every batch, starts a vector.
};

struct GemmArguments {
  GemmOperand a, b;
  std::int64_t depth;  ///< It may be 0.
  DType operands;      ///< int32, int64 or a float. The accumulator is the same, but fp32 for 16 bits.
  Rounding rounding;   ///< Of fp32 operands.
  const void* bias;    ///< Null, or contiguous in the accumulator's dtype.
  void* out;
  DType out_dtype;  ///< The accumulator's, or 16 bits if that is fp32.
  std::int64_t out_row_stride, out_column_stride;
  Walk<3> batch;  ///< Of a, b and out.
  std::int64_t batch_count;
  bool large_tiles;  ///< 128 x 128 instead of 64 x 64, where the accumulator is fp32.
};
cudaError_t gemm(const GemmArguments& arguments);

// ---- top_k
//
// An entry is a pair (distance, index): the distance of its sort key from the highest key, and its place in the row.
// The lesser pair is the better, and no two are equal. So the order in which threads find entries does not matter.

/// The rows of the input.
struct SelectRows {
  const void* data;
  DType dtype;
  Walk<2> walk;  ///< Of the input and the results.
  std::int64_t count, length, stride;
  bool largest;
};

/// `length` entries for each row. Distances have 64 bits for 64-bit dtypes, and else 32.
struct Candidates {
  void* distances;
  std::int64_t* indices;
  std::int64_t length;
};

/// Cuts each row into parts, at least k and under 2^32 long, and keeps the best k of each.
struct SelectArguments {
  SelectRows rows;
  Candidates from;  ///< Without distances, the entries come from the rows themselves.
  Candidates to;    ///< parts * k long.
  std::int64_t k, parts;
};

inline constexpr std::int64_t kMostForWarp = 32;

/// A warp for each part, for k <= kMostForWarp. The entries come out best first.
cudaError_t select_by_warp(const SelectArguments& arguments);

/// A block for each part, for any k. The entries come out in no order.
cudaError_t select_by_radix(const SelectArguments& arguments);

inline constexpr std::int64_t kSortTile = 1024;

struct SortArguments {
  DType dtype;
  std::int64_t rows;
  Candidates from, to;
  std::int64_t sorted;  ///< For merge_runs: the length of the runs that are sorted already.
};

/// Sorts each kSortTile entries of a row. `from` and `to` may be the same.
cudaError_t sort_tiles(const SortArguments& arguments);

/// Merges each two runs into one.
cudaError_t merge_runs(const SortArguments& arguments);

/// Writes sorted entries out as indices, and as the input's own values.
struct GatherArguments {
  SelectRows rows;
  Candidates from;
  void* values;
  std::int64_t* indices;
  std::int64_t result_stride;
};
cudaError_t gather(const GatherArguments& arguments);

}  // namespace mantissa::kernels::cuda
