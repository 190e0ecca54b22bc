// All that the rest of the library sees of the CPU kernels: plain structs of sizes and function pointers. Kernels do
// not allocate, throw or use threads. Nothing here may have a member function, because every instruction set
// includes this file (see common/lanes.h).
#pragma once

#include <cstdint>

#include "common/order.h"
#include "cpu/line_kernels.h"
#include "cpu/map_kernels.h"
#include "cpu/top_k_kernels.h"

namespace mantissa::kernels {

// ---- Matrix products
//
// A kernel multiplies "words": one element in the accumulator's type, or two bf16 of consecutive k. Packing turns
// a block of an operand into words, and converts, rounds and transposes on the way.

/// How an operand is stored, and to what it is rounded. `plain` is the accumulator's own type.
enum class Source : std::uint8_t { plain, fp32_as_tf32, fp32_as_bf16, bf16, fp16 };
inline constexpr int kSources = 5;

/// `count` rows of A or columns of B, each `depth` long. Strides are in elements, and one of the two is 1.
struct OperandBlock {
  const void* data;
  std::int64_t count, depth;
  std::int64_t count_stride, depth_stride;
};

/// The words between rows of a packed A that goes to the bf16 kernel. The padding spreads the rows over the cache's
/// sets.
inline constexpr std::int64_t kPanelStride = kRunLength + 16;

// Both return the least biased exponent among the nonzero values if the words are bf16 pairs, and else 255.
// They write whole vectors, so a row of A needs room up to a multiple of 16 words.
using PackAFn = int(const OperandBlock& a, void* rows, std::int64_t row_stride);
using PackBFn = int(const OperandBlock& b, void* panels);

/// Part of the product, in the accumulator's type. `depth` elements of k are added to it, beginning with a new run.
struct Totals {
  void* data;
  std::int64_t row_stride;
  std::int64_t rows, columns, depth;
  bool is_first;  ///< It holds nothing yet, and counts as +0.
};

/// One or more contiguous rows that are worth prefetching.
struct ColdRows {
  const void* data;
  std::int64_t rows, row_bytes, stride_bytes;
};

/// What the caller will touch soon after a multiplication: parts of the result, of A and of B.
struct Upcoming {
  ColdRows parts[3];
  std::int64_t count;
};

/// Up to `tile_rows` rows of A, times a packed block of B. The rows are words. For the bf16 kernel, which is faster
/// so, they must be kPanelStride apart.
using MultiplyFn = void(const void* a, std::int64_t a_stride, const void* b, const Totals& totals,
                        const Upcoming& upcoming);

inline constexpr std::int64_t kMostFewRows = 32;

/// Packed rows of A, times B where it lies. A must be readable up to a multiple of `few_rows` rows.
struct FewRows {
  const void* a;
  std::int64_t a_stride;
  OperandBlock b;
  Totals totals;
  bool fixed_order;  ///< Unless the kernel streams, it must be true.
  void* parked;      ///< Aligned room for a word for each of those rows and of B's columns, rounded up to 64.
};

using FewRowsFn = void(const FewRows& product);

struct SourceKernels {
  PackAFn* pack_a;
  PackBFn* pack_b;
  FewRowsFn* multiply_few_rows;
};

struct GemmKernel {
  std::int64_t tile_rows, tile_columns;
  std::int64_t few_rows;
  std::int64_t word_bytes;  ///< A word holds one value of k, or for the bf16 kernel two.
  /// Whether multiply_few_rows has a free order, and takes up to kMostFewRows rows unless B is [N, K] in the fixed one.
  bool streams;
  MultiplyFn* multiply;             ///< Null if the set lacks this kernel.
  SourceKernels sources[kSources];  ///< Null where the kernel does not take that source.
};

// ---- matmul_top_k

/// A column survives unless sign * score + margin * norm + sign * bias is at most the bar.
struct ScoreRow {
  const float* scores;
  std::int64_t count;
  float sign, bar, margin;
  const float *norms, *bias;  ///< Either may be null.
};

/// The totals of a[i] . b[i] in the fixed order, for contiguous vectors.
using DotPairsFn = void(const float* const* a, const float* const* b, std::int64_t count, std::int64_t depth,
                        float* totals);

struct SearchKernels {
  /// Writes the surviving columns in ascending order, and returns their number.
  std::int64_t (*find_survivors)(const ScoreRow& row, std::int32_t* columns);
  /// At least the 2-norm of each row plus 2^-51, for a depth up to 2^14. Beyond 2^60, or for NaN, it is infinity.
  void (*bound_norms)(const float* rows, std::int64_t stride, std::int64_t count, std::int64_t depth, float* norms);
  DotPairsFn *dot_fp32_pairs, *dot_tf32_pairs;
};

// ---- The set

using ConvertFn = void(const void* from, void* to, std::int64_t count);

struct KernelSet {
  const char* name;
  GemmKernel gemm_fp32, gemm_bf16, gemm_fp64, gemm_int32, gemm_int64;
  SearchKernels search;
  ConvertFn *fp32_to_bf16, *fp32_to_fp16, *bf16_to_fp32, *fp16_to_fp32;

  /// Of 4-byte elements: each contiguous row of `from` becomes a column of `to`. Strides are in elements.
  void (*transpose_words)(const void* from, std::int64_t from_stride, void* to, std::int64_t to_stride,
                          std::int64_t rows, std::int64_t columns);

  /// A normal draw for each random word. The count is a multiple of 32.
  void (*make_normals)(const std::uint32_t* words, float* out, std::int64_t count);

  // These are compiled apart, so that a new function does not rebuild the products.
  const TopKKernels* top_k;
  const MapKernelTable& map;
  const LineKernels& lines;
};

}  // namespace mantissa::kernels
