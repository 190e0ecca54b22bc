#include "cpu/move.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <utility>

#include "base/numbers.h"

namespace mantissa::cpu {
namespace {

/// A shorter row does not repay a loop of its own, and the loops then go down the columns.
constexpr std::int64_t kLeastLoop = 12;
/// Such loops, and transpositions, go in strips of this many rows, so that the cache lines which they cut stay cached.
constexpr std::int64_t kStripRows = 256, kTransposedSide = 64;
/// A transposition reads 16 bytes of each row, and writes vectors of up to this many.
constexpr std::int64_t kLeastTransposedBytes = 16, kWidestVector = 64;
constexpr std::int64_t kCrowdingBytes = 1024, kRowsInOneSet = 8;

/// `count` pieces of kBytes. The strides are in bytes.
template <std::size_t kBytes>
void move_pieces(const std::byte* from, std::int64_t from_stride, std::byte* to, std::int64_t to_stride,
                 std::int64_t count) {
  if (from_stride == 0 && to_stride == kBytes) {
    std::array<std::byte, kBytes> piece;
    std::memcpy(&piece, from, kBytes);
    for (std::int64_t i = 0; i < count; ++i) std::memcpy(to + i * std::int64_t{kBytes}, &piece, kBytes);
    return;
  }
#pragma GCC unroll 4
  for (std::int64_t i = 0; i < count; ++i) std::memcpy(to + i * to_stride, from + i * from_stride, kBytes);
}

/// By the logarithm of the bytes.
constexpr std::array kMovePieces = {move_pieces<1>,  move_pieces<2>,  move_pieces<4>, move_pieces<8>,
                                    move_pieces<16>, move_pieces<32>, move_pieces<64>};

int logarithm(std::int64_t bytes) { return static_cast<int>(std::bit_width(to_size(bytes / 2))); }

/// A short row is one piece of a power of two bytes, or two that overlap.
void move_contiguous_rows(const Matrix& from, const Matrix& to) {
  const std::int64_t size = size_of(to.dtype), bytes = to.columns * size;
  if (logarithm(bytes) >= std::ssize(kMovePieces) || to.rows == 1) {
    for (std::int64_t row = 0; row < to.rows; ++row) std::memcpy(to.at(row, 0), from.at(row, 0), to_size(bytes));
    return;
  }
  const auto move = kMovePieces[to_size(logarithm(bytes))];
  const std::int64_t rest = bytes - (std::int64_t{1} << logarithm(bytes));
  for (std::int64_t row = 0; row < to.rows; row += kStripRows) {
    const std::int64_t count = std::min(kStripRows, to.rows - row);
    move(from.at(row, 0), from.row_stride * size, to.at(row, 0), to.row_stride * size, count);
    if (rest > 0)
      move(from.at(row, 0) + rest, from.row_stride * size, to.at(row, 0) + rest, to.row_stride * size, count);
  }
}

/// From contiguous columns to contiguous rows, in squares. The last of them take a narrow rest along.
///
/// The kernel comes back to each column several times for one cache line. Columns that lie a multiple of
/// kCrowdingBytes apart share so few cache sets that the line would be gone by then, so they are first copied.
void transpose(const KernelSet& set, const Matrix& from, const Matrix& to) {
  const std::int64_t size = size_of(to.dtype), side = size == 8 ? kTransposedSide / 2 : kTransposedSide;
  const auto next = [&](std::int64_t left) { return 2 * left < 3 * side ? left : side; };
  const bool is_crowded = from.column_stride * size % kCrowdingBytes == 0 && to.columns > kRowsInOneSet;
  alignas(64) std::array<std::byte, 4 * (3 * kTransposedSide / 2) * (3 * kTransposedSide / 2)> buffer;
  for (std::int64_t row = 0, rows = 0; row < to.rows; row += rows) {
    rows = next(to.rows - row);
    for (std::int64_t column = 0, columns = 0; column < to.columns; column += columns) {
      columns = next(to.columns - column);
      Matrix source = from.block(row, column, rows, columns).transposed();
      if (is_crowded) {
        const Matrix copied = {buffer.data(), to.dtype, columns, rows, rows, 1};
        move_contiguous_rows(std::exchange(source, copied), copied);
      }
      set.transpose[logarithm(size)](source.data, source.row_stride, to.at(row, column), to.row_stride, columns, rows);
    }
  }
}

void move_singly(const Matrix& from, const Matrix& to) {
  const std::int64_t size = size_of(to.dtype);
  const auto move = kMovePieces[to_size(logarithm(size))];
  const bool is_turned = is_column_major(from) || is_column_major(to);
  const std::int64_t strip = to.rows < kLeastLoop && to.rows > 1 ? kStripRows
                             : is_turned                         ? kTransposedSide
                                                                 : to.columns;
  for (std::int64_t column = 0; column < to.columns; column += strip) {
    for (std::int64_t row = 0; row < to.rows; ++row) {
      move(from.at(row, column), from.column_stride * size, to.at(row, column), to.column_stride * size,
           std::min(strip, to.columns - column));
    }
  }
}

}  // namespace

void move_matrix(const KernelSet& set, const Matrix& from, const Matrix& to) {
  if (from.column_stride == 1 && to.column_stride == 1) return move_contiguous_rows(from, to);
  const std::int64_t size = size_of(to.dtype);
  if (from.row_stride == 1 && to.column_stride == 1 && to.rows * size >= kLeastTransposedBytes &&
      to.columns * size >= kWidestVector / 2 && from.column_stride != 0) {
    return transpose(set, from, to);
  }
  const bool goes_down = to.columns < kLeastLoop && to.rows > to.columns;
  goes_down ? move_singly(from.transposed(), to.transposed()) : move_singly(from, to);
}

}  // namespace mantissa::cpu
