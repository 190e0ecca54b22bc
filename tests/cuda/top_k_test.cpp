// top_k and matmul_top_k on a GPU, on both sides of each rule that picks a method or a path within one.
#include <cmath>

#include "cuda/kernel_checks.h"
#include "cuda/search.h"

namespace mantissa::testing {
namespace {

::testing::AssertionResult selects(const std::string& method, const Array& x, const Tensor& placed, std::int64_t k) {
  const bool largest = k % 2 == 0;
  const ReferenceTopK expected = reference_top_k(x, k, x.shape.size() - 1, largest);
  std::optional<TopK> got;
  ::testing::AssertionResult result = runs(
      method, [&] { return got.emplace(top_k(placed, k, {.largest = largest})).indices; }, expected.indices);
  if (result) result = same_bits(got->values, expected.values, /*exact_nans=*/true);
  return result << " for k = " << k << " of " << x.dtype << " " << x.shape;
}

::testing::AssertionResult selects(const std::string& method, DType dtype, const Shape& shape, std::int64_t k,
                                   Values kind = Values::special, std::int64_t offset = 0) {
  const Array x = random_array(dtype, shape, 1, kind);
  return selects(method, x, place_at(x, offset), k) << ", " << kind << ", at " << offset;
}

constexpr std::array kHardValues = {Values::special, Values::tied, Values::ascending, Values::descending};

TEST(GpuTopK, VeryShortRowsGoInTurn) {
  for (const DType dtype : kDTypes) {
    for (const std::int64_t length : {33, 64, 65, 128, 129, 256}) {
      for (const std::int64_t k : {1, 32}) ASSERT_TRUE(selects("in_turn", dtype, {3, length}, k));
    }
    EXPECT_TRUE(selects("pyramid", dtype, {2, 257}, 32));
    EXPECT_TRUE(selects("pyramid", dtype, {2, 256}, 33));
  }
}

TEST(GpuTopK, MiddlingRowsGetAWarpEachIfTheyFillTheGpu) {
  const std::int64_t rows = std::int64_t{4} * properties().multiProcessorCount;
  for (const std::int64_t packs : {128, 129, 256, 257, 512, 513, 1024})
    EXPECT_TRUE(selects("warp_pyramid", DType::fp32, {rows, 4 * packs}, packs % 2 + 4));
  EXPECT_TRUE(selects("pyramid", DType::fp32, {rows, 4 * 1025}, 5));
  EXPECT_TRUE(selects("pyramid", DType::fp32, {rows - 1, 512}, 5));
  EXPECT_TRUE(selects("pyramid", DType::fp32, {rows, 513}, 5));
  EXPECT_TRUE(selects("pyramid", DType::fp32, {rows, 512}, 5, Values::special, 1));
  for (const auto& [length, k] : {std::pair(1024, 128), {400, 100}}) {  // The most that a warp takes, and a pack each.
    EXPECT_TRUE(selects("warp_pyramid", DType::fp32, {rows, length}, k));
    EXPECT_TRUE(selects("pyramid", DType::fp32, {rows, length}, k + 1));
  }
}

TEST(GpuTopK, TheWarpsPyramidTakesEveryDTypeAndAnyValues) {
  const std::int64_t rows = std::int64_t{4} * properties().multiProcessorCount + 1;
  for (const DType dtype : kDTypes) {
    for (const Values kind : kHardValues)
      ASSERT_TRUE(selects("warp_pyramid", dtype, {rows, 144 * pack_of(dtype)}, kind == Values::tied ? 9 : 6, kind));
  }
}

TEST(GpuTopK, ThePyramidTakesEveryDTypeAndAnyValues) {
  for (const DType dtype : kDTypes) {
    for (const Values kind : kHardValues) {
      ASSERT_TRUE(selects("pyramid", dtype, {2, 8208}, 10, kind));
      ASSERT_TRUE(selects("pyramid", dtype, {2, 8209}, 101, kind, pack_of(dtype) - 1));
    }
  }
}

TEST(GpuTopK, PyramidsOfEachHeightAndWidth) {
  const std::int64_t units = properties().multiProcessorCount;
  for (const std::int64_t length : {8192, 8193}) EXPECT_TRUE(selects("pyramid", DType::fp32, {1, length}, 4));
  // k = 2048 has a capacity of 2584: one level from 8 times that, and two from 19.02^2 times that.
  for (const std::int64_t length : {20'671, 20'672, 934'000, 936'000})
    EXPECT_TRUE(selects("pyramid", DType::bf16, {1, length}, 2048, Values::normal));
  for (const std::int64_t length : {9215, 9216})  // From 1024 times k, a chunk has 32 elements.
    EXPECT_TRUE(selects("pyramid", DType::fp32, {1, length}, 9));
  for (const std::int64_t rows : {2 * units, 2 * units + 1, 8 * units, 8 * units + 1})
    EXPECT_TRUE(selects("pyramid", DType::bf16, {rows, 1101}, 3));
  for (const std::int64_t k : {512, 513}) EXPECT_TRUE(selects("pyramid", DType::fp32, {2 * units + 1, 1101}, k));
}

TEST(GpuTopK, ALevelMayOutgrowTheStage) {
  // No block stages more than 24,576 elements of 8 bytes, and this row has no level above it.
  const bool has_room = properties().sharedMemPerBlockOptin > 168 << 10;
  for (const std::int64_t offset : {0, 1})
    EXPECT_TRUE(selects(has_room ? "pyramid" : "grid_select", DType::fp64, {1, 30'001}, 4000, Values::special, offset));
  // Nor does any stage hold 1200 chunks of 32.
  EXPECT_TRUE(selects("pyramid", DType::int64, {1, 400'001}, 1200, Values::tied, 1));
}

TEST(GpuTopK, ManyTiesBesideAFewDistantValues) {
  for (const DType dtype : {DType::bf16, DType::int32, DType::fp32, DType::fp64}) {
    // 30 of the winners are distinct. More than 192 ties are sorted, in an even or an odd number of merges.
    for (const auto& [length, k] : {std::pair(222, 222), {223, 223}, {3000, 512}, {3000, 515}, {30'001, 1100}}) {
      const Exact worst = k % 2 == 0 ? -HUGE_VALL : HUGE_VALL;
      std::vector<Exact> values(static_cast<std::size_t>(length), worst);
      for (std::size_t i = 0; i < 30; ++i) values[i * (values.size() / 30) + 1] = static_cast<Exact>(i * 7 % 30) - 15;
      const Array x = array_of(dtype, {1, length}, values);
      ASSERT_TRUE(selects("pyramid", x, place(x), k));
    }
  }
}

TEST(GpuTopK, ALargeKUsesTheWholeGrid) {
  const bool has_room = properties().sharedMemPerBlockOptin > 180 << 10;
  EXPECT_TRUE(selects(has_room ? "pyramid" : "grid_select", DType::fp32, {1, 9000}, 8192));
  EXPECT_TRUE(selects("grid_select", DType::int64, {1, 9000}, 8000));  // Its keys are twice as large.
  for (const DType dtype : {DType::boolean, DType::bf16, DType::fp32, DType::fp64})
    EXPECT_TRUE(
        selects("grid_select", dtype, {1, 20'001}, 8193, dtype == DType::fp32 ? Values::tied : Values::special));
  EXPECT_TRUE(selects("grid_select", DType::int32, {2, 8194}, 8194));
}

TEST(GpuTopK, StridedRowsKeepTheGeneralKernels) {
  for (const DType dtype : {DType::uint8, DType::fp32, DType::fp64}) {
    const Array x = random_array(dtype, {2, 20'001}, 4, dtype == DType::fp32 ? Values::tied : Values::special);
    const Tensor strided = place(x, Layout::strided);
    EXPECT_TRUE(selects("warp_select", x, strided, 32));
    for (const std::int64_t k : {33, 1025}) EXPECT_TRUE(selects("radix_select", x, strided, k));
  }
}

/// Its searches are planned for a cache that holds 8 rows of 1024 fp32 scores, whatever the GPU has.
class GpuSearch : public ::testing::Test {
 protected:
  static constexpr std::int64_t kCacheBytes = std::int64_t{3} * 8 * 1024 * 4;

  void SetUp() override { cuda::cache_bytes_for_search = kCacheBytes; }
  void TearDown() override { cuda::cache_bytes_for_search = 0; }
};

/// Small integers, so that there are many ties and every order of the sums gives the same bits.
Tensor small_integers(const Shape& shape, std::uint64_t seed, DType dtype = DType::fp32) {
  return random_integers(shape, -3, 4, seed, {.dtype = dtype});
}

/// The CPU gives the scores, and a stable sort their order.
void expect_search(const Tensor& a, const Tensor& b, std::int64_t k, const MatmulTopKOptions& options = {}) {
  const DType dtype = b.dtype() == DType::fp64 ? DType::fp64 : DType::fp32;
  const std::optional<Tensor> bias = options.bias ? std::optional(on_cpu(*options.bias)) : std::nullopt;
  const Array scores = read(matmul(on_cpu(a), on_cpu(b), {options.precision, dtype, bias}));
  const ReferenceTopK expected = reference_top_k(scores, k, scores.shape.size() - 1, options.largest);
  std::optional<TopK> got;
  ASSERT_TRUE(runs(
      "blocked_search", [&] { return got.emplace(matmul_top_k(a, b, k, options)).indices; }, expected.indices))
      << a.dtype() << " " << a.shape() << " against " << b.shape() << ", k = " << k;
  EXPECT_TRUE(same_bits(got->values, expected.values));
}

void expect_search(const Shape& of_a, std::int64_t columns, std::int64_t k, DType dtype = DType::fp32) {
  const Tensor b = transpose(small_integers({columns, of_a[of_a.size() - 1]}, 2, dtype));
  expect_search(small_integers(of_a, 1, dtype), b, k);
}

TEST_F(GpuSearch, BlocksOfColumnsAndOfRows) {
  for (const std::int64_t columns : {1024, 1025, 2051}) expect_search({8, 4}, columns, 5);
  expect_search({9, 4}, 1030, 8);
  expect_search({3, 2, 5, 4}, 1030, 3, DType::bf16);
}

TEST_F(GpuSearch, FullSlotsAreMerged) {
  for (const std::int64_t columns : {2048, 2049, 5000}) expect_search({8, 4}, columns, 128);  // It has two slots.
  expect_search({8, 4}, 3000, 129);
  expect_search({2, 4}, 300, 300);
}

TEST_F(GpuSearch, ABiasNaNsAndEitherOrderCrossTheEdgesOfBlocks) {
  for (const DType dtype : {DType::bf16, DType::fp32, DType::fp64}) {
    const Tensor a = small_integers({9, 4}, 1, dtype), b = small_integers({4, 3100}, 2, dtype);
    const Tensor bias = small_integers({3100}, 3, dtype);
    for (const std::int64_t column : {1023, 1024, 3099}) select(bias, 0, column).assign(NAN);
    for (const std::int64_t column : {5, 2047, 2048}) select(bias, 0, column).assign(-INFINITY);
    select(b, 1, 2500).assign(NAN);
    for (const bool reproducible : {false, true}) {
      const PolicyScope scope({.reproducible = reproducible});
      for (const bool largest : {false, true}) expect_search(a, b, reproducible ? 7 : 128, {{}, bias, largest});
    }
  }
}

TEST_F(GpuSearch, EachMatrixOfABatchHasItsOwnColumns) {
  const Tensor b = small_integers({3, 2, 4, 1030}, 2);
  // A block takes two matrices of the outer axis, one of the inner, or a part of one.
  for (const std::int64_t rows : {2, 5, 9}) expect_search(small_integers({3, 2, rows, 4}, 1), b, 3);
  expect_search(small_integers({5, 4}, 1), b, 3, {.precision = Precision::tf32});
}

TEST_F(GpuSearch, EveryBlockRoundsOrConvertsBothOperands) {
  // One term for each score makes the order of the sums moot, and these values lose bits to any rounding.
  const Tensor a = place(random_array(DType::fp32, {9, 1}, 1)), b = place(random_array(DType::fp32, {1, 2051}, 2));
  for (const bool reproducible : {false, true}) {
    const PolicyScope scope({.reproducible = reproducible});
    for (const Precision precision : {Precision::tf32, Precision::bf16}) expect_search(a, b, 4, {precision});
    expect_search(a.astype(DType::bf16), b, 4);
    expect_search(a, b.astype(DType::fp16), 4);
  }
}

TEST_F(GpuSearch, PlansKeepWholeTilesOfRowsAndBoundTheCopiesOfB) {
  const auto plan = [](const cuda::SearchSizes& sizes, std::int64_t cache_bytes = 50 << 20) {
    const cuda::SearchBlocks blocks = cuda::plan_blocks(sizes, cache_bytes);
    return std::pair(blocks.rows, blocks.columns);
  };
  using Block = std::pair<std::int64_t, std::int64_t>;
  EXPECT_EQ(plan({.rows = 9, .columns = 3100, .k = 7}, kCacheBytes), Block(8, 1024));
  EXPECT_EQ(plan({.rows = 5000, .columns = 1 << 20, .k = 10}), Block(1024, 4096));
  EXPECT_EQ(plan({.rows = 1030, .columns = 1 << 20, .k = 10}), Block(1030, 4096));
  cuda::SearchSizes sizes = {.rows = 1, .columns = 4'000'000, .k = 10};
  EXPECT_EQ(plan(sizes), Block(1, 4'000'000));
  sizes.copied_column_bytes = std::int64_t{768} * 4;
  EXPECT_EQ(plan(sizes), Block(1, 16'896));
  // Each of these matrices has a copy of 3 MiB.
  EXPECT_EQ(plan({.rows = 4000, .columns = 1024, .k = 10, .copied_column_bytes = 3072, .rows_per_matrix = 2}),
            Block(32, 1024));
}

}  // namespace
}  // namespace mantissa::testing
