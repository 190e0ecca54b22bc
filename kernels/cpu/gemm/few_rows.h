// Products with one or a few rows. Each element of B is used so few times that packing it would cost more than the
// arithmetic, so these kernels read B once, where it lies.
#pragma once

#include "cpu/gemm/few_rows_across.h"
#include "cpu/gemm/few_rows_along.h"
#include "cpu/gemm/few_rows_dots.h"

namespace mantissa::kernels::inline MANTISSA_ISA {

template <class Word>
inline constexpr int kFewRows = kVectorBytes == 64 && std::is_same_v<Word, float> ? 8 : 4;

/// Whether further rows go in groups, and a free order is used. That is measured only for AVX2 and AVX-512.
template <class Word>
inline constexpr bool kStreams = kVectorBytes >= 32 && std::is_floating_point_v<Word>;

/// A FewRowsFn. It rounds a group's rows up to a power of two, which keeps the code small.
template <class Reader, int kRows = 1>
void multiply_few_rows(const FewRows& product) {
  using Word = typename Reader::Word;
  if constexpr (kRows < kFewRows<Word>) {
    if (product.totals.rows > kRows) return multiply_few_rows<Reader, 2 * kRows>(product);
  }
  if (product.b.count_stride == 1) return FewRowsAcross<Reader, kRows>::multiply(product);
  if constexpr (kStreams<Word>) {
    const std::int64_t depth = product.b.depth;
    const bool has_groups = product.totals.rows > kRows;
    // The wider vectors take long to add up their lanes, which a short depth does not repay.
    if (!product.fixed_order && (kVectorBytes == 32 || has_groups || depth >= 64 * kRows)) {
      // Eight rows at once need fewer passes over B, but only as long as they stay in the L1 cache.
      if (kRows == 8 && (has_groups || depth > 1024))
        return FewRowsDots < Reader, kRows == 8 ? 4 : kRows > ::multiply(product);
      return FewRowsDots<Reader, kRows>::multiply(product);
    }
  }
  FewRowsAlong<Reader, kRows>::multiply(product);
}

}  // namespace mantissa::kernels::inline MANTISSA_ISA
