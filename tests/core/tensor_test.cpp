// The value types: Tensor, Shape, Device and the 16-bit floats.
#include <cfenv>
#include <cmath>

#include "support/data.h"
#include "support/helpers.h"

namespace mantissa::testing {
namespace {

static_assert(!std::is_assignable_v<Tensor, Tensor> && !std::is_assignable_v<Tensor, const Tensor&>,
              "`slice(x, ...) = y` must not compile");
static_assert(!std::is_reference_v<decltype(Tensor().shape()[0])>, "it would dangle");
static_assert(sizeof(BFloat16) == 2 && std::is_trivial_v<BFloat16> && !std::is_convertible_v<float, Float16>);

TEST(Tensor, IsEmptyByDefaultAndAfterAMove) {
  Tensor x = zeros({2, 3});
  const Tensor taken = std::move(x);
  EXPECT_EQ(taken.shape(), Shape({2, 3}));
  EXPECT_EQ(x.shape(), Shape({0}));  // NOLINT(bugprone-use-after-move): that state is promised.
  EXPECT_EQ(Tensor().copy().to_vector<float>(), std::vector<float>());
}

TEST(Tensor, DescribesItself) {
  const Tensor x = transpose(zeros({2, 3}, {.dtype = DType::fp16, .device = Device::cpu(3)}));
  EXPECT_EQ(x.strides(), Shape({1, 3}));
  EXPECT_EQ(x.rank(), 2);
  EXPECT_EQ(x.size(), 6);
  EXPECT_EQ(x.dim(-1), 2);
  EXPECT_EQ(to_string(x.device()), "cpu:3");
  EXPECT_FALSE(x.is_contiguous());
  EXPECT_ERROR(ArgumentError, x.dim(2), "axis 2", "rank 2");
  EXPECT_ERROR(ArgumentError, x.shape()[2], "[3, 2]", "axis 2");
  EXPECT_ERROR(ArgumentError, x.item<float>(), "item", "[3, 2]");
  EXPECT_ERROR(ArgumentError, x.data<float>(), "fp16", "fp32");
  EXPECT_ERROR(DeviceError, broadcast_to(ones({}), {std::int64_t{1} << 60}).to_vector<double>(), "to_vector", "memory");
}

TEST(Borrow, NeitherCopiesNorConverts) {
  const PolicyScope scope({.default_float = FloatType::bf16});
  std::array<double, 6> values = {0, 1, 2, 3, 4, 5};
  const Tensor x = borrow(values.data(), {3, 2}, {.strides = {1, 3}});
  EXPECT_EQ(x.data<double>(), values.data());
  select(x, 0, 1).assign(0.1);
  EXPECT_EQ(values, (std::array<double, 6>{0, 0.1, 2, 3, 0.1, 5}));

  const Tensor constant = borrow(std::as_const(values).data(), {6});
  EXPECT_ERROR(ArgumentError, constant.assign(0), "read-only");
  EXPECT_ERROR(ArgumentError, constant.mutable_data<double>(), "read-only");
}

TEST(Borrow, KeepsItsOwnerAsLongAsAnyView) {
  auto values = std::make_shared<std::vector<float>>(4);
  const std::weak_ptr<void> watcher = values;
  Tensor view = slice(borrow(values->data(), {4}, {.owner = values}), 0, 1, 2);
  values.reset();
  EXPECT_FALSE(watcher.expired());
  view = Tensor();
  EXPECT_TRUE(watcher.expired());
}

TEST(Borrow, BadArgumentsAreNamed) {
  std::array<float, 4> values = {};
  EXPECT_ERROR(ArgumentError, borrow(static_cast<float*>(nullptr), {1}), "borrow", "null");
  EXPECT_ERROR(ArgumentError, borrow(values.data(), {2, 2}, {.strides = {1}}), "2 strides");
  EXPECT_ERROR(ArgumentError, borrow(values.data(), {4}, {.strides = {std::int64_t{1} << 62}}), "2^63");
  EXPECT_ERROR(ArgumentError, borrow(reinterpret_cast<float*>(reinterpret_cast<char*>(values.data()) + 1), {1}),
               "aligned");
  EXPECT_ERROR(ArgumentError, borrow(values.data(), {2, 2}, {.strides = {1, 1}}).assign(0), "share an address");
}

TEST(Device, TheDefaultGetsNewTensors) {
  const Device before = default_device();
  set_default_device(Device::cpu(2));
  EXPECT_EQ(zeros({1}).device(), Device::cpu(2));
  EXPECT_ERROR(DeviceError, set_default_device(Device::cuda(99)), "cuda:99");
  EXPECT_EQ(default_device(), Device::cpu(2));
  set_default_device(before);
  EXPECT_EQ(devices().back(), Device());
  EXPECT_ERROR(DeviceError, ones({1}).to(Device::cuda(99)), "to", "cuda:99");
  EXPECT_ERROR(ArgumentError, Device::cpu(-1), "-1");
}

template <class T>
void expect_one_rounding(T value) {
  std::fesetround(FE_DOWNWARD);
  const std::uint16_t bf16 = BFloat16(value).bits(), fp16 = Float16(value).bits();
  std::fesetround(FE_TONEAREST);
  EXPECT_EQ(bf16, encode(DType::bf16, static_cast<Exact>(value))) << value;
  EXPECT_EQ(fp16, encode(DType::fp16, static_cast<Exact>(value))) << value;
}

TEST(SixteenBitFloats, RoundOnceFromAnyTypeInAnyRoundingMode) {
  expect_one_rounding(1 + 3 / 256.0F);
  expect_one_rounding(1 + 0x1p-8 + 0x1p-30);
  expect_one_rounding(1 + 0x1p-8L + 0x1p-60L);
  expect_one_rounding(-1 - 0x1p-11L - 0x1p-60L);
  expect_one_rounding(0x1p-134 + 0x1p-170);
  expect_one_rounding(1e4000L);
  expect_one_rounding(-1e-4000L);
  expect_one_rounding((std::uint64_t{1} << 63) + (std::uint64_t{1} << 55) + 1);
  expect_one_rounding(std::numeric_limits<std::int64_t>::min());
  expect_one_rounding(-2049);
  expect_one_rounding(0);
  expect_one_rounding(true);
  EXPECT_TRUE(std::isnan(static_cast<float>(BFloat16(NAN))));
  EXPECT_EQ(static_cast<float>(Float16::from_bits(1)), 0x1p-24F);
  EXPECT_EQ(static_cast<float>(BFloat16::from_bits(0xC040)), -3);
}

}  // namespace
}  // namespace mantissa::testing
