// attention, rope and sample.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "numerics/scalar_ops.h"
#include "support/data.h"
#include "support/helpers.h"
#include "support/property.h"

namespace mantissa::testing {
namespace {

/// The textbook's formula, in fp64.
Tensor plain_attention(const Tensor& q, const Tensor& k, const Tensor& v, bool causal) {
  const auto wide = [&](const Tensor& x) { return repeat(x.astype(DType::fp64), q.dim(-3) / x.dim(-3), -3); };
  const Tensor scores = matmul(wide(q), transpose(wide(k))) / std::sqrt(static_cast<double>(q.dim(-1)));
  const Tensor is_seen = tril(ones({q.dim(-2), k.dim(-2)}), causal ? k.dim(-2) - q.dim(-2) : k.dim(-2));
  return matmul(softmax(where(is_seen, scores, -INFINITY)), wide(v));
}

TEST(AttentionProperty, ItHasTheWrittenBits) {
  EXPECT_TRUE(rc::check([] {
    const PolicyScope scope(parse_policy(one_of("format", {"fp32", "tf32"}) +
                                         std::string(one_of("order", {",reproducible", ",reproducible=hopper"}))));
    const DType dtype = one_of("dtype", {DType::fp32, DType::bf16, DType::fp16});
    const std::int64_t groups = between("key heads", 1, 2), heads = groups * between("sharing", 1, 2),
                       size = around("size", {3, 17});
    const std::int64_t queries = between("queries", 1, 5), keys = around("keys", {3, 17, 17, 257});
    const Values kind = one_of("values", {Values::normal, Values::normal, Values::special});
    const scalar::Value q(random_array(dtype, {heads, queries, size}, any_seed())),
        k(random_array(dtype, {groups, keys, size}, 2, keys < 9 ? kind : Values::normal)),
        v(random_array(dtype, {groups, keys, between("value size", 1, 9)}, 3, kind));
    const scalar::AttentionRules rules = {
        one_of("causal", {false, true}), one_of<std::optional<double>>("scale", {std::nullopt, -0.3, 9.0}),
        one_of<std::optional<Array>>("mask", {std::nullopt, random_array(DType::boolean, {queries, keys}, 4),
                                              random_array(DType::bf16, {keys}, 5, kind)})};
    const Layout layout = one_of("layout", kLayouts);
    const AttentionOptions options = {rules.causal, rules.scale,
                                      rules.mask ? std::optional(place(*rules.mask, layout)) : std::nullopt};
    require_that(
        same_bits(attention(place(q, layout), place(k, layout), place(v, layout), options), attention(q, k, v, rules)));
  }));
}

TEST(Attention, ManyBlocksAndBatchesAgreeWithTheFormula) {
  for (const auto& [dtype, tolerance] : {std::pair(DType::fp64, 1e-13), {DType::fp32, 3e-6}, {DType::bf16, 2e-2}}) {
    for (const bool causal : {false, true}) {
      const Threads threads(3);
      const TensorOptions as = {.dtype = dtype};
      const Tensor q = random_normal({2, 1, 4, 110, 16}, 1, as), k = random_normal({2, 2, 130, 16}, 2, as),
                   v = random_normal({2, 130, 5}, 3, as);
      const Tensor got = attention(q, k, v, {.causal = causal});
      ASSERT_EQ(got.shape(), Shape({2, 2, 4, 110, 5}));
      EXPECT_LT(max(abs(got - plain_attention(q, k, v, causal))).item<double>(), tolerance) << dtype << causal;
    }
  }
}

TEST(Attention, DecodingThroughACacheGivesTheBitsOfThePrompt) {
  for (const char* policy : {"reproducible", "bf16,reproducible", "bf16,reproducible=hopper"}) {
    const PolicyScope scope(parse_policy(policy));
    const Tensor q = random_normal({2, 270, 8}, 1), k = random_normal({1, 270, 8}, 2),
                 v = random_normal({1, 270, 8}, 3);
    const Tensor whole = attention(q, k, v, {.causal = true});
    for (const std::int64_t end : {1, 17, 256, 257, 270}) {
      EXPECT_TRUE(
          same_bits(attention(slice(q, 1, end - 1, end), slice(k, 1, 0, end), slice(v, 1, 0, end), {.causal = true}),
                    read(slice(whole, 1, end - 1, end))))
          << policy << end;
    }
  }
}

TEST(Attention, HiddenKeysCountForNothingAndNoKeyGivesZeros) {
  const Tensor q = ones({3, 2}), k = tensor({{1.0, 1.0}, {double{NAN}, 0.0}}), v = tensor({{5.0}, {double{INFINITY}}});
  EXPECT_TRUE(holds(attention(q, k, v, {.causal = true}), DType::fp32, {3, 1}, {0, 5, NAN}));
  EXPECT_TRUE(holds(attention(q, k, v, {.mask = tensor({0.0, -HUGE_VAL})}), DType::fp32, {3, 1}, {5, 5, 5}));
  EXPECT_TRUE(holds(attention(q, zeros({0, 2}), zeros({0, 1})), DType::fp32, {3, 1}, {0, 0, 0}));
  EXPECT_EQ(attention(zeros({4, 0, 2}), expand_dims(k, 0), expand_dims(v, 0)).shape(), Shape({4, 0, 1}));
}

TEST(Attention, ShapesThatDoNotFitAreNamed) {
  const Tensor x = ones({2, 3, 4});
  EXPECT_ERROR(ArgumentError, attention(ones({3, 3, 4}), x, x), "multiple", "[3, 3, 4]");
  EXPECT_ERROR(ArgumentError, attention(ones({2, 3, 5}), x, x), "one size");
  EXPECT_ERROR(ArgumentError, attention(x, x, ones({2, 4, 4})), "same heads and positions");
  EXPECT_ERROR(ArgumentError, attention(x, x, x, {.mask = ones({4})}), "[2, 3, 3]");
  EXPECT_ERROR(ArgumentError, attention(x, x, x, {.mask = arange(0, 3)}), "not_equal");
}

TEST(Rope, ItTurnsEachPairByItsAngleInEveryLayout) {
  const Array x = random_array(DType::bf16, {3, 4, 40}, 1),
              positions = array_of(DType::int32, {4}, {0, -3, 1001, 100001});
  for (const Layout layout : kLayouts) {
    for (const bool interleaved : {false, true}) {
      const RopeOptions options = {.base = 5e5, .interleaved = interleaved};
      EXPECT_TRUE(same_bits(rope(place(x, layout), place(positions, layout), options),
                            rope(scalar::Value(x), scalar::Value(positions), options)))
          << layout;
    }
  }
  const std::vector turned =
      rope(tensor({1.0, 0.0, 7.0}), full({}, 3, {.dtype = DType::int64}), {.frequencies = tensor({0.5})})
          .to_vector<double>();
  EXPECT_NEAR(turned[0], std::cos(1.5), 1e-7);
  EXPECT_NEAR(turned[1], std::sin(1.5), 1e-7);
  EXPECT_EQ(turned[2], 7);
}

TEST(Rope, ItRefusesWhatWouldSpoilTheAngles) {
  EXPECT_ERROR(ArgumentError, rope(ones({2, 4}), ones({2})), "integers");
  EXPECT_ERROR(ArgumentError, rope(ones({2, 4}), arange(0, 3)), "broadcast to [2]");
  EXPECT_ERROR(ArgumentError, rope(ones({2, 3}), arange(0, 2)), "even");
  EXPECT_ERROR(ArgumentError, rope(ones({2, 4}), arange(0, 2), {.frequencies = ones({2}, {.dtype = DType::bf16})}),
               "fp32");
}

TEST(Sample, TheDrawsHaveTheSharesThatTheOptionsLeave) {
  constexpr std::int64_t kDraws = 4000;
  const Tensor logits = broadcast_to(log(tensor({0.1, 0.4, 0.0, 0.2, 0.3})), {kDraws, 5});
  const std::vector<std::pair<SampleOptions, std::array<double, 5>>> cases = {
      {{}, {1, 4, 0, 2, 3}},
      {{.temperature = 0.5}, {1, 16, 0, 4, 9}},
      {{.temperature = 0}, {0, 1, 0, 0, 0}},
      {{.top_k = 2}, {0, 4, 0, 0, 3}},
      {{.top_p = 0.75}, {0, 4, 0, 2, 3}},
      {{.min_p = 0.6}, {0, 4, 0, 0, 3}},
      {{.top_k = 2, .top_p = 0.5}, {0, 1, 0, 0, 0}}};
  for (const auto& [options, weights] : cases) {
    const std::vector drawn = sample(logits, 7, options).to_vector<std::int64_t>();
    for (std::size_t i = 0; i < weights.size(); ++i) {
      const double expected = kDraws * weights.at(i) / std::reduce(weights.begin(), weights.end());
      EXPECT_NEAR(static_cast<double>(std::ranges::count(drawn, i)), expected, 4 * std::sqrt(expected)) << i;
    }
  }
  EXPECT_NE(fingerprint(sample(logits, 7)), fingerprint(sample(logits, 8)));
  EXPECT_ERROR(ArgumentError, sample(logits, 1, {.temperature = -1}), "temperature");
  EXPECT_ERROR(ArgumentError, sample(logits, 1, {.top_p = 1.5}), "top_p");
  EXPECT_ERROR(ArgumentError, sample(zeros({2, 0}), 1), "[2, 0]");
}

}  // namespace
}  // namespace mantissa::testing
