// Elementwise ops, in blocks of rows and columns.
//
// A kernel takes only operands of its own dtype whose rows are contiguous, or are one *repeated* element. Any other
// operand or result is *staged*: it passes through a buffer in the L1 cache. So the kernels need no form for each dtype
// and layout. A block whose rows are narrower than a vector is *flat*: its rows are laid end to end, as one row.
//
// Where the result alone is transposed, a block is a *band*: a few long rows, staged in the L2 cache. The hardware then
// prefetches the operands, which it does not for the short rows of a square.
#include "cpu/map.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "base/numbers.h"
#include "base/parallel.h"
#include "cpu/block_grid.h"
#include "cpu/caches.h"
#include "cpu/copy.h"
#include "cpu/map_method.h"
#include "cpu/memory.h"
#include "cpu/move.h"

namespace mantissa::cpu {
namespace {

using kernels::kMostOperands;

constexpr std::size_t kOut = kMostOperands;
/// Staged blocks must all fit the L1 cache. Others are only large enough to repay their call.
constexpr std::int64_t kStagedBytes = 8192, kDirectElements = 16384;
/// The size of a band, and of one of its columns, which becomes a piece of a row of the result.
constexpr std::int64_t kBandBytes = 128 << 10, kBandColumnBytes = 128, kLeastBandColumns = 128;
/// One core's rough time, which decides the number of threads.
constexpr double kNanosecondsPerMappedElement = 0.4;

using Layout = JointLayout<kMostOperands + 1>;
using Matrices = std::array<Matrix, kMostOperands + 1>;  // The operands, and then the result. Unused ones have no data.

/// Computes blocks on one thread, and owns that thread's buffers.
class BlockMapper {
 public:
  /// `band` is the memory for a band of the result, or null if the blocks are not bands.
  // NOLINTNEXTLINE(*-member-init): the buffers.
  BlockMapper(const KernelSet& set, const MapMethod& method, bool streams, std::byte* band)
      : set_(set), method_(method), streams_(streams), band_(band) {}

  void map(const Matrices& block) {
    const Matrix& out = block[kOut];
    // A flat block is padded if all its rows together are still narrower than a vector.
    const bool is_flat = out.columns < method_.least_columns;
    kernels::MapBlock call = {{}, out.data, out.row_stride, out.rows, out.columns, streams_};
    if (is_flat) {
      call.columns = std::max(out.rows * out.columns, method_.least_columns);
      call.rows = 1;
    }
    for (std::size_t i = 0; i < kMostOperands && block[i].data != nullptr; ++i)
      call.operands[i] = readable(i, block[i], is_flat);
    if (out.dtype == method_.result && fits_kernel(out, is_flat)) return method_.kernel(call);
    Matrix staged = buffer(kOut, out, method_.result);
    if (band_ != nullptr) staged.data = band_;
    call.streams = false;
    call.out = staged.data;
    call.out_row_stride = staged.row_stride;
    method_.kernel(call);
    copy_matrix(set_, staged, out);
  }

 private:
  [[nodiscard]] bool fits_kernel(const Matrix& matrix, bool is_flat) const {
    if (!is_flat) return matrix.column_stride == 1;
    return matrix.column_stride == 1 && matrix.row_stride == matrix.columns &&
           matrix.rows * matrix.columns >= method_.least_columns;
  }

  /// The operand as the kernel can read it: where it lies, or staged. Repeated rows and elements are staged only once.
  kernels::MapOperand readable(std::size_t operand, Matrix matrix, bool is_flat) {
    const bool has_one_row = matrix.rows == 1 || matrix.row_stride == 0;
    const bool is_repeated = matrix.column_stride == 0 && (!is_flat || has_one_row);
    const DType dtype = is_repeated ? method_.repeated : method_.operands;
    if (matrix.dtype == dtype && (is_repeated || fits_kernel(matrix, is_flat))) {
      return {matrix.data, matrix.row_stride, is_repeated};
    }
    if (is_repeated) matrix.columns = 1;
    if (has_one_row && (is_repeated || !is_flat)) matrix.rows = 1;
    const Matrix staged = buffer(operand, matrix, dtype);
    // A broadcast operand is often the same as in the block before, and is then still in its buffer.
    if (std::exchange(held_[operand], matrix) != matrix) {
      if (is_flat) std::memset(staged.data, 0, kernels::kLeastMapColumns * sizeof(double));
      copy_matrix(set_, matrix, staged);
    }
    return {staged.data, matrix.rows == 1 ? 0 : staged.row_stride, is_repeated};
  }

  Matrix buffer(std::size_t index, const Matrix& like, DType dtype) {
    return {buffers_[index], dtype, like.rows, like.columns, like.columns, 1};
  }

  const KernelSet& set_;
  const MapMethod& method_;
  bool streams_;
  std::byte* band_;
  std::array<Matrix, kMostOperands> held_;
  alignas(64) std::byte buffers_[kMostOperands + 1][kStagedBytes];
};

/// The axis along which an operand is contiguous, if it is strided along the columns.
std::optional<std::size_t> transposed_axis(const Layout& layout, const Layout::Axis& columns) {
  for (std::size_t axis = 0; axis < layout.rank(); ++axis) {
    for (std::size_t i = 0; i < kMostOperands; ++i) {
      if (layout.axis(axis).strides[i] == 1 && std::abs(columns.strides[i]) > 1) return axis;
    }
  }
  return std::nullopt;
}

/// How many fewer bytes must be transposed for each element if the kernel goes down the columns.
std::int64_t saved_by_turning(const Matrices& whole) {
  std::int64_t saved = 0;
  for (const Matrix& matrix : whole) {
    if (matrix.data == nullptr || matrix.row_stride == 0 || matrix.column_stride == 0) continue;
    saved += size_of(matrix.dtype) * ((matrix.row_stride == 1 ? 1 : 0) - (matrix.column_stride == 1 ? 1 : 0));
  }
  return saved;
}

BlockGrid::Size choose_block(const Matrices& whole, const MapMethod& method) {
  const std::int64_t rows = whole[kOut].rows, columns = whole[kOut].columns;
  // The bytes of the widest element that is staged, and of one that is transposed. They are 0 for none.
  std::int64_t staged = columns < method.least_columns ? size_of(method.operands) : 0, transposed = 0;
  for (std::size_t i = 0; i < whole.size(); ++i) {
    const Matrix& matrix = whole[i];
    if (matrix.data == nullptr || (i != kOut && matrix.row_stride == 0 && matrix.column_stride == 0)) continue;
    const DType dtype = i == kOut ? method.result : method.operands;
    const bool is_strided = matrix.column_stride != 0 && matrix.column_stride != 1;
    if (is_strided || matrix.dtype != dtype) staged = std::max(staged, size_of(dtype));
    if (is_strided && matrix.row_stride == 1) transposed = std::min(size_of(dtype), size_of(matrix.dtype));
  }
  const std::int64_t elements = staged > 0 ? kStagedBytes / staged : kDirectElements;
  const BlockGrid::Size square = transposed_block({rows, columns}, elements, transposed);
  const std::int64_t width = transposed > 0 ? square.columns : std::min(columns, elements);
  // The last block of a wide matrix may be narrower than a vector. It is then staged, and so must fit the buffers. So
  // must a repeated element for each row.
  const bool has_narrow_end = columns % width != 0 && columns % width < method.least_columns;
  const std::int64_t most_rows =
      kStagedBytes / (has_narrow_end ? size_of(method.operands) * method.least_columns : size_of(method.repeated));
  return {std::min(transposed > 0 ? square.rows : elements / width, most_rows), width};
}

std::optional<BlockGrid::Size> choose_band(const Matrices& whole, const MapMethod& method) {
  const Matrix& out = whole[kOut];
  const auto is_ready = [&](const Matrix& matrix) {
    return matrix.data == nullptr || matrix.column_stride == 0 ||
           (matrix.column_stride == 1 && matrix.dtype == method.operands);
  };
  if (!is_column_major(out) || out.rows * out.columns <= kDirectElements || out.columns < kLeastBandColumns ||
      !std::all_of(whole.begin(), whole.begin() + kOut, is_ready)) {
    return std::nullopt;
  }
  const std::int64_t size = size_of(method.result), rows = std::min(out.rows, kBandColumnBytes / size);
  std::int64_t columns = divide_up(out.columns, divide_up(out.columns, kBandBytes / size / rows));
  // A last band that is narrower than a vector would have to stage its operands.
  while (out.columns % columns != 0 && out.columns % columns < method.least_columns) --columns;
  return BlockGrid::Size{rows, columns};
}

/// Turns the matrices if the kernel had better go down their columns. It returns the size of a band, if that suits.
std::optional<BlockGrid::Size> orient(Matrices& whole, const MapMethod& method) {
  const std::int64_t saved = saved_by_turning(whole);
  if (saved < 0 || whole[kOut].rows < method.least_columns) return std::nullopt;
  Matrices turned = whole;
  for (Matrix& matrix : turned) matrix = matrix.transposed();
  const std::optional<BlockGrid::Size> band = choose_band(turned, method);
  if (band || saved > 0) whole = turned;
  return band;
}

/// Computes a small op in one call if all operands have its arithmetic and the result's layout, and returns whether it
/// did. Planning blocks would take longer than such an op.
bool map_if_simple(const KernelSet& set, const MapProblem& problem) {
  const View& out = problem.out;
  const std::int64_t count = element_count(out.shape);
  if (count < kernels::kLeastMapColumns || count > kDirectElements) return false;
  const MapMethod method = plain_map_method(set, problem);
  if (out.dtype != method.result) return false;
  kernels::MapBlock call = {{}, out.data, 0, 1, count};
  for (std::size_t i = 0; i < kMostOperands; ++i) {
    const auto& [tensor, number] = problem.operands[i];
    if (number) call.operands[i] = {&*number, 0, true};
    if (tensor == nullptr) continue;
    if (tensor->dtype != method.operands || element_count(tensor->shape) != count || !is_row_major(*tensor))
      return false;
    call.operands[i] = {tensor->data, 0, false};
  }
  method.kernel(call);
  return true;
}

}  // namespace

Execution map(const KernelSet& set, const MapProblem& problem) {
  if (map_if_simple(set, problem)) return {set.name, "elementwise"};
  if (changes_nothing(problem)) return copy(set, *problem.operands[0].tensor, problem.out);
  Layout outer = broadcast_layout(problem);
  const MapMethod method = choose_map_method(set, problem);
  const Layout::Axis columns = outer.take_innermost();
  const std::size_t row_axis = transposed_axis(outer, columns).value_or(outer.rank() - 1);
  const bool is_tiny = outer.rank() == 0 || outer.axis(row_axis).size * columns.size < kLeastMatrixElements;
  const Layout::Axis rows = is_tiny ? outer.take_longest() : outer.take_axis(row_axis);
  Matrices whole;
  const auto describe = [&](std::size_t i, const void* data, DType dtype) {
    whole[i] = {static_cast<std::byte*>(const_cast<void*>(data)),
                dtype,
                rows.size,
                columns.size,
                rows.strides[i],
                columns.strides[i]};
  };
  for (std::size_t i = 0; i < kMostOperands; ++i) {
    const auto& [tensor, number] = problem.operands[i];
    if (tensor != nullptr) describe(i, tensor->data, tensor->dtype);
    if (number) describe(i, &*number, method.repeated);
  }
  describe(kOut, problem.out.data, problem.out.dtype);

  const std::optional<BlockGrid::Size> band = orient(whole, method);
  const BlockGrid grid(outer.count(), {whole[kOut].rows, whole[kOut].columns},
                       band ? *band : choose_block(whole, method), is_tiny);
  const int threads =
      threads_for(kNanosecondsPerMappedElement * static_cast<double>(outer.count() * rows.size * columns.size));
  const bool streams = exceeds_caches(byte_count(problem.out.shape, problem.out.dtype));
  std::optional<Workspace> bands;
  if (band) bands.emplace("an elementwise op", threads, band->rows * band->columns * size_of(method.result));
  parallel_for(grid.tasks(), 1, threads, [&](Share share) {
    BlockMapper mapper(set, method, streams, bands ? bands->of_worker(share.worker) : nullptr);
    for (std::int64_t task = share.begin; task < share.end; ++task) {
      const BlockGrid::Block place = grid.at(task);
      const Layout::Offsets offsets = outer.offsets(place.matrix);
      Matrices block;
      for (std::size_t i = 0; i < block.size(); ++i) {
        if (whole[i].data != nullptr) block[i] = place.of(whole[i].moved(offsets[i]));
      }
      mapper.map(block);
    }
  });
  return {set.name, "elementwise"};
}

}  // namespace mantissa::cpu
