// The warnings for numbers and files whose values are beyond their dtype. They are given before any device works.
#include <algorithm>
#include <cmath>
#include <limits>

#include "core/range.h"
#include "support/data.h"
#include "support/helpers.h"

namespace mantissa::testing {
namespace {

/// One to a line.
std::string warnings_of(const std::string& policy, const std::function<Tensor()>& call) {
  const PolicyScope scope(parse_policy(policy));
  const Warnings warnings;
  static_cast<void>(call());
  std::string all;
  for (const std::string& message : warnings.messages()) all += message + '\n';
  return all;
}

std::ptrdiff_t lines_in(const std::string& text) { return std::ranges::count(text, '\n'); }

TEST(Beyond, IsWhereConvertingFirstOverflows) {
  const std::array floats = {DType::fp8_e4m3, DType::fp8_e5m2, DType::fp16, DType::bf16, DType::fp32, DType::fp64};
  // The greatest numbers of the five narrower floats, and the ties above them.
  std::vector<double> edges = {448,   464,        57344,      61440,          65504,
                               65520, 0x1.FEp127, 0x1.FFp127, 0x1.FFFFFEp127, 0x1.FFFFFFp127};
  for (const double edge : std::vector(edges)) {
    for (const double step : {0x1p-52, 0x1p-23, 0x1p-10, 0x1p-7, 0x1p-2})
      edges.insert(edges.end(), {edge * (1 + step), -edge * (1 - step)});
  }
  edges.insert(edges.end(), {0, std::numeric_limits<double>::infinity(), std::numeric_limits<double>::quiet_NaN()});
  std::size_t index = 0;
  for (const DType from : floats) {
    for (const DType to : floats) {
      for (const double edge : edges) {
        std::vector<double> values(150, 1);
        index = (index + 7) % values.size();
        values[index] = edge;
        const Tensor stored = tensor(values, {150}, {.dtype = DType::fp64}).astype(from);
        const double value = stored.to_vector<double>()[index];
        const bool overflows = std::isfinite(value) && !std::isfinite(stored.astype(to).to_vector<double>()[index]);
        const HostElements elements = {stored.device_data(), stored.size(), from};
        ASSERT_EQ(first_beyond(elements, to), overflows ? std::optional(value) : std::nullopt)
            << value << " from " << from << " to " << to;
        ASSERT_EQ(are_finite(elements), std::isfinite(value)) << value << " in " << from;
      }
    }
  }
}

TEST(Beyond, AMaskWarnsOnceAndNamesItsLine) {
  const int line = __LINE__ + 3;
  const std::string warnings = warnings_of("fp16", [] {
    Tensor x = ones({2});
    for (int i = 0; i < 3; ++i) x = where(x > 2, x, -1e9);
    return x;
  });
  EXPECT_TRUE(mentions(
      warnings, {"where at", "beyond_test.cpp:" + std::to_string(line), "-1e+09 is beyond fp16", "65504", "infinite"}));
  EXPECT_EQ(lines_in(warnings), 1);
}

TEST(Beyond, EachWayOfGivingANumberWarns) {
  const std::vector<std::function<Tensor()>> calls = {
      [] { return where(ones({2}) > 0, 3e9, 0.0); },
      [] { return maximum(ones({2}), 1e5); },
      [] { return minimum(-100'000, ones({2})); },
      [] { return ones({2}) + 1e5; },
      [] { return 1e5 - ones({2}); },
      [] { return ones({2}) * -1e9; },
      [] { return (ones({2}) > 0) * 1e5; },
      [] { return full({2}, 65520); },
      [] {
        return tensor({1.0, 1e5});
      },
      [] {
        return tensor({1.0F, 1e5F});
      },
      [] {
        return tensor({1, 100'000}, {.dtype = default_dtype()});
      },
      [] { return linspace(0, 1e5, 3); },
      [] { return arange(-70'000, 0, 1000, {.dtype = default_dtype()}); },
      [] { return arange(0, 70'000, 1000, {.dtype = default_dtype()}); },
      [] {
        Tensor x = ones({2});
        x.assign(7'000'000);
        return x;
      }};
  for (std::size_t i = 0; i < calls.size(); ++i) {
    SCOPED_TRACE(i);
    EXPECT_EQ(warnings_of("bf16", calls[i]), "");
    EXPECT_TRUE(mentions(warnings_of("fp16", calls[i]), {"is beyond fp16"}));
    const PolicyScope scope(parse_policy("fp16"));
    EXPECT_TRUE(std::isinf(max(abs(calls[i]())).item<double>()));
  }
}

TEST(Beyond, EachFloatHasItsLimit) {
  constexpr float kLowest = std::numeric_limits<float>::lowest();
  EXPECT_TRUE(mentions(warnings_of("bf16", [] { return full({1}, kLowest); }), {"-3.40282e+38 is beyond bf16"}));
  EXPECT_EQ(warnings_of("fp32", [] { return full({1}, kLowest); }), "");
  EXPECT_TRUE(mentions(warnings_of("bf16", [] { return ones({1}) / 1e300; }), {"1e+300 is beyond fp32"}));
  EXPECT_TRUE(mentions(warnings_of("fp32", [] { return ones({1}) > 1e300; }), {"1e+300 is beyond fp32"}));
  EXPECT_EQ(warnings_of("fp64", [] { return ones({1}) * 1e300; }), "");
  EXPECT_TRUE(mentions(warnings_of("fp32", [] { return full({1}, 500, {.dtype = DType::fp8_e4m3}); }), {"448", "NaN"}));
}

TEST(Beyond, NumbersThatDoNoHarmGiveNoWarning) {
  const std::vector<std::function<Tensor()>> calls = {
      [] { return where(ones({2}) > 0, ones({2}), -std::numeric_limits<double>::infinity()); },
      [] { return maximum(minimum(ones({2}), 1e9), -1e9); },
      [] { return full({2}, 1e-3) * 65536 / 1e6; },
      [] { return ones({2}) < 1e9; },
      [] { return arange(100'000, 100'002) - 1e5; },
      [] { return full({2}, 65519); },
      [] { return full({2}, 1e9, {.dtype = DType::int32}); },
      [] { return linspace(0, 1e9, 1); },
      [] { return arange(0, 1'000'000, 2'000'000, {.dtype = DType::fp16}); }};
  for (std::size_t i = 0; i < calls.size(); ++i) {
    EXPECT_EQ(warnings_of("fp16", calls[i]), "") << i;
    const PolicyScope scope(parse_policy("fp16"));
    EXPECT_TRUE(std::isfinite(max(abs(calls[i]().astype(DType::fp64))).item<double>())) << i;
  }
}

TEST(Beyond, AHandlerThatThrowsLeavesTheDestinationAsItWas) {
  const Tensor x = ones({2}, {.dtype = DType::fp16});
  const Warnings restores_the_handler;
  set_warning_handler([](std::string_view message) { throw PolicyError(std::string(message)); });
  EXPECT_ERROR(PolicyError, x.assign(1e20), "assign", "beyond fp16");
  EXPECT_TRUE(holds(x, DType::fp16, {2}, {1, 1}));
}

TEST(Beyond, LoadingNamesEachTensorOnce) {
  const TemporaryFolder folder;
  const Tensor large = full({600'000}, 98304, {.dtype = DType::bf16});
  const Tensor fitting = tensor({65280.0, std::numeric_limits<double>::infinity()}, {.dtype = DType::bf16});
  save_safetensors(folder / "model.safetensors", {{"gain", large}, {"mask", fitting}});
  const auto load = [&] { return load_safetensors(folder / "model.safetensors").at("gain"); };
  EXPECT_EQ(warnings_of("bf16", load), "");
  const std::string warnings = warnings_of("fp16", load);
  EXPECT_TRUE(
      mentions(warnings, {"load_safetensors", "model.safetensors", "gain", "bf16 values beyond fp16", "65504"}));
  EXPECT_EQ(lines_in(warnings), 1);
}

TEST(Beyond, EachLoaderWarnsOfWhatItReads) {
  const TemporaryFolder folder;
  save_npy(folder / "x.npy", tensor({{1.0, 2.0}, {3.0, -1e39}, {1e40, 4.0}}, {.dtype = DType::fp64}));
  EXPECT_TRUE(mentions(warnings_of("fp32", [&] { return load_npy(folder / "x.npy"); }), {"x.npy", "beyond fp32"}));
  EXPECT_EQ(warnings_of("fp32", [&] { return load_npy(folder / "x.npy", {.as_stored = true}); }), "");
  const NpyReader reader(folder / "x.npy");
  EXPECT_EQ(warnings_of("bf16", [&] { return reader.load_rows(0, 1); }), "");
  EXPECT_TRUE(mentions(warnings_of("bf16", [&] { return reader.load_rows(1, 2); }), {"load_rows", "beyond bf16"}));
  EXPECT_EQ(warnings_of("bf16", [&] { return reader.load_rows(2, 3); }), "");

  // Two rows, each with its length and then 1 or 98304.
  const std::string rows("\1\0\0\0\0\0\x80\x3F\1\0\0\0\0\0\xC0\x47", 16);
  const ArrayReader vectors(folder.write("x.fvecs", rows));
  EXPECT_EQ(warnings_of("fp16", [&] { return vectors.load_rows(0, 1); }), "");
  EXPECT_TRUE(mentions(warnings_of("fp16", [&] { return vectors.load_rows(0, 2); }), {"x.fvecs", "beyond fp16"}));
}

}  // namespace
}  // namespace mantissa::testing
