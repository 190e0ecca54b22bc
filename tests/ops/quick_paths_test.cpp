// The ways that a vector takes only while all of its elements are of an ordinary size, and the quick powers.
#include <cmath>

#include "support/accuracy.h"
#include "support/data.h"
#include "support/helpers.h"

namespace mantissa::testing {
namespace {

/// Each stretch of 64 elements has about one magnitude, from 1 up to 2^most_bits.
std::vector<Exact> growing(int most_bits, std::uint64_t seed, bool are_whole) {
  const std::vector<double> draws = doubles_of(random_array(DType::fp64, {64 * most_bits}, seed));
  std::vector<Exact> values;
  for (std::size_t i = 0; i < draws.size(); ++i) {
    const Exact value = std::ldexp(Exact{std::tanh(draws[i])}, static_cast<int>(i / 64) + 1);
    values.push_back(are_whole ? std::trunc(value) + 0 : value);
  }
  return values;
}

TEST(QuickPaths, ConversionsOfNumbersOfEverySize) {
  for (const DType from : {DType::int32, DType::int64, DType::fp32, DType::fp64}) {
    for (const int bits : {16, 31, 40}) {
      std::vector<Exact> values = growing(bits, 1, /*are_whole=*/false);
      for (const Exact near : {0x1p30L + 0x1p22L, -0x1p30L - 0x1p22L, 0x1p24L + 0x1p16L, 0x1p31L - 2, -0x1p31L + 1})
        values.insert(values.end(), {near - 1, near, near + 1});
      const Array x = array_of(from, {std::ssize(values)}, values);
      for (const DType to : kDTypes) ASSERT_TRUE(same_bits(place(x).astype(to), reference_astype(x, to))) << from << to;
    }
  }
}

TEST(QuickPaths, RemaindersAreExactAtEverySize) {
  for (const DType dtype : {DType::int32, DType::int64, DType::fp32, DType::fp64}) {
    const int bits = size_of(dtype) == 4 ? 30 : 60;
    const Array a = array_of(dtype, {64 * bits}, growing(bits, 1, !is_float(dtype)));
    // The last divisor is just above 1, so that the quotients of whole numbers lie just below whole numbers.
    for (const Exact divisor : {3.0L, -7.3L, 0x1p20L + 1, 1 + (size_of(dtype) == 4 ? 0x1p-23L : 0x1p-52L)}) {
      const Array b = constant_array(dtype, a.shape, divisor);
      std::vector<Exact> rests, quotients;
      for (const std::uint64_t element : a.bits) {
        const Exact x = decode(dtype, element), y = decode(dtype, b.bits[0]), rest = std::fmod(x, y);
        rests.push_back(rest == 0 ? std::copysign(0.0L, y) : (rest < 0) != (y < 0) ? rest + y : rest);
        quotients.push_back((x - rests.back()) / y);
      }
      ASSERT_TRUE(holds(remainder(place(a), place(b)), dtype, a.shape, rests)) << dtype << " by " << divisor;
      if (is_float(dtype)) continue;
      ASSERT_TRUE(holds(floor_divide(place(a), place(b)), dtype, a.shape, quotients)) << dtype << " by " << divisor;
    }
  }
}

TEST(QuickPaths, CommonPowersAreAsAccurateAsAnyOther) {
  for (const DType dtype : kFloats) {
    for (const Values kind : {Values::special, Values::any_bits}) {
      const Array x = random_array(dtype, {999}, 1, kind);
      for (const double exponent : {3.0, -1.0, -2.0, 0.5, -0.5}) {
        std::vector<double> expected, slack;
        for (const double base : doubles_of(x)) {
          const double power = expected.emplace_back(std::pow(base, exponent));
          slack.push_back(power == 0 ? 0 : 3.5 * unit_in_last_place(dtype == DType::fp64 ? dtype : DType::fp32, power));
        }
        ASSERT_TRUE(near(read(pow(place(x), exponent)), expected, slack)) << dtype << " to the " << exponent;
      }
    }
  }
}

TEST(QuickPaths, ReproduciblePowersKeepTheirRecipe) {
  const PolicyScope scope({.reproducible = true});
  const Tensor x = abs(random_normal({999}, 1));
  for (const double exponent : {3.0, -1.0, -2.0, 0.5, -0.5})
    EXPECT_TRUE(same_bits(pow(x, exponent), read(pow(x, full({999}, exponent))))) << exponent;
}

TEST(QuickPaths, BytesMeetNumbersThatTheyDoAndDoNotHold) {
  for (const DType dtype : {DType::uint8, DType::int8}) {
    const Array x = random_array(dtype, {300}, 1);
    for (const int number : {-200, -128, -1, 0, 3, 6, 8, 127, 128, 255, 256}) {
      std::vector<Exact> below;
      Array sums = x, shifted = x, raised = x;
      for (std::size_t i = 0; i < x.bits.size(); ++i) {
        const auto value = static_cast<int>(decode(dtype, x.bits[i]));
        below.push_back(value < number ? 1 : 0);
        sums.bits[i] = static_cast<std::uint8_t>(value + number);
        shifted.bits[i] = static_cast<std::uint8_t>(value >> (number < 0 ? 31 : std::min(number, 31)));
        raised.bits[i] = number < 0 || number > 7 ? 0 : static_cast<std::uint8_t>(x.bits[i] << number);
      }
      ASSERT_TRUE(holds(place(x) < number, DType::boolean, x.shape, below)) << dtype << " " << number;
      ASSERT_TRUE(same_bits(place(x) + number, sums)) << dtype << " " << number;
      ASSERT_TRUE(same_bits(place(x) >> number, shifted)) << dtype << " " << number;
      ASSERT_TRUE(same_bits(place(x) << number, raised)) << dtype << " " << number;
    }
  }
}

TEST(QuickPaths, AnyAndAllOfBytesSeeEveryValueAsTrue) {
  const Tensor x = place(array_of(DType::uint8, {4, 2}, {0, 0, 0, 128, 2, 255, 64, 0}));
  EXPECT_TRUE(holds(any(x, 1), DType::boolean, {4}, {0, 1, 1, 1}));
  EXPECT_TRUE(holds(all(x, 1, {.keep_dims = true}), DType::boolean, {4, 1}, {0, 0, 1, 0}));
}

}  // namespace
}  // namespace mantissa::testing
