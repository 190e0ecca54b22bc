// The kernels of Weights and of attention, at the edges of their tiles, stages and runs.
#include <cmath>

#include "cuda/kernel_checks.h"

namespace mantissa::testing {
namespace {

class GpuModels : public ::testing::Test {
 protected:
  /// `op` gets a function that brings its operands to the device under test.
  template <class Op>
  static ::testing::AssertionResult gives_the_cpus(const std::string& kernel, const Op& op) {
    const Tensor expected = op([](const Tensor& x) { return x.to(Device::cpu()); });
    const Profile profile;
    const Tensor got = op([](const Tensor& x) { return x; });
    const std::string ran = profile.records().back().kernel;
    const bool may_lack_steps = properties().major != 9 && numerics_version() == 2;
    if (ran != "cuda/" + kernel && !may_lack_steps) return ::testing::AssertionFailure() << ran << " ran";
    return same_bits(got, read(expected)) << " by " << ran;
  }
};

TEST_F(GpuModels, CodesThroughMoreLinesThanTheRingOrOneRoundHolds) {
  for (const auto& [policy, kernel, k] : {std::tuple("bf16,reproducible=hopper", "codes_on_tensor_cores", 2330),
                                          {"bf16,reproducible", "codes_in_order", 4400}}) {
    const PolicyScope scope(parse_policy(policy));
    const Tensor a = random_normal({k > 4000 ? 5 : 9, k}, 1), b = random_normal({k, 19}, 2),
                 bias = random_normal({19}, 3);
    for (const WeightFormat format : {WeightFormat::fp8, WeightFormat::int8, WeightFormat::int4}) {
      EXPECT_TRUE(gives_the_cpus(kernel, [&](const auto& own) {
        return matmul(own(a), Weights(own(b), {format, 48}), {.dtype = DType::fp32, .bias = own(bias)});
      })) << format;
    }
  }
}

TEST_F(GpuModels, FusedAttentionInEachFormatAndSize) {
  for (const auto& [policy, queries, keys, size, value_size] : {std::tuple("bf16,reproducible=hopper", 35, 70, 24, 16),
                                                                {"fp16,reproducible=hopper", 3, 33, 128, 72},
                                                                {"bf16,reproducible=hopper", 9, 5, 8, 8},
                                                                {"bf16,reproducible", 3, 4200, 8, 8},
                                                                {"tf32,reproducible", 1, 300, 128, 124},
                                                                {"fp16,reproducible", 4, 2, 16, 128}}) {
    const PolicyScope scope(parse_policy(policy));
    const Tensor q = random_normal({2, 4, queries, size}, 1), k = random_normal({2, keys, size}, 2),
                 v = random_normal({2, 1, 2, keys, value_size}, 3);
    const Tensor is_seen = not_equal(arange(keys), 1),
                 spoiled = where(expand_dims(is_seen, 1), select(select(v, 0, 0), 0, 0), NAN);
    const char* kernel = numerics_version() == 2 ? "attention_on_tensor_cores" : "attention_of_few_queries";
    if (keys > 4096 && properties().major < 8) kernel = "blocked_attention";  // The scores exceed its shared memory.
    EXPECT_TRUE(gives_the_cpus(kernel, [&](const auto& own) {
      return attention(own(q), own(k), own(v), {.causal = true});
    })) << policy;
    const Tensor added = where(is_seen, random_normal({4, queries, keys}, 4), -INFINITY);
    for (const Tensor& mask : {is_seen, added}) {
      EXPECT_TRUE(gives_the_cpus(kernel, [&](const auto& own) {
        return attention(own(select(q, 0, 0)), own(k), own(spoiled), {.mask = own(mask)});
      })) << policy;
    }
  }
}

TEST_F(GpuModels, FusedAttentionInAFreeOrderIsNearTheCpus) {
  for (const auto& [dtype, queries, tolerance] : {std::tuple(DType::fp32, 1, 2e-6), {DType::fp16, 40, 2e-3}}) {
    const Tensor q = random_normal({2, queries, 16}, 1, {.dtype = dtype}),
                 k = random_normal({1, 45, 16}, 2, {.dtype = dtype});
    const Tensor expected = attention(on_cpu(q), on_cpu(k), on_cpu(k), {.causal = true});
    EXPECT_LE(max(abs(attention(q, k, k, {.causal = true}) - expected)).item<double>(), tolerance);
  }
}

}  // namespace
}  // namespace mantissa::testing
