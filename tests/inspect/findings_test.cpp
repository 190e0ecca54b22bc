// For each finding on a CPU, a program that provokes it and one that does not. tests/cuda/profile_test.cpp has the
// rest.
#include <cmath>

#include "inspect/provoke.h"
#include "support/helpers.h"

namespace mantissa::testing {
namespace {

using inspect::Cause;

void square_product() { discard(matmul(ones({128, 128}), ones({128, 128}))); }
void one_row_product() { discard(matmul(ones({1, 1024}), ones({1024, 1024}))); }

TEST(Findings, EmulatedFormats) {
  EXPECT_TRUE(mentions(finding_on(Cause::emulated, "tf32", square_product),
                       {"tf32 is emulated on this CPU", "[128, 128]", "a GPU"}));
  EXPECT_EQ(finding_on(Cause::emulated, "bf16", square_product).empty(), cpu_kernels() == "avx512_bf16");
  EXPECT_EQ(finding_on(Cause::emulated, "fp32", square_product), "");
  EXPECT_EQ(finding_on(Cause::emulated, "fp16", one_row_product), "") << "memory is the limit there";
}

TEST(Findings, TheArithmeticOfTensorCoresOnACpu) {
  for (const auto program : {square_product, one_row_product}) {
    EXPECT_TRUE(mentions(finding_on(Cause::software_steps, "bf16,reproducible=hopper", program),
                         {"bf16 in software on this CPU", "plain `reproducible`"}));
    EXPECT_TRUE(mentions(finding_on(Cause::split_on_cpu, "matmul=bf16x6", program),
                         {"bf16x6 is slower than plain fp32", "matmul=fp32"}));
  }
  EXPECT_EQ(finding_on(Cause::emulated, "tf32,reproducible=hopper", square_product), "");
  for (const char* policy : {"fp32,reproducible=hopper", "bf16,reproducible", "bf16,numerics=hopper"})
    EXPECT_EQ(finding_on(Cause::software_steps, policy, square_product), "") << policy;
}

TEST(Findings, SmallTensors) {
  EXPECT_TRUE(mentions(finding_on(Cause::small_tensors, "bf16",
                                  [] {
                                    discard(ones({4, 4}) + 1);
                                  }),
                       {"2 calls", "[4, 4]", "batch"}));
  EXPECT_EQ(finding_on(Cause::small_tensors, "bf16", [] { discard(ones({400, 400}) + 1); }), "");
  const Tensor short_rows = ones({64, 3});
  EXPECT_EQ(finding_on(Cause::small_tensors, "fp32", [&] { discard(softmax(short_rows)); }), "")
      << "its rows cost more";
}

TEST(Findings, BoundByMemory) {
  EXPECT_TRUE(mentions(finding_on(Cause::memory_bound, "fp32", one_row_product),
                       {"tensors are fp32", "matmul [1, 1024] [1024, 1024]", "narrower storage"}));
  EXPECT_EQ(finding_on(Cause::memory_bound, "fp32", square_product), "");
  EXPECT_EQ(finding_on(Cause::memory_bound, "bf16", one_row_product), "");
  EXPECT_TRUE(mentions(finding_on(Cause::memory_bound_already_narrow, "bf16", one_row_product),
                       {"in bf16 already", "many rows"}));
  EXPECT_EQ(finding_on(Cause::memory_bound_already_narrow, "fp32", one_row_product), "");
}

TEST(Findings, WhatTheCachesHoldIsNotBoundByMemory) {
  const auto sum_of = [](std::int64_t size) { return [=] { discard(ones({size}) + 1); }; };
  EXPECT_EQ(finding_on(Cause::memory_bound, "fp32", sum_of(100'000)), "");
  EXPECT_TRUE(mentions(finding_on(Cause::fp32_arithmetic, "bf16", sum_of(100'000)), {"operator+", "caches"}));
  EXPECT_TRUE(mentions(finding_on(Cause::memory_bound, "fp32", sum_of(5'000'000)), {"operator+"}));
  EXPECT_EQ(finding_on(Cause::fp32_arithmetic, "bf16", sum_of(5'000'000)), "");
  EXPECT_TRUE(mentions(finding_on(Cause::memory_bound_already_narrow, "fp16", sum_of(5'000'000)), {"operator+"}));
}

TEST(Findings, ReproducibleSlowsFewRowsAgainstALinearLayer) {
  const auto layer = [](std::int64_t rows) {
    return [=] { discard(matmul(ones({rows, 576}), transpose(ones({2048, 576})))); };
  };
  const auto column = [] { discard(matmul(ones({2048, 576}), ones({576}))); };
  if (cpu_kernels() == "eigen") GTEST_SKIP() << "these kernels have no other order for few rows";
  EXPECT_TRUE(mentions(finding_on(Cause::fixed_order, "bf16,reproducible", layer(1)),
                       {"`reproducible` slows", "[1, 576] [576, 2048]", "times as fast without `reproducible`"}));
  EXPECT_NE(finding_on(Cause::fixed_order, "bf16,reproducible", column), "");
  EXPECT_EQ(finding_on(Cause::memory_bound_already_narrow, "bf16,reproducible", layer(1)), "");
  EXPECT_EQ(finding_on(Cause::fixed_order, "bf16", layer(1)), "");
  EXPECT_EQ(finding_on(Cause::fixed_order, "bf16,reproducible", layer(32)), "");
  EXPECT_EQ(finding_on(Cause::fixed_order, "bf16,reproducible", one_row_product), "") << "its weights are [K, N]";
}

TEST(Findings, WeightsThatEachCallConvertsOrRounds) {
  for (const DType dtype : {DType::uint8, DType::int8, DType::int32, DType::fp8_e4m3}) {
    const Tensor weights = ones({1024, 1024}, {.dtype = dtype});
    const auto program = [&] { discard(matmul(ones({1, 1024}), weights)); };
    EXPECT_TRUE(mentions(finding_on(Cause::converted_weights, "bf16", program),
                         {"slow path for " + to_string(dtype) + " weights", "to bf16", "once"}));
    EXPECT_EQ(finding_on(Cause::memory_bound_already_narrow, "bf16", program), "");
  }
  EXPECT_EQ(finding_on(Cause::converted_weights, "bf16", one_row_product), "");
  EXPECT_TRUE(mentions(finding_on(Cause::rounded_weights, "matmul=bf16", one_row_product), {"fp32 weights to bf16"}));
  EXPECT_EQ(finding_on(Cause::rounded_weights, "matmul=bf16", square_product), "");
}

TEST(Findings, SlowPathsAreNotBlamedOnTheMemory) {
  const Tensor x = ones({3000, 3000});
  const auto across = [&] { discard(transpose(x) + 1); };
  EXPECT_TRUE(mentions(finding_on(Cause::slow_path, "fp32", across), {"transposed", "contiguous()"}));
  EXPECT_EQ(finding_on(Cause::memory_bound, "fp32", across), "");
  EXPECT_NE(finding_on(Cause::slow_path, "fp32", [&] { discard(sum(transpose(x))); }), "");
  EXPECT_EQ(finding_on(Cause::slow_path, "fp32", [&] { discard(sum(transpose(x), 0)); }), "");
  const auto total = [&] { discard(sum(x)); };  // 36 MB.
  EXPECT_TRUE(mentions(finding_on(Cause::slow_path, "fp32", total, 0.1), {"far below", "sum [3000, 3000]"}));
  EXPECT_EQ(finding_on(Cause::memory_bound, "fp32", total, 0.1), "");
  EXPECT_EQ(finding_on(Cause::slow_path, "fp32", total, 0.002), "");
  EXPECT_NE(finding_on(Cause::memory_bound, "fp32", total, 0.002), "");
}

/// Rows times bf16 weights on a CPU without the bf16 instruction.
OpRecord on_avx2(std::int64_t rows, std::int64_t columns, const void* weights = nullptr) {
  OpRecord record;
  record.op = "matmul";
  record.kind = OpKind::product;
  record.dtype = DType::bf16;
  record.inputs = {{{rows, 576}, DType::bf16, Device()}, {{576, columns}, DType::bf16, Device(), weights, weights}};
  record.arithmetic = "bf16";
  record.emulated = true;
  record.kernel = "avx2/few_rows";
  record.seconds = 1e-6;
  record.bytes = static_cast<double>(2 * 576 * columns);
  record.flops = record.bytes * static_cast<double>(rows);
  return record;
}

TEST(Findings, AFewEmulatedRowsStillGainFromFewerBytes) {
  const inspect::Finding few = findings_of({on_avx2(4, 49152)}).at(0), many = findings_of({on_avx2(256, 49152)}).at(0);
  EXPECT_EQ(few.cause, Cause::memory_bound_already_narrow);
  EXPECT_EQ(few.predictions.at(0).change, inspect::Change::plain_fp32);
  EXPECT_LT(few.predictions.at(0).gain.most, 0.9);
  EXPECT_EQ(many.cause, Cause::emulated);
  EXPECT_TRUE(mentions(many.expectation, {"These ops would be 0.9 to 1.1 times as fast in plain fp32", "AVX512-BF16"}));
}

TEST(Findings, WeightsLeaveTheCachesWhileOtherLayersRun) {
  const std::array<char, 20> layers = {};
  std::vector<OpRecord> one_layer, all_layers;
  for (std::size_t i = 0; i < 10 * layers.size(); ++i) {
    one_layer.push_back(on_avx2(4, 1024, layers.data()));
    all_layers.push_back(on_avx2(4, 1024, &layers.at(i % layers.size())));
  }
  EXPECT_EQ(findings_of(one_layer).at(0).cause, Cause::emulated);
  EXPECT_EQ(findings_of(all_layers).at(0).cause, Cause::memory_bound_already_narrow);
}

TEST(Findings, NameNoGainThatWasNotMeasured) {
  OpRecord on_gpu = on_avx2(256, 49152), portable = on_gpu;
  on_gpu.device = Device::cuda(0);
  portable.kernel = "eigen/gemm";
  for (const OpRecord& record : {on_gpu, portable}) EXPECT_EQ(findings_of({record}).at(0).expectation, "");
}

TEST(Findings, TheGainsOfOpsAddUpByTheirTimes) {
  inspect::GainSum sum;
  sum.add(6, inspect::Gain{2, 6});
  sum.add(4, inspect::Gain{1, 4});
  EXPECT_DOUBLE_EQ(sum.total().value().least, 10.0 / (3 + 4));
  EXPECT_DOUBLE_EQ(sum.total().value().most, 10.0 / (1 + 1));
  sum.add(5, std::nullopt);
  EXPECT_FALSE(sum.total().has_value());
}

TEST(Findings, MathInFp32) {
  const auto program = [] { discard(gelu(ones({200, 200}))); };
  EXPECT_TRUE(mentions(finding_on(Cause::fp32_arithmetic, "bf16", program), {"even on bf16", "gelu"}));
  EXPECT_EQ(finding_on(Cause::fp32_arithmetic, "fp32", program), "");
}

TEST(Findings, Files) {
  const TemporaryFolder folder;
  EXPECT_TRUE(
      mentions(finding_on(Cause::files, "bf16", [&] { save_npy(folder / "x.npy", ones({3})); }), {"save_npy [3]"}));
  EXPECT_EQ(finding_on(Cause::files, "bf16", square_product), "");
}

TEST(Findings, Conversions) {
  const Tensor weights = ones({200, 200});
  const auto thrice = [](const std::function<Tensor(int)>& source) {
    return [=] {
      for (int i = 0; i < 3; ++i) discard(source(i).astype(DType::bf16));
    };
  };
  const std::string place = "findings_test.cpp:" + std::to_string(__LINE__ - 3);
  EXPECT_TRUE(mentions(finding_on(Cause::repeated_conversions, "fp32", thrice([&](int) { return transpose(weights); })),
                       {"2 calls", "astype [200, 200]", place, "fp32 to bf16", "once"}));
  // New tensors often get the address of the one before.
  const auto fresh = thrice([&](int) { return weights + 1; });
  EXPECT_EQ(finding_on(Cause::repeated_conversions, "fp32", fresh), "");
  EXPECT_EQ(finding_on(Cause::repeated_conversions, "fp32", thrice([&](int i) { return select(weights, 0, i); })), "");
  EXPECT_TRUE(mentions(finding_on(Cause::conversions, "fp32", fresh), {"3 calls", place}));
  EXPECT_EQ(finding_on(Cause::conversions, "bf16", thrice([](int) { return ones({200, 200}); })), "");
}

TEST(Findings, AWiderTensorIsTracedToWhereItBegan) {
  const int line = __LINE__ + 3;
  const auto program = [] {
    discard(ones({2}, {.dtype = DType::fp32}));  // This one leads nowhere.
    const Tensor stray = zeros({9}, {.dtype = DType::fp32});
    discard(exp(ones({9}) + slice(stray, 0, 1, 2)));
  };
  EXPECT_TRUE(
      mentions(finding_on(Cause::wider_tensor, "bf16", program),
               {"fp32 under a default float of bf16", "zeros [9] at", "findings_test.cpp:" + std::to_string(line)}));
  EXPECT_EQ(finding_on(Cause::wider_tensor, "fp32", program), "");
  EXPECT_EQ(finding_on(Cause::wider_tensor, "bf16,wider=narrow", program), "");
}

TEST(Findings, WideWeightsCountEvenIfTheResultIsNarrow) {
  const Tensor weights = ones({1024, 1024});
  const auto program = [&] { discard(matmul(ones({1, 1024}), weights, {.dtype = default_dtype()})); };
  EXPECT_TRUE(mentions(finding_on(Cause::wider_tensor, "bf16", program),
                       {"It has shape [1024, 1024], was borrowed or made before"}));
  EXPECT_TRUE(mentions(finding_on(Cause::memory_bound, "bf16", program), {"although the default float is bf16"}));
  EXPECT_EQ(
      finding_on(Cause::wider_tensor, "bf16", [] { discard(ones({9}, {.dtype = DType::fp32}).astype(DType::bf16)); }),
      "");
}

TEST(Findings, ValuesFromTheHostAreConvertedToo) {
  const auto program = [] { discard(tensor(std::vector<float>(40'000))); };
  EXPECT_TRUE(mentions(finding_on(Cause::conversions, "bf16", program), {"tensor [40000]", "from the host to bf16"}));
  EXPECT_EQ(finding_on(Cause::conversions, "fp32", program), "");
}

TEST(Findings, AWiderTensorMayLeaveItsScopeOrComeFromOutside) {
  const auto table = [] {
    const PolicyScope wide({.default_float = FloatType::fp32});
    return sin(linspace(0, 1, 9));
  };
  EXPECT_EQ(finding_on(Cause::wider_tensor, "bf16", [&] { discard(table().astype(default_dtype()) * 2); }), "");
  EXPECT_TRUE(mentions(finding_on(Cause::wider_tensor, "bf16", [&] { discard(table() * 2); }), {"linspace [9] at"}));
  std::array<float, 3> values = {};
  const auto borrower = [&] { discard(borrow(values.data(), {3}) * 2); };
  const std::string place = "findings_test.cpp:" + std::to_string(__LINE__ - 1);
  EXPECT_TRUE(
      mentions(finding_on(Cause::wider_tensor, "bf16", borrower), {"[3], was borrowed", "operator* [3] at", place}));
}

OpRecord fixed(const std::string& op, std::int64_t size, double seconds, double flops_per_byte) {
  OpRecord record;
  record.op = op;
  record.inputs = {{{size, 8}, DType::fp32, Device(), nullptr, nullptr},
                   {{8, 8}, DType::fp32, Device(), nullptr, nullptr}};
  record.arithmetic = "tf32";
  record.emulated = flops_per_byte > 10;
  record.kernel = "avx2/tiles";
  record.seconds = seconds;
  record.bytes = 32 * static_cast<double>(size);
  record.flops = flops_per_byte * record.bytes;
  return record;
}

TEST(Report, GoesByTheKindOfAnOpAndNotByItsName) {
  OpRecord renamed = fixed("linear", 1'000'000, 1, 50), namesake = fixed("matmul", 1'000'000, 1, 50);
  renamed.kind = OpKind::product;
  namesake.kind = OpKind::elementwise;
  EXPECT_TRUE(mentions(report({&renamed, 1}), {"tf32 is emulated"}));
  EXPECT_EQ(report({&namesake, 1}).find("tf32 is emulated"), std::string::npos);
}

TEST(Report, SortsByTimeAndGivesEachFindingItsShare) {
  const std::vector records = {fixed("sum", 100'000'000, 0.1, 0.25), fixed("matmul", 1'000'000, 0.345, 50),
                               fixed("matmul", 1'000'000, 0.345, 50), fixed("sum", 200'000'000, 0.2, 0.25),
                               fixed("abs", 1, 0.01, 0.25)};
  const std::string text = report(records);
  EXPECT_TRUE(mentions(
      text,
      {"5 ops took 1.00 s on cpu:0, under the policy fp32",
       "matmul  [1000000, 8] [8, 8]    tf32*       2  690.00 ms    69%      4.6   0.1  avx2/tiles\nsum     [2000000",
       "1. tf32 is emulated on this CPU (69% of the time)", "2. These ops are bound by memory", "(30% of the time)"}));
  EXPECT_EQ(text.find("so small"), std::string::npos) << "1% is too little to mention";
  EXPECT_TRUE(mentions(report({}), {"no op"}));
}

TEST(Report, StaysShortAndLosesNoTimeAmongManyShapes) {
  std::vector<OpRecord> records = {fixed("sum", 1000, 3, 0.25)};
  for (std::int64_t size = 1000; size < 8000; ++size) records.push_back(fixed("matmul", size, 0.001, 50));
  const std::string text = report(records);
  EXPECT_LT(std::ranges::count(text, '\n'), 40);
  EXPECT_TRUE(
      mentions(text, {"7,001 ops took 10.00 s", "matmul  (other shapes)", "emulated on this CPU (70% of the time)"}));
}

TEST(ComparePolicies, ConvertsTheInputsAndMeasuresTheError) {
  std::vector<std::pair<Policy, DType>> calls;
  const auto work = [&](const std::vector<Tensor>& inputs) {
    calls.emplace_back(current_policy(), inputs[0].dtype());
    EXPECT_EQ(inputs[1].dtype(), DType::int64);
    return matmul(inputs[0], eye(2));
  };
  const std::vector<PolicyResult> results = compare_policies(work, {tensor({3 + 0x1p-9, 4 + 0x1p-12}), arange(2)});
  ASSERT_EQ(results.size(), 4);
  const std::array names = {"fp32", "tf32", "matmul=bf16", "bf16"};
  const std::array errors = {0.0, 0x1p-12 / 5, std::hypot(0x1p-9, 0x1p-12) / 5, std::hypot(0x1p-9, 0x1p-12) / 5};
  for (std::size_t i = 0; i < results.size(); ++i) {
    EXPECT_EQ(results[i].policy, parse_policy(names.at(i)));
    EXPECT_EQ(calls[i], std::pair(results[i].policy, i == 3 ? DType::bf16 : DType::fp32));
    EXPECT_NEAR(results[i].relative_error, errors.at(i), errors.at(i) * 1e-3);
    EXPECT_EQ(results[i].speedup, results[0].seconds / results[i].seconds);
  }
  EXPECT_EQ(current_policy(), Policy());
}

TEST(ComparePolicies, PrintsATableAndNamesWhatIsWrong) {
  EXPECT_EQ(to_string(std::vector<PolicyResult>{{Policy(), 0.5, 1, 0}, {parse_policy("bf16"), 0.25, 2, 0.003}}),
            "policy       time  speed-up    error\nfp32    500.00 ms     1.00x  0.0e+00\nbf16    250.00 ms     2.00x  "
            "3.0e-03\n");
  const auto fickle = [](const std::vector<Tensor>&) { return zeros({size_of(default_dtype())}); };
  EXPECT_ERROR(ArgumentError, compare_policies(fickle, {}, {Policy(), parse_policy("bf16")}), "[4] under fp32",
               "[2] under bf16");
  EXPECT_ERROR(ArgumentError, compare_policies(nullptr, {}), "empty");
}

}  // namespace
}  // namespace mantissa::testing
