// The blocks into which elementwise ops and copies cut a batch of matrices, one for each task.
#pragma once

#include <algorithm>

#include "base/numbers.h"
#include "cpu/matrix.h"

namespace mantissa::cpu {

/// Two inner axes with fewer elements do not repay a task. The longest other axis then gives a matrix its rows.
inline constexpr std::int64_t kLeastMatrixElements = 256;

class BlockGrid {
 public:
  struct Size {
    std::int64_t rows, columns;
  };

  struct Block {
    std::int64_t matrix, row, column;
    Size size;

    [[nodiscard]] Matrix of(const Matrix& whole) const { return whole.block(row, column, size.rows, size.columns); }
  };

  /// Matrices that are *interleaved* in memory take turns, so that each finds what the others have brought to the
  /// cache.
  BlockGrid(std::int64_t matrices, Size whole, Size block, bool are_interleaved)
      : matrices_(matrices),
        whole_(whole),
        block_(block),
        across_(divide_up(whole.columns, block.columns)),
        blocks_(across_ * divide_up(whole.rows, block.rows)),
        are_interleaved_(are_interleaved) {}

  [[nodiscard]] std::int64_t tasks() const { return matrices_ * blocks_; }

  [[nodiscard]] Block at(std::int64_t task) const {
    const std::int64_t block = are_interleaved_ ? task / matrices_ : task % blocks_;
    const std::int64_t row = block / across_ * block_.rows, column = block % across_ * block_.columns;
    return {are_interleaved_ ? task % matrices_ : task / blocks_,
            row,
            column,
            {std::min(block_.rows, whole_.rows - row), std::min(block_.columns, whole_.columns - column)}};
  }

 private:
  std::int64_t matrices_;
  Size whole_, block_;
  std::int64_t across_, blocks_;
  bool are_interleaved_;
};

/// A block of at most `elements` >= 1024, for a matrix that is transposed in elements of `bytes` bytes. Both of its
/// sides are whole cache lines if the elements allow, and what is left at the matrix's edges still fills a vector.
inline BlockGrid::Size transposed_block(BlockGrid::Size whole, std::int64_t elements, std::int64_t bytes) {
  constexpr std::int64_t kLeastEdgeBytes = 32;
  const auto side = [&](std::int64_t length, std::int64_t most) {
    if (length <= most) return length;
    return length % most * bytes < kLeastEdgeBytes ? divide_up(length, divide_up(length, most)) : most;
  };
  const std::int64_t least_rows = bytes <= 2 && elements >= 2048 ? 64 : 32;
  const std::int64_t columns = side(whole.columns, elements / std::min(least_rows, whole.rows));
  return {side(whole.rows, columns < whole.columns ? std::min(least_rows, whole.rows) : elements / columns), columns};
}

}  // namespace mantissa::cpu
