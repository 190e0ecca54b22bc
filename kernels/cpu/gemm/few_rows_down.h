// Groups of eight rows of A times a B that is stored [K, N] and needs no conversion, in the terms of few_rows.h.
//
// With so many rows, parking the sums as few_rows_across.h does would move more bytes than B has. So this kernel holds
// a tile's sums in registers for a whole run, and walks down B's columns. The hardware cannot follow such a walk, so
// each tile prefetches the piece of B for the tile to its right.
#pragma once

#include "cpu/gemm/tile.h"

namespace mantissa::kernels::inline MANTISSA_ISA {

/// Computes whole groups of kRows rows, and drops the rows that the totals do not have.
template <class Word, int kRows>
class FewRowsDown {
 public:
  static void multiply(const FewRows& product) {
    const std::int64_t columns = product.b.count;
    for (std::int64_t k = 0; k < product.b.depth; k += kRunLength) {
      for (std::int64_t column = 0; column < columns;) {
        const bool is_wide = column + kWideVectors * kWidth <= columns;
        for (std::int64_t row = 0; row < product.totals.rows; row += kRows) {
          is_wide ? add_tile<kWideVectors>(product, row, column, k) : add_tile<1>(product, row, column, k);
        }
        column += (is_wide ? kWideVectors : 1) * kWidth;
      }
    }
  }

 private:
  static constexpr std::int64_t kWidth = kLanes<Word>;
  /// 8 x 3 sums, 3 vectors of B and a broadcast of A take 28 of 32 registers.
  static constexpr int kWideVectors = 3;

  /// Adds the run that begins at `first_k` to the totals. Only a tile of one vector may reach beyond B's last column.
  template <int kVectors>
  static void add_tile(const FewRows& product, std::int64_t row, std::int64_t column, std::int64_t first_k) {
    const std::int64_t lanes = kVectors == 1 ? product.b.count - column : kWidth, b_stride = product.b.depth_stride;
    const Word* a[kRows];
    unrolled<kRows>([&](int r) MANTISSA_LAMBDA {
      a[r] = hidden(static_cast<const Word*>(product.a) + (row + r) * product.a_stride);
    });
    Vec<Word> sums[kRows][kVectors];
    unrolled<kRows * kVectors>([&](int i) MANTISSA_LAMBDA { sums[i / kVectors][i % kVectors] = Vec<Word>{}; });

    const Word* const top = static_cast<const Word*>(product.b.data) + column;
    for (std::int64_t k = first_k, end = lesser_of(k + kRunLength, product.b.depth); k < end; ++k) {
      const Word* b = top + k * b_stride;
      prefetch<kVectors>(b, kVectors * sizeof(Vec<Word>));
      Vec<Word> columns[kVectors];
      unrolled<kVectors>([&](int v) MANTISSA_LAMBDA { columns[v] = load_first<Vec<Word>>(b + v * kWidth, lanes); });
      unrolled<kRows>([&](int r) MANTISSA_LAMBDA {
        const auto factor = splat<Vec<Word>>(a[r][k]);
        unrolled<kVectors>([&](int v)
                               MANTISSA_LAMBDA { sums[r][v] = fused_multiply_add(factor, columns[v], sums[r][v]); });
      });
    }

    const Totals totals = product.totals;
    unrolled<kRows>([&](int r) MANTISSA_LAMBDA {
      if (row + r >= totals.rows) return;
      Word* const to = static_cast<Word*>(totals.data) + (row + r) * totals.row_stride + column;
      unrolled<kVectors>(
          [&](int v) MANTISSA_LAMBDA { add_run(to + v * kWidth, sums[r][v], lanes, totals.is_first && first_k == 0); });
    });
  }
};

}  // namespace mantissa::kernels::inline MANTISSA_ISA
