// The ways in which the CPU multiplies against weights that do not fit the L2 cache.
#include "cpu/caches.h"
#include "support/data.h"
#include "support/helpers.h"

namespace mantissa::testing {
namespace {

/// A product with a bias, of which any number of first rows can be checked.
class LargeProduct {
 public:
  /// In a free order the values are small integers, whose sums are exact.
  LargeProduct(DType dtype, Precision precision, bool is_ordered, std::int64_t m, std::int64_t k)
      : precision_(precision),
        is_ordered_(is_ordered),
        a_(values(dtype, {m, k}, 1)),
        b_(values(dtype, {k, (cpu::l2_cache_bytes() / 8 / k + 40) | 1}, 2)),
        bias_(values(dtype, {b_.shape[1]}, 3)),
        expected_(place(reference_matmul(a_, b_, {.precision = precision, .bias = bias_}))) {}

  void expect_rows(std::initializer_list<std::int64_t> counts, Layout b_layout) const {
    const PolicyScope scope({.reproducible = is_ordered_});
    const Tensor b = place(b_, b_layout), bias = place(bias_);
    for (const std::int64_t m : counts) {
      const Tensor a = place(read(slice(place(a_), 0, 0, m)), m % 5 == 0 ? Layout::column_major : Layout::row_major);
      const Tensor product = matmul(a, b, {.precision = precision_, .bias = bias});
      // Adding 0 makes the two zeros one, between which a free order may choose.
      EXPECT_TRUE(same_bits(product + 0, read(slice(expected_, 0, 0, m) + 0)))
          << m << " rows of " << a_.dtype << " times " << b_.shape << " " << b_layout << ", ordered " << is_ordered_;
    }
  }

 private:
  [[nodiscard]] Array values(DType dtype, const Shape& shape, std::uint64_t seed) const {
    return random_array(dtype, shape, seed, is_ordered_ ? Values::normal : Values::tied);
  }

  Precision precision_;
  bool is_ordered_;
  Array a_, b_, bias_;
  Tensor expected_;
};

TEST(CpuMatmul, FewRowsAgainstLargeWeights) {
  const Threads threads(1);
  for (const bool is_ordered : {true, false}) {
    for (const DType dtype : {DType::fp32, DType::bf16}) {
      const LargeProduct product(dtype, Precision::fp32, is_ordered, 33, 523);
      product.expect_rows({1, 2, 3, 5, 12, 32, 33}, Layout::padded);
      product.expect_rows({1, 2, 3, 5, 8, 9, 12, 13, 16, 17, 31}, Layout::column_major);
    }
    for (const DType dtype : {DType::fp32, DType::fp16, DType::fp64}) {
      const LargeProduct product(dtype, Precision::tf32, is_ordered, 13, 270);
      for (const Layout layout : {Layout::row_major, Layout::column_major}) product.expect_rows({1, 6, 13}, layout);
    }
  }
}

/// The widths lie around those of a vector and of a tile that walks down the columns.
TEST(CpuMatmul, AGroupOfRowsAgainstWeightsOfEachWidth) {
  const PolicyScope scope({.reproducible = true});
  for (const std::int64_t n : {15, 16, 17, 47, 48, 49, 64, 65, 79, 95, 96, 97}) {
    for (const auto& [m, k] : {std::pair(5, 255), std::pair(8, 255), std::pair(8, 257)}) {
      const Array a = random_array(DType::fp32, {m, k}, 1), b = random_array(DType::fp32, {k, n}, 2);
      EXPECT_TRUE(same_bits(matmul(place(a), place(b)), reference_matmul(a, b))) << m << " x " << n << " x " << k;
    }
  }
}

TEST(CpuMatmul, WeightsDeeperThanABlock) {
  for (const bool is_ordered : {true, false}) {
    const LargeProduct product(DType::fp32, Precision::fp32, is_ordered, 5, 4099 + 64);
    for (const Layout layout : {Layout::row_major, Layout::column_major}) product.expect_rows({1, 5}, layout);
  }
  for (const DType dtype : {DType::fp32, DType::bf16}) {
    LargeProduct(dtype, Precision::fp32, /*is_ordered=*/true, 13, 1100).expect_rows({7, 13}, Layout::column_major);
  }
}

/// Its last block is too short for any but the kernel that takes rows in groups.
TEST(CpuMatmul, GroupsOfRowsEndInAShortBlock) {
  LargeProduct(DType::fp32, Precision::fp32, /*is_ordered=*/false, 11, 4096 + 7)
      .expect_rows({8, 11}, Layout::column_major);
}

TEST(CpuMatmul, ThreadsShareOutTheDepthOfNarrowWeights) {
  for (const bool is_ordered : {true, false}) {
    for (const DType dtype : {DType::fp32, DType::bf16, DType::fp64}) {
      const LargeProduct product(dtype, Precision::fp32, is_ordered, 3, 1536);
      for (const int count : {2, 3}) {
        const Threads threads(count);
        product.expect_rows({1, 3}, Layout::row_major);
      }
    }
  }
}

TEST(CpuMatmul, FewRowsAgainstOneRowThatIsBroadcastAndConverted) {
  const PolicyScope scope({.reproducible = true});
  const Array a = random_array(DType::fp64, {9, 64}, 1);
  const std::int64_t n = cpu::l2_cache_bytes() / 8 / 64;
  const Tensor b = broadcast_to(place(random_array(DType::fp32, {n}, 2)), {64, n});
  EXPECT_TRUE(same_bits(matmul(place(a), b), reference_matmul(a, read(b))));
}

/// Such rows share their cache sets, so they are packed, and all at once.
TEST(CpuMatmul, RowsThatAreAPowerOfTwoApart) {
  LargeProduct(DType::fp32, Precision::fp32, /*is_ordered=*/true, 34, 512).expect_rows({34}, Layout::row_major);
  LargeProduct(DType::fp32, Precision::fp32, /*is_ordered=*/true, 34, 256).expect_rows({34}, Layout::row_major);
}

}  // namespace
}  // namespace mantissa::testing
