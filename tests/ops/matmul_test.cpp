// matmul's shapes, options and errors, and sweeps over the edges of its tiles and blocks.
#include <cfenv>

#include "support/data.h"
#include "support/helpers.h"

namespace mantissa::testing {
namespace {

struct Sizes {
  std::int64_t m, n, k;
};

::testing::AssertionResult matches_reference(Sizes sizes, DType dtype, Layout a_layout, Layout b_layout,
                                             Precision precision = Precision::fp32) {
  const PolicyScope scope({.reproducible = true});
  const Array a = random_array(dtype, {sizes.m, sizes.k}, 1), b = random_array(dtype, {sizes.k, sizes.n}, 2);
  return same_bits(matmul(place(a, a_layout), place(b, b_layout), {.precision = precision}),
                   reference_matmul(a, b, {.precision = precision}))
         << " in " << sizes.m << " x " << sizes.n << " x " << sizes.k << ", " << a_layout << " times " << b_layout;
}

TEST(Matmul, EveryTileSize) {
  for (const DType dtype : {DType::fp32, DType::bf16, DType::fp64, DType::int32, DType::int64}) {
    for (std::int64_t m = 1; m <= 18; ++m) {
      for (const std::int64_t n : {1, 2, 4, 5, 7, 8, 9, 15, 16, 17, 24, 25, 31, 32, 33, 47, 48, 49, 63, 64, 65, 73}) {
        const Layout layout = (m + n) % 2 == 0 ? Layout::row_major : Layout::column_major;
        ASSERT_TRUE(matches_reference({m, n, 5}, dtype, layout, Layout::row_major));
        ASSERT_TRUE(matches_reference({m, n, 5}, dtype, layout, Layout::column_major));
      }
    }
  }
}

TEST(Matmul, EveryDepthAroundAVectorAndARun) {
  for (const std::int64_t start : {1, 250, 505}) {
    for (std::int64_t k = start; k < start + (start == 1 ? 35 : 10); ++k) {
      for (const Layout layout : {Layout::row_major, Layout::column_major}) {
        for (const std::int64_t m : {2, 10}) {
          ASSERT_TRUE(matches_reference({m, 17, k}, DType::fp32, layout, layout, Precision::bf16));
          ASSERT_TRUE(matches_reference({m, 17, k}, k % 2 == 0 ? DType::fp16 : DType::fp64, layout, layout));
          ASSERT_TRUE(matches_reference({m, 17, k}, DType::bf16, layout, layout));
        }
      }
    }
  }
}

TEST(Matmul, ManyBlocksInEachDirection) {
  for (const int count : {1, 3}) {
    const Threads threads(count);
    for (const Sizes sizes :
         std::vector<Sizes>{{2100, 10, 260}, {10, 1100, 260}, {2, 8300, 20}, {8300, 3, 20}, {3, 20, 8300}}) {
      ASSERT_TRUE(matches_reference(sizes, DType::bf16, Layout::row_major, Layout::row_major));
      ASSERT_TRUE(matches_reference(sizes, DType::fp32, Layout::column_major, Layout::column_major));
    }
  }
}

TEST(Matmul, ThreadsShareOutASmallProductAndThePackingOfA) {
  const Threads threads(3);
  for (const Sizes sizes : std::vector<Sizes>{{127, 64, 64}, {100, 260, 512}}) {
    ASSERT_TRUE(matches_reference(sizes, DType::fp32, Layout::row_major, Layout::row_major));
    ASSERT_TRUE(matches_reference(sizes, DType::fp32, Layout::column_major, Layout::column_major));
  }
}

TEST(Matmul, VectorsLoseTheirAxis) {
  const Tensor matrix = tensor({{1, 2, 3}, {4, 5, 6}});
  EXPECT_TRUE(holds(matmul(matrix, tensor({1, 0, 2})), DType::int32, {2}, {7, 16}));
  EXPECT_TRUE(holds(matmul(tensor({1, 2}), matrix), DType::int32, {3}, {9, 12, 15}));
  EXPECT_TRUE(holds(matmul(tensor({1, 2}), tensor({3, 4})), DType::int32, {}, {11}));
  EXPECT_TRUE(
      holds(matmul(tensor({1, 2}), broadcast_to(matrix, {2, 2, 3})), DType::int32, {2, 3}, {9, 12, 15, 9, 12, 15}));
}

void expect_batches_to_broadcast(Values kind) {
  const std::vector<std::pair<Shape, Shape>> shapes = {{{2, 3, 5, 7}, {2, 3, 7, 9}}, {{2, 1, 5, 7}, {3, 7, 9}},
                                                       {{2, 3, 5, 7}, {7, 9}},       {{5, 7}, {2, 3, 7, 9}},
                                                       {{2, 3, 1, 7}, {2, 1, 7, 9}}, {{2, 3, 11, 7}, {3, 7, 2}}};
  for (const auto& [a_shape, b_shape] : shapes) {
    for (const Layout layout : kLayouts) {
      const Tensor a = place(random_array(DType::fp32, a_shape, 1, kind), layout);
      const Tensor b = place(random_array(DType::fp32, b_shape, 2, kind), layout);
      const Array bias = random_array(DType::fp32, {b.dim(-1)}, 3, kind);
      const Tensor product = matmul(a, b, {.bias = place(bias)});
      ASSERT_EQ(product.shape(), Shape({2, 3, a.dim(-2), b.dim(-1)}));
      for (std::int64_t i = 0; i < 6; ++i) {
        const auto matrix = [&](const Tensor& x) {
          return read(select(select(broadcast_to(x, {2, 3, x.dim(-2), x.dim(-1)}), 0, i / 3), 0, i % 3));
        };
        ASSERT_TRUE(same_bits(matrix(product), reference_matmul(matrix(a), matrix(b), {.bias = bias})))
            << a_shape << " times " << b_shape << ", " << layout;
      }
    }
  }
}

TEST(Matmul, BatchesBroadcast) {
  expect_batches_to_broadcast(Values::tied);  // Exact in any order.
  const PolicyScope scope({.reproducible = true});
  expect_batches_to_broadcast(Values::normal);
}

TEST(Matmul, BroadcastOperands) {
  const Tensor rows = broadcast_to(tensor({1.0, 2.0}), {20, 2}),
               columns = broadcast_to(tensor({{3.0}, {4.0}}), {2, 30});
  EXPECT_TRUE(same_bits(matmul(rows, columns, {.bias = broadcast_to(ones({}), {30})}),
                        constant_array(DType::fp32, {20, 30}, 12)));
}

TEST(Matmul, EmptyAxes) {
  EXPECT_EQ(matmul(zeros({0, 3}), zeros({3, 4})).shape(), Shape({0, 4}));
  EXPECT_EQ(matmul(zeros({0, 2, 3}), zeros({3, 4})).shape(), Shape({0, 2, 4}));
  for (const DType dtype : kDTypes) {
    const Tensor a = zeros({2, 20, 0}, {.dtype = dtype});
    for (const std::int64_t n : {2, 30}) {
      const Tensor b = zeros({2, 0, n}, {.dtype = dtype});
      EXPECT_TRUE(same_bits(matmul(a, b), constant_array(dtype, {2, 20, n}, 0)));
      EXPECT_TRUE(same_bits(matmul(a, b, {.bias = ones({n}, {.dtype = dtype})}), constant_array(dtype, {2, 20, n}, 1)));
    }
  }
}

TEST(Matmul, BiasIsAddedBeforeTheOneRounding) {
  const PolicyScope scope({.default_float = FloatType::bf16});
  // 1 + 2^-8 alone would round down to 1, and so would 1 + 2^-9.
  const Tensor product =
      matmul(tensor({{1.0, 0x1p-8}}), ones({2, 1}), {.bias = tensor({0x1p-9}, {.dtype = DType::fp64})});
  EXPECT_TRUE(holds(product, DType::bf16, {1, 1}, {1 + 0x1p-7L}));

  // A bias of the result's own dtype may take another way, and so may one row. The terms lie far apart along k.
  for (const auto& [dtype, step] : {std::pair(DType::bf16, 0x1p-7), {DType::fp16, 0x1p-10}}) {
    for (const std::int64_t rows : {1, 24}) {
      const Tensor a = zeros({rows, 2048}, {.dtype = dtype}), bias = full({8}, step / 4, {.dtype = dtype});
      select(a, 1, 0).assign(1);
      select(a, 1, -1).assign(step / 2);
      EXPECT_TRUE(same_bits(matmul(a, ones({2048, 8}, {.dtype = dtype}), {.bias = bias}),
                            constant_array(dtype, {rows, 8}, 1 + step)));
    }
  }
}

TEST(Matmul, AnOptionOverrulesThePolicy) {
  const PolicyScope scope(parse_policy("tf32,matmul=bf16"));
  const Tensor x = place({DType::fp32, {1}, {0x3F804809}}), one = ones({1});
  EXPECT_TRUE(same_bits(matmul(x, one), {DType::fp32, {}, {0x3F800000}}));
  EXPECT_TRUE(same_bits(matmul(x, one, {.precision = Precision::fp32}), {DType::fp32, {}, {0x3F804809}}));
  EXPECT_TRUE(same_bits(matmul(x, one, {.precision = Precision::automatic}), {DType::fp32, {}, {0x3F804000}}));
}

TEST(Matmul, IntegersWrapUnlessTheResultIsWider) {
  const Tensor bytes = full({2}, 200, {.dtype = DType::uint8}), ints = full({2}, 0x1p30, {.dtype = DType::int32});
  EXPECT_TRUE(holds(matmul(bytes, bytes), DType::uint8, {}, {80000 % 256}));
  EXPECT_TRUE(holds(matmul(bytes, bytes, {.dtype = DType::int32}), DType::int32, {}, {80000}));
  EXPECT_TRUE(holds(matmul(ints, ints), DType::int32, {}, {0}));
  EXPECT_TRUE(holds(matmul(ints, ints, {.dtype = DType::int64}), DType::int64, {}, {0x1p61L}));
  const Tensor all_true = ones({256}, {.dtype = DType::boolean});
  EXPECT_TRUE(holds(matmul(all_true, all_true), DType::boolean, {}, {1}));
}

TEST(Matmul, TheCallersRoundingModeChangesNothingAndIsKept) {
  const PolicyScope scope({.reproducible = true});
  const Array a = random_array(DType::fp32, {100, 300}, 1), b = random_array(DType::fp32, {300, 130}, 2);
  const Tensor left = place(a), right = place(b);
  std::fesetround(FE_UPWARD);
  const Tensor product = matmul(left, right);
  const volatile float one = 1;
  const volatile float rounded_up = one + 0x1p-40F;
  std::fesetround(FE_TONEAREST);
  EXPECT_TRUE(rounded_up > 1);
  EXPECT_TRUE(same_bits(product, reference_matmul(a, b)));
}

TEST(Matmul, BadArgumentsAreNamed) {
  const Tensor a = zeros({2, 3}), b = zeros({3, 4});
  EXPECT_ERROR(ArgumentError, matmul(a, a), "matmul", "inner sizes", "[2, 3] times [2, 3]");
  EXPECT_ERROR(ArgumentError, matmul(zeros({}), b), "scalar");
  EXPECT_ERROR(ArgumentError, matmul(zeros({2, 2, 3}), zeros({3, 3, 4})), "batch", "[3, 3, 4]");
  EXPECT_ERROR(ArgumentError, matmul(a, b, {.bias = zeros({3})}), "bias", "4 columns", "[3]");
  EXPECT_ERROR(ArgumentError, matmul(a, b, {.bias = zeros({4, 1})}), "bias", "[4, 1]");
  EXPECT_ERROR(ArgumentError, matmul(arange(3), arange(3), {.bias = ones({1})}), "int64", "fp32");
  EXPECT_ERROR(ArgumentError, matmul(a.to(Device::cpu()), b.to(Device::cpu(1))), "cpu:0", "cpu:1", "to()");
  const Tensor huge = broadcast_to(ones({1, 1}), {std::int64_t{1} << 40, 1});
  EXPECT_ERROR(ArgumentError, matmul(huge, transpose(huge)), "2^63");
}

TEST(MatmulInto, MayOverlapItsOperands) {
  const PolicyScope scope({.reproducible = true});
  const Array x = random_array(DType::fp32, {300, 300}, 1);
  const Tensor square = place(x);
  const Array first_row = read(select(square, 0, 0));
  matmul_into(square, square, square, {.bias = select(square, 0, 0)});
  EXPECT_TRUE(same_bits(square, reference_matmul(x, x, {.bias = first_row})));
}

TEST(MatmulInto, RefusesABadDestinationAndLeavesItAlone) {
  const Tensor a = ones({2, 3}), b = ones({3, 4}), out = full({2, 4}, 7);
  EXPECT_ERROR(ArgumentError, matmul_into(transpose(out), a, b), "matmul_into", "[2, 4]", "[4, 2]");
  EXPECT_ERROR(ArgumentError, matmul_into(out, a, b, {.dtype = DType::bf16}), "bf16", "fp32");
  EXPECT_ERROR(ArgumentError, matmul_into(out.contiguous(), a, b), "read-only");
  EXPECT_ERROR(ArgumentError, matmul_into(broadcast_to(select(out, 0, 0), {2, 4}), a, b), "broadcast");
  EXPECT_TRUE(same_bits(out, constant_array(DType::fp32, {2, 4}, 7)));
}

}  // namespace
}  // namespace mantissa::testing
