// A copy *moves* elements, which changes their places, and converts them. The conversions take only contiguous
// elements, so where a copy must do both, it goes piece by piece through buffers in the L1 cache.
#include "cpu/copy.h"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "base/numbers.h"
#include "base/parallel.h"
#include "cpu/block_grid.h"
#include "cpu/move.h"

namespace mantissa::cpu {
namespace {

/// One core's rough time, which decides the number of threads.
constexpr double kNanosecondsPerElement = 0.15;
/// A shorter row does not repay a call to convert it.
constexpr std::int64_t kLeastConvertedRow = 16;
constexpr std::int64_t kBufferBytes = 16384;

/// Whether each row goes on where the one before it ends.
bool is_one_stretch(const Matrix& matrix) { return matrix.row_stride == matrix.columns * matrix.column_stride; }

bool has_long_rows(const Matrix& matrix) {
  return matrix.column_stride == 1 &&
         (matrix.rows == 1 || matrix.columns >= kLeastConvertedRow || is_one_stretch(matrix));
}

void convert_rows(const KernelSet& set, const Matrix& from, const Matrix& to) {
  kernels::ConvertFn* const convert = set.loops.convert.of[static_cast<int>(from.dtype)].of[static_cast<int>(to.dtype)];
  for (std::int64_t row = 0; row < to.rows; ++row) convert(from.at(row, 0), to.at(row, 0), to.columns);
}

/// Moves into a buffer, or converts into one, whichever lets the other step work on the matrices as they lie.
void move_and_convert(const KernelSet& set, const Matrix& from, const Matrix& to) {
  alignas(64) std::array<std::byte, kBufferBytes> first, second;
  const std::int64_t bytes =
      std::max(has_long_rows(from) ? 1 : size_of(from.dtype), has_long_rows(to) ? 1 : size_of(to.dtype));
  const std::int64_t elements = kBufferBytes / bytes, longest = std::min(to.columns, elements);
  const auto [height, width] = is_column_major(from) || is_column_major(to)
                                   ? transposed_block({to.rows, to.columns}, elements, bytes)
                                   : BlockGrid::Size{elements / longest, longest};
  for (std::int64_t row = 0; row < to.rows; row += height) {
    for (std::int64_t column = 0; column < to.columns; column += width) {
      const std::int64_t h = std::min(height, to.rows - row), w = std::min(width, to.columns - column);
      const Matrix source = from.block(row, column, h, w), destination = to.block(row, column, h, w);
      const auto dense = [&](std::byte* buffer, DType dtype) {
        return Matrix{buffer, dtype, source.rows, source.columns, source.columns, 1};
      };
      const Matrix unconverted = has_long_rows(source) ? source : dense(first.data(), from.dtype);
      const Matrix converted = has_long_rows(destination) ? destination : dense(second.data(), to.dtype);
      if (unconverted != source) copy_matrix(set, source, unconverted);
      if (is_one_stretch(unconverted) && is_one_stretch(converted)) {
        convert_rows(set, unconverted.block(0, 0, 1, h * w), converted.block(0, 0, 1, h * w));
      } else {
        convert_rows(set, unconverted, converted);
      }
      if (converted != destination) copy_matrix(set, converted, destination);
    }
  }
}

}  // namespace

void copy_matrix(const KernelSet& set, const Matrix& from, const Matrix& to) {
  if (to.rows == 0 || to.columns == 0) return;
  if (to.rows > 1) {
    if (to.columns == 1 || (to.row_stride == 1 && to.column_stride != 1)) {
      return copy_matrix(set, from.transposed(), to.transposed());
    }
    if (is_one_stretch(from) && is_one_stretch(to)) {
      return copy_matrix(set, from.block(0, 0, 1, to.rows * to.columns), to.block(0, 0, 1, to.rows * to.columns));
    }
  }
  if (from.dtype == to.dtype) return move_matrix(set, from, to);
  const bool lie_ready =
      from.column_stride == 1 && to.column_stride == 1 && (to.rows == 1 || to.columns >= kLeastConvertedRow);
  if (lie_ready || to.rows * to.columns == 1) return convert_rows(set, from, to);
  // A transposition is quicker in the narrower dtype.
  const bool converts_columns = has_long_rows(from.transposed()) && size_of(to.dtype) < size_of(from.dtype);
  converts_columns ? move_and_convert(set, from.transposed(), to.transposed()) : move_and_convert(set, from, to);
}

void with_contiguous_rows(const KernelSet& set, const Matrix& from, const Matrix& to, DType dtype, std::byte* buffer,
                          FunctionRef<void(const Matrix&, const Matrix&)> compute) {
  const Matrix staged = {buffer, dtype, to.rows, to.columns, to.columns, 1};
  const bool reads_directly = has_contiguous_rows(from, dtype), writes_directly = has_contiguous_rows(to, dtype);
  if (!reads_directly) copy_matrix(set, from, staged);
  compute(reads_directly ? from : staged, writes_directly ? to : staged);
  if (!writes_directly) copy_matrix(set, staged, to);
}

Execution copy(const KernelSet& set, const View& from, const View& to) {
  JointLayout<2> outer = joint_layout(to.shape.size(), from, to);
  // The columns are the innermost axis. The rows are the next axis, unless another is contiguous on either side.
  const auto columns = outer.take_innermost();
  std::size_t row_axis = outer.rank() - 1;
  for (std::size_t axis = 0; axis < outer.rank(); ++axis) {
    if (outer.axis(axis).strides[0] == 1 || outer.axis(axis).strides[1] == 1) row_axis = axis;
  }
  const bool is_tiny = outer.rank() == 0 || outer.axis(row_axis).size * columns.size < kLeastMatrixElements;
  const auto rows = is_tiny ? outer.take_longest() : outer.take_axis(row_axis);
  const Matrix source = {from.data, from.dtype, rows.size, columns.size, rows.strides[0], columns.strides[0]};
  const Matrix destination = {to.data, to.dtype, rows.size, columns.size, rows.strides[1], columns.strides[1]};

  // Threads share out blocks: long rows, or squares for a transposition.
  constexpr std::int64_t kSquareSide = 256, kRowElements = 16384, kTinyElements = 1024;
  const bool is_turned = is_column_major(source) || is_column_major(destination);
  const std::int64_t elements = is_tiny && outer.rank() > 0 ? kTinyElements
                                : is_turned                 ? kSquareSide * kSquareSide
                                                            : kRowElements;
  const std::int64_t width = std::min(columns.size, is_turned ? std::max(kSquareSide, elements / rows.size) : elements);
  const BlockGrid grid(outer.count(), {rows.size, columns.size}, {elements / width, width}, is_tiny);
  const int threads = threads_for(kNanosecondsPerElement * static_cast<double>(element_count(to.shape)));
  parallel_for(grid.tasks(), 1, threads, [&](Share share) {
    for (std::int64_t task = share.begin; task < share.end; ++task) {
      const BlockGrid::Block block = grid.at(task);
      const auto offsets = outer.offsets(block.matrix);
      copy_matrix(set, block.of(source.moved(offsets[0])), block.of(destination.moved(offsets[1])));
    }
  });
  return {set.name, from.dtype == to.dtype ? "copy" : "convert"};
}

}  // namespace mantissa::cpu
