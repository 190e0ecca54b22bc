// Products in which A has one or a few rows, as when a language model decodes a token.
//
// Each element of B is used so few times that packing it would cost more than the arithmetic. So these kernels read B
// once, where it lies, and their speed is mostly that of memory. Words, runs and totals are as in tile.h.
//
// - A *group* is the rows of A whose sums are in registers together. Further groups use each piece of B while it is
//   still in the core's caches.
// - A *stream* is a sequence of reads at ascending addresses. The hardware prefetches a few long streams better than
//   one stream or many short ones.
// - B is stored *[K, N]* if its rows are contiguous, and *[N, K]* if its columns are.
//
// There are four kernels. A [K, N] matrix goes to FewRowsDown if it is plain fp32 and a group has eight rows, and
// otherwise to FewRowsAcross. FewRowsDots takes an [N, K] matrix if the order of the sums is free, and FewRowsAlong
// takes one in the fixed order.
#pragma once

#include "cpu/gemm/few_rows_across.h"
#include "cpu/gemm/few_rows_along.h"
#include "cpu/gemm/few_rows_dots.h"
#include "cpu/gemm/few_rows_down.h"

namespace mantissa::kernels::inline MANTISSA_ISA {

template <class Word>
inline constexpr int kGroupRows =
    std::is_same_v<Word, float> ? kTuning.few_rows.fp32_group_rows : kTuning.few_rows.other_group_rows;

/// GemmKernel::streams_b.
template <class Word>
inline constexpr bool kStreamsB = std::is_floating_point_v<Word> ? kTuning.few_rows.streams_b : false;

/// The entry point, a FewRowsFn. It doubles kRows until a group holds all rows or has its full size. Groups of only 1,
/// 2, 4 or 8 rows keep the code small.
template <class Reader, int kRows = 1>
void multiply_few_rows(const FewRows& product) {
  using Word = typename Reader::Word;
  if constexpr (kRows < kGroupRows<Word>) {
    if (product.totals.rows > kRows) return multiply_few_rows<Reader, 2 * kRows>(product);
  }
  using KByN = std::conditional_t<kRows == 8 && std::is_same_v<Reader, PlainReader<float>>, FewRowsDown<Word, kRows>,
                                  FewRowsAcross<Reader, kRows>>;
  if (product.b.count_stride == 1) return KByN::multiply(product);
  if constexpr (std::is_integral_v<Word>) {  // Their sums are the same in any order.
    if (product.b.depth >= 4 * kLanes<Word>) return FewRowsDots<Reader, kRows>::multiply(product);
  } else if constexpr (kStreamsB<Word>) {
    const std::int64_t depth = product.b.depth;
    const bool has_groups = product.totals.rows > kRows;
    // FewRowsDots ends by adding up lanes, which a short depth does not repay. But only it takes several groups.
    constexpr std::int64_t kLeastDepth = kTuning.few_rows.dots_least_depth_per_row * kRows;
    if (!product.fixed_order && (kLeastDepth == 0 || has_groups || depth >= kLeastDepth)) {
      // Groups of eight rows pay only as long as all of A stays in the L1 cache. Otherwise they are halved.
      if constexpr (kRows == 8) {
        if (has_groups || depth > kTuning.few_rows.dots_most_depth_for_eight_rows) {
          return FewRowsDots<Reader, 4>::multiply(product);
        }
      }
      return FewRowsDots<Reader, kRows>::multiply(product);
    }
  }
  FewRowsAlong<Reader, kRows>::multiply(product);
}

}  // namespace mantissa::kernels::inline MANTISSA_ISA
