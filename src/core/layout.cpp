#include "core/layout.h"

#include <algorithm>
#include <cstdlib>
#include <ostream>
#include <utility>

#include "base/check.h"

namespace mantissa {

AddressRange address_range(const View& view) {
  std::int64_t below = 0;
  std::int64_t above = 1;
  for (std::size_t axis = 0; axis < view.shape.size(); ++axis) {
    const std::int64_t reach = (view.shape[axis] - 1) * view.strides[axis];
    (reach < 0 ? below : above) += reach;
  }
  const auto origin = reinterpret_cast<std::intptr_t>(view.data);
  return {origin + below * size_of(view.dtype), origin + above * size_of(view.dtype)};
}

void Shape::throw_too_many_axes() const {
  fail("Shape: a tensor has at most {} axes, and {} is full", kMaxRank, *this);
}

void Shape::throw_no_such_axis(std::size_t axis) const { fail("Shape: {} has no axis {}", *this, axis); }

std::string to_string(const Shape& shape) {
  std::string sizes = "[";
  for (const std::int64_t size : shape) sizes.append(sizes.size() > 1 ? ", " : "").append(std::to_string(size));
  return sizes + "]";
}

std::ostream& operator<<(std::ostream& stream, const Shape& shape) { return stream << to_string(shape); }

bool is_valid_shape(const Shape& shape, DType dtype) {
  std::int64_t bytes = size_of(dtype);
  return std::ranges::all_of(shape, [&](std::int64_t size) {
    return size == 0 || (size > 0 && !__builtin_mul_overflow(bytes, size, &bytes));
  });
}

void check_shape(const char* op, const Shape& shape, DType dtype) {
  if (is_valid_shape(shape, dtype)) return;
  require(std::ranges::min(shape) >= 0, "{}: sizes cannot be negative: {}", op, shape);
  fail("{}: shape {} of {} has more than 2^63 bytes", op, shape, dtype);
}

std::size_t check_axis(const char* op, int axis, std::size_t rank) {
  const auto count = static_cast<int>(rank);
  require(axis >= -count && axis < count, "{}: axis {} is out of range for rank {}", op, axis, rank);
  return static_cast<std::size_t>(axis < 0 ? axis + count : axis);
}

Shape row_major_strides(const Shape& shape) {
  Shape strides = shape;
  set_row_major_strides(strides);
  return strides;
}

bool is_row_major(const View& view) {
  std::int64_t stride = 1;
  for (std::size_t axis = view.shape.size(); axis-- > 0;) {
    if (view.shape[axis] != 1 && view.strides[axis] != stride) return element_count(view.shape) == 0;
    stride *= view.shape[axis];
  }
  return true;
}

View host_view(const void* data, const Shape& shape, DType dtype) {
  return {static_cast<std::byte*>(const_cast<void*>(data)), shape, row_major_strides(shape), dtype, Device()};
}

Shape leading(const Shape& shape, std::size_t count) {
  Shape result;
  for (std::size_t axis = 0; axis < count; ++axis) result.push_back(shape[axis]);
  return result;
}

Shape without_axis(const Shape& shape, std::size_t axis) {
  Shape result = leading(shape, axis);
  for (++axis; axis < shape.size(); ++axis) result.push_back(shape[axis]);
  return result;
}

Shape with_axis(const Shape& shape, std::size_t axis, std::int64_t size) {
  Shape result = leading(shape, axis);
  result.push_back(size);
  for (; axis < shape.size(); ++axis) result.push_back(shape[axis]);
  return result;
}

View narrowed(View view, std::size_t axis, std::int64_t start, std::int64_t count) {
  view.shape[axis] = count;
  if (element_count(view.shape) > 0) view.data += start * view.strides[axis] * size_of(view.dtype);
  return view;
}

View reversed(const View& view) {
  View result = view;
  for (std::size_t axis = 0, other = view.shape.size(); other-- > 0; ++axis) {
    result.shape[axis] = view.shape[other];
    result.strides[axis] = view.strides[other];
  }
  return result;
}

View transposed(View view) {
  const std::size_t rows = view.shape.size() - 2;
  std::swap(view.shape[rows], view.shape[rows + 1]);
  std::swap(view.strides[rows], view.strides[rows + 1]);
  return view;
}

View with_axis_last(View view, std::size_t axis) {
  if (axis + 1 == view.shape.size()) return view;
  for (Shape* values : {&view.shape, &view.strides}) {
    const std::int64_t moved = (*values)[axis];
    *values = without_axis(*values, axis);
    values->push_back(moved);
  }
  return view;
}

std::optional<Shape> broadcast_shapes(const Shape& a, const Shape& b) {
  const Shape& shorter = a.size() < b.size() ? a : b;
  Shape result = a.size() < b.size() ? b : a;
  for (std::size_t axis = 0; axis < shorter.size(); ++axis) {
    std::int64_t& size = result[result.size() - shorter.size() + axis];
    if (size == 1) size = shorter[axis];
    if (shorter[axis] != 1 && shorter[axis] != size) return std::nullopt;
  }
  return result;
}

std::optional<View> broadcast_view(const View& view, const Shape& shape) {
  if (shape.size() < view.shape.size()) return std::nullopt;
  const std::size_t added = shape.size() - view.shape.size();
  View result = {view.data, shape, shape, view.dtype, view.device};
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const std::int64_t size = axis < added ? 1 : view.shape[axis - added];
    if (size != 1 && size != shape[axis]) return std::nullopt;
    result.strides[axis] = axis >= added && size == shape[axis] ? view.strides[axis - added] : 0;
  }
  return result;
}

View without_repeats(View view) {
  for (std::size_t axis = 0; axis < view.shape.size(); ++axis) {
    if (view.strides[axis] == 0) view.shape[axis] = std::min<std::int64_t>(view.shape[axis], 1);
  }
  return view;
}

std::optional<Shape> strides_for_reshape(const View& view, const Shape& shape) {
  if (is_row_major(view)) return row_major_strides(shape);
  JointLayout<1> merged = joint_layout(view.shape.size(), view);

  // From the inside out, the new axes must split each merged axis exactly.
  Shape strides = shape;
  JointLayout<1>::Axis rest = {1, {1}};
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    if (rest.size == 1 && shape[axis] != 1) rest = merged.take_innermost();
    if (rest.size % shape[axis] != 0) return std::nullopt;
    strides[axis] = rest.strides[0];
    rest = {rest.size / shape[axis], {rest.strides[0] * shape[axis]}};
  }
  return strides;
}

bool may_repeat_elements(const View& view) {
  if (is_row_major(view)) return false;
  // No element repeats if each axis steps over all that the axes with smaller strides reach.
  for (std::size_t axis = 0; axis < view.shape.size(); ++axis) {
    const std::int64_t step = std::abs(view.strides[axis]);
    std::int64_t reach = 0;
    for (std::size_t other = 0; other < view.shape.size(); ++other) {
      const std::int64_t other_step = std::abs(view.strides[other]);
      if (other != axis && other_step <= step) reach += (view.shape[other] - 1) * other_step;
    }
    if (view.shape[axis] > 1 && step <= reach) return true;
  }
  return false;
}

bool may_overlap(const View& a, const View& b) {
  // The host and all GPUs share one address space, so views on different devices never meet.
  if (element_count(a.shape) == 0 || element_count(b.shape) == 0) return false;
  const auto [a_begin, a_end] = address_range(a);
  const auto [b_begin, b_end] = address_range(b);
  return a_begin < b_end && b_begin < a_end;
}

void for_each_piece(const View& view, std::int64_t most, FunctionRef<void(const View&)> use) {
  const std::int64_t count = element_count(view.shape);
  if (count == 0) return;
  if (count <= most) return use(view);
  std::size_t axis = 0;
  while (view.shape[axis] == 1) ++axis;
  const std::int64_t size = view.shape[axis], step = std::max<std::int64_t>(most / (count / size), 1);
  for (std::int64_t start = 0; start < size; start += step) {
    for_each_piece(narrowed(view, axis, start, std::min(step, size - start)), most, use);
  }
}

}  // namespace mantissa
