// Tensors with short axes, whose ops take other loops: lanes go across the lines, and another axis gives the rows.
#include <cstdlib>

#include "support/data.h"
#include "support/helpers.h"
#include "support/reference_lines.h"

namespace mantissa::testing {
namespace {

/// The elements of x, repeated to a shape.
Array spread(const Array& x, const Shape& shape) {
  Array result = {x.dtype, shape, {}};
  for (const std::size_t position : broadcast_positions(x.shape, shape)) result.bits.push_back(x.bits[position]);
  return result;
}

Array part_of(const Array& batch, std::int64_t index) {
  const Shape shape = {batch.shape[1], batch.shape[2]};
  const auto first = batch.bits.begin() + index % batch.shape[0] * count_of(shape);
  return {batch.dtype, shape, {first, first + count_of(shape)}};
}

TEST(ShortAxes, CopiesOfEachWidthAndTranspositionsOfEachSize) {
  for (const DType dtype : {DType::uint8, DType::fp16, DType::int32, DType::fp64}) {
    for (const Shape& shape :
         std::vector<Shape>{{300, 3}, {3, 300}, {270, 5}, {40, 4, 4}, {17, 33}, {131, 67}, {16, 70}}) {
      const Array x = random_array(dtype, shape, 1, Values::tied);
      for (const Layout layout : kLayouts) {
        const Tensor to = place(constant_array(DType::fp32, shape, 9), layout);
        to.assign(place(x, Layout::column_major));
        ASSERT_TRUE(same_bits(to, reference_astype(x, DType::fp32)) && has_intact_gaps(to, layout)) << shape << layout;
        const Array bits = random_array(dtype, shape, 2, Values::any_bits);
        ASSERT_TRUE(same_bits(place(bits, layout).copy(), bits, /*exact_nans=*/true)) << shape << layout;
      }
    }
  }
}

TEST(ShortAxes, TranspositionsOfColumnsThatShareCacheSets) {
  for (const DType dtype : {DType::uint8, DType::fp16, DType::int32, DType::fp64}) {
    const Array x = random_array(dtype, {1024 / size_of(dtype), 35}, 1, Values::any_bits);
    ASSERT_TRUE(same_bits(place(x, Layout::column_major).copy(), x, /*exact_nans=*/true)) << dtype;
  }
}

/// 1025 rows of bytes make two bands, and 131 columns leave a short last one.
TEST(ShortAxes, LargeTransposedOperands) {
  const Threads threads(2);
  for (const auto& [dtype, shape] : std::vector<std::pair<DType, Shape>>{
           {DType::int8, {1025, 131}}, {DType::bf16, {5700, 3}}, {DType::fp64, {130, 131}}}) {
    const Array a = random_array(dtype, shape, 1), b = random_array(dtype, shape, 2);
    const Array row = random_array(dtype, {shape[1]}, 3);
    Array least = a, positive = a, is_below = constant_array(DType::boolean, shape, 0);
    for (std::size_t i = 0; i < a.bits.size(); ++i) {
      const Exact x = decode(dtype, a.bits[i]);
      if (decode(dtype, b.bits[i]) < x) least.bits[i] = b.bits[i];
      if (x <= 0) positive.bits[i] = 0;
      if (x < decode(dtype, row.bits[i % row.bits.size()])) is_below.bits[i] = 1;
    }
    const Tensor x = place(a, Layout::column_major);
    ASSERT_TRUE(same_bits(minimum(x, place(b, Layout::column_major)), least)) << dtype;
    ASSERT_TRUE(same_bits(relu(x), positive)) << dtype;
    ASSERT_TRUE(same_bits(x < place(row), is_below)) << dtype;
  }
}

TEST(ShortAxes, OperandsBroadcastWithinTinyMatrices) {
  for (const DType dtype : {DType::boolean, DType::int8, DType::fp16, DType::fp32}) {
    for (const auto& [shape, other] : std::vector<std::pair<Shape, Shape>>{
             {{700, 4, 4}, {700, 1, 4}}, {{90, 2, 3}, {90, 2, 1}}, {{3000, 3}, {3}}, {{130, 70}, {130, 1}}}) {
      const Array a = random_array(dtype, shape, 1), b = random_array(dtype, other, 2);
      const Array mask = random_array(DType::boolean, shape, 3), whole = spread(b, shape);
      Array picked = a, greater = a;
      for (std::size_t i = 0; i < a.bits.size(); ++i) {
        if (mask.bits[i] == 0) picked.bits[i] = whole.bits[i];
        if (decode(dtype, whole.bits[i]) > decode(dtype, a.bits[i])) greater.bits[i] = whole.bits[i];
      }
      for (const Layout layout : {Layout::row_major, Layout::column_major}) {
        ASSERT_TRUE(same_bits(where(place(mask, layout), place(a, layout), place(b)), picked)) << dtype << shape;
        ASSERT_TRUE(same_bits(maximum(place(a, layout), place(b, layout)), greater)) << dtype << shape;
      }
    }
  }
}

TEST(ShortAxes, ReductionsAndRunningSums) {
  const PolicyScope scope({.reproducible = true});
  const std::array<Tensor (*)(const Tensor&, Axes, ReduceOptions), 6> ops = {sum, mean, max, min, argmax, argmin};
  for (const DType dtype : {DType::boolean, DType::int8, DType::int32, DType::int64, DType::bf16, DType::fp32}) {
    for (const auto& [shape, axis] : std::vector<std::pair<Shape, int>>{
             {{1500, 3}, 1}, {{3, 1100}, 0}, {{37, 16}, 1}, {{50, 5, 3}, 1}, {{1100, 9}, 0}}) {
      const Array x = random_array(dtype, shape, 1, shape[0] % 2 == 0 ? Values::tied : Values::special);
      const Tensor placed = place(x);
      for (std::size_t kind = 0; kind < ops.size(); ++kind) {
        ASSERT_TRUE(
            same_bits(ops.at(kind)(placed, axis, {}), reference_reduce(static_cast<Reduction>(kind), x, {axis})))
            << kind << " of " << dtype << shape;
      }
      ASSERT_TRUE(same_bits(cumsum(placed, axis), reference_cumsum(x, axis))) << dtype << shape;
    }
  }
}

TEST(ShortAxes, SumsOfEachFewRowsKeepTheirOrderAndTheirZero) {
  const PolicyScope scope({.reproducible = true});
  for (std::int64_t rows = 1; rows <= 17; ++rows) {
    const Array x = random_array(DType::fp32, {rows, 70}, 1);
    ASSERT_TRUE(same_bits(sum(place(x), 0), reference_reduce(Reduction::sum, x, {0}))) << rows;
    const Array zeros = constant_array(DType::fp32, x.shape, -0.0L);
    ASSERT_TRUE(same_bits(sum(place(zeros), 0), reference_reduce(Reduction::sum, zeros, {0}))) << rows;
  }
}

TEST(ShortAxes, ReductionsOfAFewLongRowsWithGapsBetweenThem) {
  for (const DType dtype : {DType::boolean, DType::uint8, DType::int8, DType::int32, DType::bf16, DType::fp64}) {
    const Array x = random_array(dtype, {2, 3, 300}, 1);
    const Tensor placed = place(x, Layout::padded);
    ASSERT_TRUE(same_bits(max(placed, {1, 2}), reference_reduce(Reduction::max, x, {1, 2}))) << dtype;
    ASSERT_TRUE(same_bits(min(placed, {0, 1, 2}), reference_reduce(Reduction::min, x, {0, 1, 2}))) << dtype;
    if (is_float(dtype)) continue;
    ASSERT_TRUE(same_bits(sum(placed, {0, 2}), reference_reduce(Reduction::sum, x, {0, 2}))) << dtype;
    ASSERT_TRUE(same_bits(mean(placed, {1, 2}), reference_reduce(Reduction::mean, x, {1, 2}))) << dtype;
  }
}

TEST(ShortAxes, TopKOfEachShortLength) {
  for (const DType dtype : {DType::uint8, DType::int64, DType::bf16, DType::fp32}) {
    for (std::int64_t length = 1; length <= 6; ++length) {
      const Array x = random_array(dtype, {20, length}, 1, length % 2 == 0 ? Values::tied : Values::special);
      const bool largest = length % 3 != 0;
      const TopK found =
          top_k(place(x, length < 4 ? Layout::row_major : Layout::strided), length, {.largest = largest});
      const ReferenceTopK expected = reference_top_k(x, length, 1, largest);
      ASSERT_TRUE(same_bits(found.indices, expected.indices)) << dtype << " " << length;
      ASSERT_TRUE(same_bits(found.values, expected.values, /*exact_nans=*/true)) << dtype << " " << length;
    }
  }
}

TEST(ShortAxes, TakingFromManyShortRows) {
  const Threads threads(3);
  const Array x = random_array(DType::int32, {2, 600, 3}, 1);
  Array expected = {x.dtype, {2, 600, 2}, {}};
  for (std::size_t i = 0; i < x.bits.size(); i += 3)
    expected.bits.insert(expected.bits.end(), {x.bits[i + 2], x.bits[i]});
  for (const Layout layout : kLayouts)
    ASSERT_TRUE(same_bits(take(place(x, layout), tensor({-1, 0}), 2), expected)) << layout;
}

TEST(ShortAxes, PuttingIntoManyShortColumnsKeepsTheLastValue) {
  const Threads threads(3);
  const Array x = random_array(DType::fp16, {2, 3, 150}, 1), values = random_array(x.dtype, {2, 4, 150}, 2);
  Array indices = random_array(DType::int64, values.shape, 3), expected = x;
  for (std::size_t i = 0; i < indices.bits.size(); ++i) {
    const std::uint64_t row = indices.bits[i] % 3;
    expected.bits[(i / 600 * 3 + row) * 150 + i % 150] = values.bits[i];
    indices.bits[i] = row - 3 * (i % 2);
  }
  for (const Layout layout : kLayouts) {
    const Tensor target = place(x, layout);
    put_along_axis(target, place(indices), place(values, layout), 1);
    ASSERT_TRUE(same_bits(target, expected) && has_intact_gaps(target, layout)) << layout;
  }
}

TEST(ShortAxes, TrianglesOfWideAndOfTallMatrices) {
  for (const Shape& shape : std::vector<Shape>{{3, 20}, {20, 3}}) {
    for (const std::int64_t diagonal : {-25, -3, -1, 0, 2, 19, 25}) {
      // The values change, or memory that an earlier result left would hide an element that is never written.
      const Array x = random_array(DType::int32, shape, static_cast<std::uint64_t>(diagonal + 25));
      Array lower = x, upper = x;
      for (std::size_t i = 0; i < x.bits.size(); ++i) {
        const auto [row, column] = std::div(static_cast<std::int64_t>(i), shape[1]);
        if (column - row > diagonal) lower.bits[i] = 0;
        if (column - row < diagonal) upper.bits[i] = 0;
      }
      ASSERT_TRUE(same_bits(tril(place(x), diagonal), lower)) << shape << diagonal;
      ASSERT_TRUE(same_bits(triu(place(x, Layout::column_major), diagonal), upper)) << shape << diagonal;
    }
  }
}

/// A line alone takes the kernel for long lines, which tests/numerics holds against the written arithmetic.
TEST(ShortAxes, ANormalizedLineHasTheBitsThatItHasAlone) {
  for (const DType dtype : {DType::bf16, DType::fp32, DType::fp64}) {
    for (const std::int64_t length : {1, 3, 8, 13, 16}) {
      const Array x = random_array(dtype, {37, length}, 1, length == 13 ? Values::special : Values::normal);
      const Tensor weight = place(random_array(dtype, {length}, 2)), bias = place(random_array(dtype, {length}, 3));
      const auto all_four = [&](const Tensor& lines) {
        return stack({softmax(lines), log_softmax(lines), layer_norm(lines, weight, bias), rms_norm(lines, weight)}, 1);
      };
      const Tensor placed = place(x, length % 2 == 0 ? Layout::column_major : Layout::row_major);
      select(placed, 0, 20).assign(select(placed, 0, 20) * 1e25);  // Its squares overflow in fp32.
      std::vector<Tensor> alone;
      for (const Tensor& line : split(placed, 37)) alone.push_back(all_four(line));
      ASSERT_TRUE(same_bits(all_four(placed), read(concatenate(alone)))) << dtype << " " << length;
    }
  }
}

TEST(ShortAxes, BatchesOfTinyProductsAndOfColumns) {
  const PolicyScope scope({.reproducible = true});
  for (const DType dtype : {DType::uint8, DType::int64, DType::bf16, DType::fp32, DType::fp64}) {
    for (const auto& [left, right] : std::vector<std::pair<Shape, Shape>>{{{450, 3, 3}, {450, 3, 1}},
                                                                          {{33, 2, 9}, {33, 9, 5}},
                                                                          {{1, 4, 4}, {17, 4, 4}},
                                                                          {{1, 20, 300}, {19, 300, 1}}}) {
      const Array a = random_array(dtype, left, 1), b = random_array(dtype, right, 2);
      Array expected = {dtype, {right[0], left[1], right[2]}, {}};
      for (std::int64_t i = 0; i < right[0]; ++i) {
        const Array one = reference_matmul(part_of(a, i), part_of(b, i));
        expected.bits.insert(expected.bits.end(), one.bits.begin(), one.bits.end());
      }
      for (const Layout layout : {Layout::row_major, Layout::column_major, Layout::strided})
        ASSERT_TRUE(same_bits(matmul(place(a, layout), place(b, layout)), expected)) << dtype << left << layout;
    }
  }
}

TEST(ShortAxes, ProductsWithOneLongSide) {
  const PolicyScope scope({.reproducible = true});
  for (const DType dtype : {DType::uint8, DType::int64, DType::bf16, DType::fp32}) {
    for (const auto& [m, k, n] : std::vector<std::array<std::int64_t, 3>>{{3, 700, 3}, {300, 3, 1}, {45, 7, 1}}) {
      const Array a = random_array(dtype, {m, k}, 1), b = random_array(dtype, {k, n}, 2);
      const Array bias = random_array(dtype, {n}, 3);
      for (const Layout layout : {Layout::row_major, Layout::column_major, Layout::padded}) {
        ASSERT_TRUE(same_bits(matmul(place(a, layout), place(b)), reference_matmul(a, b))) << dtype << m << layout;
        ASSERT_TRUE(same_bits(matmul(place(a, layout), place(b, layout), {.bias = place(bias)}),
                              reference_matmul(a, b, {.bias = bias})))
            << dtype << m << layout;
      }
    }
  }
}

}  // namespace
}  // namespace mantissa::testing
