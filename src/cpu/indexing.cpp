#include "cpu/indexing.h"

#include <algorithm>
#include <cstring>

#include "base/numbers.h"
#include "base/parallel.h"
#include "common/index.h"
#include "cpu/block_grid.h"

namespace mantissa::cpu {
namespace {

using kernels::wrapped_index;

/// One core's rough time for each element, which decides the number of threads. Copying whole rows is quicker than
/// following an index for each element.
constexpr double kRowCopyNanoseconds = 0.2, kLookUpNanoseconds = 1, kAddNanoseconds = 0.3;
/// A task that owns a part of the slices still reads every index. Shorter slices than this do not repay that.
constexpr std::int64_t kLeastSliceToShare = 16;
/// A shorter innermost axis does not repay a loop of its own. The loops then go along the longest axis, in *pieces* so
/// short that the cache lines which they cut stay cached for the next loop.
constexpr std::int64_t kLeastInnerLength = 8, kPieceLength = 256;
/// A scatter writes anywhere in its lines, so it takes fewer of them at once.
constexpr std::int64_t kScatteredLines = 64;

/// The index is read as bytes, because borrowed indices may be `long long`.
std::int64_t index_at(const std::byte* place) {
  std::int64_t index = 0;
  std::memcpy(&index, place, sizeof index);
  return index;
}

std::int64_t index_at(const View& indices, std::int64_t offset) { return index_at(indices.data + offset * 8); }

/// Writes the share's elements of the result. Each element has kBytes bytes.
template <std::int64_t kBytes>
void gather_range(const GatherProblem& problem, const JointLayout<2>& outer, const JointLayout<2>::Axis& inner,
                  Share share) {
  const auto [source_stride, index_stride] = inner.strides;
  const std::int64_t size = problem.size, stride = problem.stride;
  for (std::int64_t position = share.begin; position < share.end;) {
    const auto [source_offset, index_offset] = outer.offsets(position / inner.size);
    const std::int64_t begin = position % inner.size, count = std::min(inner.size - begin, share.end - position);
    const std::byte* source = problem.source.data + (source_offset + begin * source_stride) * kBytes;
    std::byte* out = problem.out.data + position * kBytes;
    if (index_stride == 0 && source_stride == 1) {
      const std::int64_t index = wrapped_index(index_at(problem.indices, index_offset), size);
      std::memcpy(out, source + index * stride * kBytes, to_size(count * kBytes));
    } else {
      const std::byte* places = problem.indices.data + (index_offset + begin * index_stride) * 8;
      for (std::int64_t i = 0; i < count; ++i) {
        const std::int64_t index = wrapped_index(index_at(places + i * index_stride * 8), size);
        std::memcpy(out + i * kBytes, source + (i * source_stride + index * stride) * kBytes, kBytes);
      }
    }
    position += count;
  }
}

/// The same, where the innermost axis is short. The layout is of the source, the indices and the result.
template <std::int64_t kBytes>
void gather_in_pieces(const GatherProblem& problem, JointLayout<3> others, int threads) {
  const auto along = others.take_longest();
  const BlockGrid grid(others.count(), {1, along.size}, {1, kPieceLength}, /*are_interleaved=*/true);
  parallel_for(grid.tasks(), 1, threads, [&](Share share) {
    const std::int64_t source_step = along.strides[0], index_step = along.strides[1], out_step = along.strides[2];
    const std::int64_t size = problem.size, stride = problem.stride;
    for (std::int64_t task = share.begin; task < share.end; ++task) {
      const BlockGrid::Block piece = grid.at(task);
      const auto offsets = others.offsets(piece.matrix);
      const std::byte* const source = problem.source.data + offsets[0] * kBytes;
      const std::byte* const places = problem.indices.data + offsets[1] * 8;
      std::byte* const out = problem.out.data + offsets[2] * kBytes;
      const auto copy_piece = [&](const auto& index_of) {
#pragma GCC unroll 4
        for (std::int64_t i = piece.column, end = i + piece.size.columns; i < end; ++i)
          std::memcpy(out + i * out_step * kBytes, source + (i * source_step + index_of(i) * stride) * kBytes, kBytes);
      };
      const auto look_up = [&](std::int64_t i) { return wrapped_index(index_at(places + i * index_step * 8), size); };
      index_step == 0 ? copy_piece([only = look_up(0)](std::int64_t /*i*/) { return only; }) : copy_piece(look_up);
    }
  });
}

template <std::int64_t kBytes>
void gather_elements(const GatherProblem& problem) {
  const std::size_t rank = problem.out.shape.size();
  JointLayout<2> outer = joint_layout(rank, problem.source, problem.indices);
  const auto inner = outer.take_innermost();
  const std::int64_t count = element_count(problem.out.shape);
  const bool is_short = inner.size < kLeastInnerLength;
  const int threads = threads_for((inner.strides[1] == 0 && !is_short ? kRowCopyNanoseconds : kLookUpNanoseconds) *
                                  static_cast<double>(count));
  if (is_short)
    return gather_in_pieces<kBytes>(problem, joint_layout(rank, problem.source, problem.indices, problem.out), threads);
  parallel_for(count, 1024, threads, [&](Share share) { gather_range<kBytes>(problem, outer, inner, share); });
}

template <std::int64_t kBytes>
void scatter_lines(const ScatterProblem& problem, const JointLayout<3>& lines, Share share) {
  const auto& [target, indices, values, is_sorted] = problem;
  const std::size_t last = target.shape.size() - 1;
  // The compiler must assume that each write changes the views, so the loop has its own copies.
  const std::int64_t count = indices.shape[last], size = target.shape[last], to_step = target.strides[last] * kBytes;
  const std::int64_t index_step = indices.strides[last] * 8, from_step = values.strides[last] * kBytes;
  for (std::int64_t line = share.begin; line < share.end; ++line) {
    const auto offsets = lines.offsets(line);
    std::byte* const to = target.data + offsets[0] * kBytes;
    const std::byte *places = indices.data + offsets[1] * 8, *from = values.data + offsets[2] * kBytes;
    for (std::int64_t i = 0; i < count; ++i)
      std::memcpy(to + wrapped_index(index_at(places + i * index_step), size) * to_step, from + i * from_step, kBytes);
  }
}

/// The same for lines that lie side by side. A piece of them takes each step together, and so uses whole cache lines.
template <std::int64_t kBytes>
void scatter_across(const ScatterProblem& problem, JointLayout<3> others, int threads) {
  const auto lines = others.take_innermost();
  const BlockGrid grid(others.count(), {1, lines.size}, {1, kScatteredLines}, /*are_interleaved=*/false);
  parallel_for(grid.tasks(), 1, threads, [&](Share share) {
    const auto& [target, indices, values, is_sorted] = problem;
    const std::size_t last = target.shape.size() - 1;
    const std::int64_t size = target.shape[last], stride = target.strides[last];
    const auto [to_step, index_step, from_step] = lines.strides;
    for (std::int64_t task = share.begin; task < share.end; ++task) {
      const BlockGrid::Block piece = grid.at(task);
      const auto offsets = others.offsets(piece.matrix);
      std::byte* const to = target.data + offsets[0] * kBytes;
      for (std::int64_t step = 0; step < indices.shape[last]; ++step) {
        const std::byte* const places = indices.data + (offsets[1] + step * indices.strides[last]) * 8;
        const std::byte* const from = values.data + (offsets[2] + step * values.strides[last]) * kBytes;
        for (std::int64_t i = piece.column, end = i + piece.size.columns; i < end; ++i) {
          const std::int64_t index = wrapped_index(index_at(places + i * index_step * 8), size);
          std::memcpy(to + (i * to_step + index * stride) * kBytes, from + i * from_step * kBytes, kBytes);
        }
      }
    }
  });
}

template <std::int64_t kBytes>
void scatter_elements(const ScatterProblem& problem) {
  const JointLayout<3> lines =
      joint_layout(problem.target.shape.size() - 1, problem.target, problem.indices, problem.values);
  const int threads = threads_for(kLookUpNanoseconds * static_cast<double>(element_count(problem.values.shape)));
  const auto inner = JointLayout<3>(lines).take_innermost();
  if (inner.size >= kLeastInnerLength && inner.strides[1] == 1) return scatter_across<kBytes>(problem, lines, threads);
  parallel_for(lines.count(), 1, threads, [&](Share share) { scatter_lines<kBytes>(problem, lines, share); });
}

template <class T>
void add_elements(T* sums, std::int64_t size, const std::byte* indices, const T* values, std::int64_t count) {
  for (std::int64_t i = 0; i < count; ++i) sums[wrapped_index(index_at(indices + i * 8), size)] += values[i];
}

/// Each task owns a range of the slices of the sums, and adds only the values whose index falls in that range. So no
/// two threads add to the same sum, and each sum gets its values in the order of the indices.
template <class T>
void add_slices(const ScatterAddProblem& problem) {
  const std::int64_t outer = problem.sums.shape[0], size = problem.sums.shape[1], inner = problem.sums.shape[2];
  const std::int64_t count = problem.values.shape[1];
  const int threads = threads_for(kAddNanoseconds * static_cast<double>(element_count(problem.values.shape)));
  const std::int64_t parts = inner < kLeastSliceToShare ? 1 : divide_up(threads, outer),
                     part_size = divide_up(size, parts);
  parallel_for(outer * parts, 1, threads, [&](Share share) {
    for (std::int64_t task = share.begin; task < share.end; ++task) {
      if (inner == 1) {
        add_elements(reinterpret_cast<T*>(problem.sums.data) + task * size, size, problem.indices.data,
                     reinterpret_cast<const T*>(problem.values.data) + task * count, count);
        continue;
      }
      const std::int64_t first = task % parts * part_size, matrix = task / parts;
      for (std::int64_t i = 0; i < count; ++i) {
        const std::int64_t index = wrapped_index(index_at(problem.indices, i), size);
        if (index < first || index >= first + part_size) continue;
        T* __restrict sums = reinterpret_cast<T*>(problem.sums.data) + (matrix * size + index) * inner;
        const T* __restrict values = reinterpret_cast<const T*>(problem.values.data) + (matrix * count + i) * inner;
        for (std::int64_t column = 0; column < inner; ++column) sums[column] += values[column];
      }
    }
  });
}

}  // namespace

void check_indices(const char* op, const View& indices, std::int64_t size) {
  // The first pass has no branch, and so vectorizes. Only an index beyond the axis makes either difference negative.
  const std::int64_t count = element_count(indices.shape);
  std::uint64_t signs = 0;
  for (std::int64_t i = 0; i < count; ++i) {
    const auto index = static_cast<std::uint64_t>(index_at(indices, i));
    signs |= (index + to_size(size)) | (to_size(size) - 1 - index);
  }
  for (std::int64_t i = 0; signs >> 63 != 0 && i < count; ++i) {
    if (!kernels::is_valid_index(index_at(indices, i), size)) fail_on_index(op, index_at(indices, i), size, "");
  }
}

Execution gather(const GatherProblem& problem) {
  const std::int64_t bytes = size_of(problem.out.dtype);
  const auto write = bytes == 1   ? gather_elements<1>
                     : bytes == 2 ? gather_elements<2>
                     : bytes == 4 ? gather_elements<4>
                                  : gather_elements<8>;
  write(problem);
  return {"cpu", "gather"};
}

Execution scatter(const ScatterProblem& problem) {
  const std::int64_t bytes = size_of(problem.target.dtype);
  const auto write = bytes == 1   ? scatter_elements<1>
                     : bytes == 2 ? scatter_elements<2>
                     : bytes == 4 ? scatter_elements<4>
                                  : scatter_elements<8>;
  write(problem);
  return {"cpu", "scatter"};
}

Execution scatter_add(const ScatterAddProblem& problem) {
  const ByAccumulator add = {add_slices<std::uint32_t>, add_slices<std::uint64_t>, add_slices<float>,
                             add_slices<double>};
  add.of(problem.sums.dtype)(problem);
  return {"cpu", "scatter_add"};
}

}  // namespace mantissa::cpu
