#include "mantissa/arrange.h"

#include <algorithm>

#include "base/check.h"
#include "base/numbers.h"
#include "mantissa/create.h"
#include "mantissa/elementwise.h"
#include "mantissa/indexing.h"
#include "mantissa/top_k.h"
#include "mantissa/views.h"
#include "ops/composed.h"

namespace mantissa {
namespace {

Tensor sorted_part(const Op& op, const Tensor& x, SortOptions options, Tensor TopK::*part) {
  const std::int64_t length = x.shape()[check_axis(op.name(), options.axis, x.shape().size())];
  return composed(op, OpKind::top_k, {&x}, 0, [&] {
    return top_k(x, length, {options.axis, options.descending}).*part;
  });
}

/// Zero bytes are a zero in every dtype.
Tensor triangle_on_host(const Op& op, const Tensor& x, std::int64_t diagonal, bool is_lower) {
  Tensor result = op.allocate(x.shape(), x.dtype(), x.device());
  const std::int64_t rows = x.dim(-2), columns = x.dim(-1), size = size_of(x.dtype());
  // Only these columns keep an element.
  const std::int64_t first = is_lower ? 0 : std::max<std::int64_t>(diagonal, 0),
                     end = is_lower ? rows + diagonal : columns;
  slice(result, -1, first, end).assign(slice(x, -1, first, end));
  auto* line = static_cast<std::byte*>(result.device_data());
  for (std::int64_t matrix = x.size() / (rows * columns); matrix > 0; --matrix) {
    for (std::int64_t row = 0; row < rows; ++row, line += columns * size) {
      std::byte* const border = line + std::clamp<std::int64_t>(row + diagonal + (is_lower ? 1 : 0), 0, columns) * size;
      std::fill(is_lower ? border : line, is_lower ? line + columns * size : border, std::byte{0});
    }
  }
  return result;
}

Tensor triangle(const Op& op, const Tensor& x, std::int64_t diagonal, bool is_lower) {
  require(x.rank() >= 2, "{}: it needs at least two axes, but the shape is {}", op.name(), x.shape());
  return composed(op, OpKind::copy, {&x}, 0, [&] {
    if (x.size() == 0) return x.copy();
    const std::int64_t rows = x.dim(-2), columns = x.dim(-1), first = std::clamp(diagonal, -rows, columns);
    if (!is_gpu(x.device())) return triangle_on_host(op, x, first, is_lower);
    const TensorOptions options = {.dtype = DType::int64, .device = x.device()};
    const Tensor on_diagonal = expand_dims(arange(first, first + rows, 1, options), 1),
                 column = arange(0, columns, options);
    return where(is_lower ? column <= on_diagonal : column >= on_diagonal, x, false);
  });
}

std::int64_t times_count(const Op& op, std::int64_t size, std::int64_t count) {
  require(count >= 0, "{}: a count cannot be negative: {}", op.name(), count);
  require(!__builtin_mul_overflow(size, count, &size), "{}: an axis would be longer than 2^63", op.name());
  return size;
}

/// The shape, in which one axis has grown by a factor. The elements of x from `first_inner` on are repeated as a whole.
Tensor repeated_within(const Op& op, const Tensor& x, std::size_t first_inner, const Shape& shape) {
  Tensor result = op.allocate(shape, x.dtype(), x.device());
  if (result.size() == 0) return result;
  const std::int64_t outer = element_count(leading(x.shape(), first_inner));
  reshape(result, {outer, -1, x.size() / outer}).assign(reshape(x, {outer, 1, -1}));
  return result;
}

Tensor taken_at(const Tensor& x, const std::vector<std::int64_t>& indices, std::size_t axis) {
  return take(x, tensor(indices, {std::ssize(indices)}, {.device = Device::cpu()}), static_cast<int>(axis));
}

/// The element that stands at a position before, within or after an axis of this size.
std::int64_t source_of_padding(PadMode mode, std::int64_t position, std::int64_t size) {
  if (mode == PadMode::edge || size == 1) return std::clamp<std::int64_t>(position, 0, size - 1);
  const std::int64_t period = mode == PadMode::wrap ? size : 2 * size - 2,
                     phase = (position % period + period) % period;
  return phase < size ? phase : period - phase;
}

}  // namespace

Tensor sort(const Tensor& x, SortOptions options) { return sorted_part(Op("sort"), x, options, &TopK::values); }
Tensor argsort(const Tensor& x, SortOptions options) { return sorted_part(Op("argsort"), x, options, &TopK::indices); }

Tensor tril(const Tensor& x, std::int64_t diagonal) { return triangle(Op("tril"), x, diagonal, true); }
Tensor triu(const Tensor& x, std::int64_t diagonal) { return triangle(Op("triu"), x, diagonal, false); }

Tensor repeat(const Tensor& x, std::int64_t count, std::optional<int> axis) {
  const Op op("repeat");
  Shape shape = axis ? x.shape() : Shape{x.size()};
  const std::size_t along = check_axis(op.name(), axis.value_or(0), shape.size());
  shape[along] = times_count(op, shape[along], count);
  return composed(op, OpKind::copy, {&x}, 0,
                  [&] { return repeated_within(op, x, axis ? along + 1 : x.shape().size(), shape); });
}

Tensor repeat(const Tensor& x, const Tensor& counts, std::optional<int> axis) {
  const Op op("repeat");
  Shape shape = axis ? x.shape() : Shape{x.size()};
  const std::size_t along = check_axis(op.name(), axis.value_or(0), shape.size());
  require(!is_float(counts.dtype()) && counts.rank() <= 1 && (counts.size() == 1 || counts.size() == shape[along]),
          "repeat: the counts must be one integer or {}, but are {} of shape {}", shape[along], counts.dtype(),
          counts.shape());
  if (counts.size() == 1) return repeat(x, counts.item<std::int64_t>(), axis);
  return composed(op, OpKind::copy, {&x, &counts}, 0, [&] {
    const std::vector<std::int64_t> each = counts.to_vector<std::int64_t>();
    std::int64_t total = 0;
    for (const std::int64_t count : each)
      require(!__builtin_add_overflow(total, times_count(op, 1, count), &total),
              "repeat: an axis would be longer than 2^63");
    const Tensor indices = op.allocate({total}, DType::int64, Device::cpu());
    auto* next = indices.mutable_data<std::int64_t>();
    for (std::size_t i = 0; i < each.size(); ++i) next = std::fill_n(next, each[i], static_cast<std::int64_t>(i));
    return take(axis ? x : reshape(x, shape), indices, static_cast<int>(along));
  });
}

Tensor tile(const Tensor& x, Shape counts) {
  const Op op("tile");
  Tensor result = x;
  while (result.shape().size() < counts.size()) result = expand_dims(result, 0);
  while (counts.size() < result.shape().size()) counts = with_axis(counts, 0, 1);
  Shape whole = result.shape();
  for (std::size_t axis = 0; axis < counts.size(); ++axis) whole[axis] = times_count(op, whole[axis], counts[axis]);
  check_shape(op.name(), whole, x.dtype());
  return composed(op, OpKind::copy, {&x}, 0, [&] {
    if (element_count(whole) == 0) return op.allocate(whole, x.dtype(), x.device());
    if (whole == result.shape()) return result.copy();
    for (std::size_t axis = counts.size(); axis-- > 0;) {
      Shape shape = result.shape();
      shape[axis] = whole[axis];
      if (counts[axis] != 1) result = repeated_within(op, result, axis, shape);
    }
    return result;
  });
}

Tensor pad(const Tensor& x, const std::vector<std::pair<std::int64_t, std::int64_t>>& widths,
           const PadOptions& options) {
  const Op op("pad");
  const Shape inner = x.shape();
  require(widths.size() == 1 || widths.size() == inner.size(), "pad: shape {} needs one pair of widths or {}, not {}",
          inner, inner.size(), widths.size());
  require(options.mode <= PadMode::wrap, "pad: the mode is none of its enumerators");
  Shape shape = inner, starts = inner;
  for (std::size_t axis = 0; axis < inner.size(); ++axis) {
    const auto [before, after] = widths[widths.size() == 1 ? 0 : axis];
    require(before >= 0 && after >= 0, "pad: a width cannot be negative: {} and {} for axis {}", before, after, axis);
    require(!__builtin_add_overflow(before, inner[axis], &shape[axis]) &&
                !__builtin_add_overflow(shape[axis], after, &shape[axis]),
            "pad: axis {} would be longer than 2^63", axis);
    require(options.mode == PadMode::constant || inner[axis] > 0 || shape[axis] == 0,
            "pad: axis {} of shape {} is empty, so only a constant can pad it", axis, inner);
    starts[axis] = before;
  }
  return composed(op, OpKind::copy, {&x}, 0, [&] {
    Tensor result = op.allocate(shape, x.dtype(), x.device());
    if (result.size() == 0) return result;
    const auto part_of = [&](std::size_t first_cut) {
      View view = view_of(result);
      for (std::size_t axis = first_cut; axis < inner.size(); ++axis)
        view = narrowed(view, axis, starts[axis], inner[axis]);
      return with_view(result, view);
    };
    part_of(0).assign(x);
    // Each axis is padded across the earlier ones' padding too, which fills the corners.
    for (std::size_t axis = 0; axis < inner.size(); ++axis) {
      const Tensor band = part_of(axis + 1);
      for (const auto& [begin, end] :
           {std::pair<std::int64_t, std::int64_t>(0, starts[axis]), {starts[axis] + inner[axis], shape[axis]}}) {
        if (begin == end) continue;
        std::vector<std::int64_t> sources;
        for (std::int64_t i = begin; i < end && options.mode != PadMode::constant; ++i)
          sources.push_back(starts[axis] + source_of_padding(options.mode, i - starts[axis], inner[axis]));
        slice(band, static_cast<int>(axis), begin, end)
            .assign(sources.empty() ? options.value : taken_at(band, sources, axis));
      }
    }
    return result;
  });
}

}  // namespace mantissa
