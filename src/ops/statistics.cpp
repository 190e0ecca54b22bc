// The reductions that are made of others: any, all, var, logsumexp and nonzero.
#include <algorithm>
#include <array>

#include "base/check.h"
#include "mantissa/create.h"
#include "mantissa/elementwise.h"
#include "mantissa/indexing.h"
#include "mantissa/reduce.h"
#include "mantissa/top_k.h"
#include "mantissa/views.h"
#include "ops/composed.h"
#include "ops/reduce.h"

namespace mantissa {
namespace {

Tensor any_or_all(const Op& op, const Tensor& x, const Axes& axes, const ReduceOptions& options, bool is_all) {
  const SplitAxes split = split_axes(op, view_of(x), axes, options.keep_dims);
  const DType dtype = op.result_dtype(options.dtype.value_or(DType::boolean));
  return composed(op, OpKind::reduction, {&x}, static_cast<double>(x.size()), [&] {
    if (x.size() == 0) return full(split.result, is_all ? 1 : 0, {.dtype = dtype, .device = x.device()});
    // No uint8 is below 0, so its extremes tell as much as those of a copy in booleans.
    if (x.dtype() == DType::uint8 && dtype == DType::boolean)
      return (is_all ? min : max)(x, axes, {options.keep_dims}).astype(dtype);
    return (is_all ? min : max)(x.astype(DType::boolean), axes, {options.keep_dims, dtype});
  });
}

DType real_result(const Op& op, const Tensor& x, std::optional<DType> named) {
  return op.result_dtype(named.value_or(is_float(x.dtype()) ? x.dtype() : op.default_dtype()), {x.dtype()});
}

/// A row for each axis, with the indices of the true elements.
Tensor indices_on_host(const Op& op, const Tensor& flags) {
  const std::int64_t count = sum(flags).item<std::int64_t>();
  Tensor table = op.allocate({flags.rank(), count}, DType::int64, flags.device());
  if (count == 0) return table;
  const Tensor contiguous = flags.contiguous();
  const auto* bytes = static_cast<const std::uint8_t*>(contiguous.device_data());
  const Shape shape = flags.shape();
  const std::size_t last = shape.size() - 1;
  const std::int64_t length = shape[last];
  auto* const rows = table.mutable_data<std::int64_t>();
  std::int64_t* const last_row = rows + (flags.rank() - 1) * count;
  std::array<std::int64_t, kMaxRank> outer = {};
  for (std::int64_t found = 0; found < count; bytes += length) {
    const std::int64_t before = found;
    for (std::int64_t i = 0; i < length && found < count; ++i) {
      last_row[found] = i;
      found += bytes[i] != 0 ? 1 : 0;
    }
    for (std::size_t axis = 0; axis < last; ++axis)
      std::fill_n(rows + static_cast<std::int64_t>(axis) * count + before, found - before, outer[axis]);
    for (std::size_t axis = last; axis-- > 0 && ++outer[axis] == shape[axis];) outer[axis] = 0;
  }
  return table;
}

}  // namespace

Tensor any(const Tensor& x, Axes axes, ReduceOptions options) { return any_or_all(Op("any"), x, axes, options, false); }
Tensor all(const Tensor& x, Axes axes, ReduceOptions options) { return any_or_all(Op("all"), x, axes, options, true); }

Tensor var(const Tensor& x, Axes axes, VarianceOptions options) {
  const Op op("var");
  const std::int64_t length = split_axes(op, view_of(x), axes, options.keep_dims).length;
  require(options.ddof >= 0, "var: ddof cannot be negative: {}", options.ddof);
  const DType dtype = real_result(op, x, options.dtype);
  return composed(op, OpKind::reduction, {&x}, 6 * static_cast<double>(x.size()), [&] {
    const Tensor wide = x.astype(is_float(x.dtype()) ? float_arithmetic(x.dtype()) : DType::fp64);
    const Tensor rough = mean(wide, axes, {.keep_dims = true});
    const Tensor center = rough + mean(wide - rough, axes, {.keep_dims = true});
    const Tensor squares = sum(pow(wide - center, 2), axes, {.keep_dims = options.keep_dims});
    return in_dtype(op, squares / std::max<std::int64_t>(length - options.ddof, 0), dtype);
  });
}

Tensor logsumexp(const Tensor& x, Axes axes, ReduceOptions options) {
  const Op op("logsumexp");
  const Shape shape = split_axes(op, view_of(x), axes, options.keep_dims).result;
  const DType dtype = real_result(op, x, options.dtype),
              arithmetic = float_arithmetic(is_float(x.dtype()) ? x.dtype() : op.default_dtype());
  op.require_own_math(arithmetic);
  return composed(op, OpKind::reduction, {&x}, kFlopsOfMath * static_cast<double>(x.size()), [&] {
    if (x.size() == 0) return in_dtype(op, log(zeros(shape, {.dtype = arithmetic, .device = x.device()})), dtype);
    const Tensor greatest = max(x, axes, {.keep_dims = true, .dtype = arithmetic});
    const Tensor center = where(isfinite(greatest), greatest, 0);
    return in_dtype(op, log(sum(exp(x - center), axes, {.keep_dims = options.keep_dims})) + reshape(center, shape),
                    dtype);
  });
}

std::vector<Tensor> nonzero(const Tensor& x) {
  const Op op("nonzero");
  require(x.rank() > 0, "nonzero: a scalar has no indices; give it an axis with reshape");
  const Tensor table = composed(op, OpKind::indexing, {&x}, 0, [&] {
    if (!is_gpu(x.device())) return indices_on_host(op, x.astype(DType::boolean));
    const Tensor flags = reshape(x.astype(DType::boolean), {x.size()});
    Tensor rest = top_k(flags, sum(flags).item<std::int64_t>()).indices;
    if (x.rank() == 1) return expand_dims(rest, 0);
    std::vector<Tensor> indices(x.shape().size());
    for (std::size_t axis = indices.size() - 1; axis > 0; --axis) {
      const std::int64_t size = std::max<std::int64_t>(x.shape()[axis], 1);
      const Tensor outer = floor_divide(rest, size);
      indices[axis] = rest - outer * size;
      rest = outer;
    }
    indices[0] = rest;
    return stack(indices);
  });
  std::vector<Tensor> indices(x.shape().size());
  for (std::size_t axis = 0; axis < indices.size(); ++axis)
    indices[axis] = select(table, 0, static_cast<std::int64_t>(axis));
  return indices;
}

}  // namespace mantissa
