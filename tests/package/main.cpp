#include <mantissa/mantissa.h>

#include <cstdio>

int main() try {
  using namespace mantissa;
  set_policy({.default_float = FloatType::bf16, .reproducible = true});

  const TopK best = top_k(matmul(tensor({{1.0, 2.0}}), tensor({{1.0, 0.0, 3.0}, {0.0, 5.0, 1.0}})), 2);
  const bool selects = best.values.dtype() == DType::bf16 && best.values.to_vector<int>() == std::vector{10, 5} &&
                       best.indices.to_vector<int>() == std::vector{1, 2};
  const Tensor tiny = zeros({});
  tiny.assign(0x1p-130F);
  const bool keeps_subnormals =
      tiny.item<BFloat16>().bits() == 8 && matmul(tensor({0x1p-65}), tensor({0x1p-65})).item<BFloat16>().bits() == 8;
  bool throws = false;
  try {
    static_cast<void>(top_k(best.values, 3));
  } catch (const ArgumentError&) {
    throws = true;
  }

  const bool works = selects && keeps_subnormals && (zeros({}) / 0).item<short>() == 0 && throws;
  std::printf("Mantissa %s %s from an outside project\n", version().c_str(), works ? "works" : "FAILS");
  return works ? 0 : 1;
} catch (const std::exception& error) {
  std::puts(error.what());
  return 1;
}
