// The dtypes of one byte through Eigen and DLPack, and the export of memory that cannot be written.
#include <mantissa/dlpack.h>
#include <mantissa/eigen.h>

#include <iostream>

#include "../../check.h"

namespace compatibility {
namespace {

void int8_through_eigen() {
  Eigen::Matrix<std::int8_t, 2, 2> matrix;
  matrix << -128, -1, 0, 127;
  const Tensor x = from_eigen(matrix);
  check_tensor(x, {DType::int8, {2, 2}, {-128, -1, 0, 127}});
  as_eigen<std::int8_t>(x)(1, 0) = 5;
  check(matrix(1, 0) == 5);
}

/// The codes are those of DLPack's specification.
void bytes_through_dlpack() {
  for (const auto& [dtype, code] : {std::pair(DType::int8, 0), {DType::fp8_e4m3, 10}, {DType::fp8_e5m2, 12}}) {
    DLManagedTensor* managed = to_dlpack(tensor({3, -2}).astype(dtype).copy());
    const DLDataType type = managed->dl_tensor.dtype;
    check(type.code == code && type.bits == 8 && type.lanes == 1, to_string(dtype));
    check_tensor(from_dlpack(managed), {dtype, {2}, {3, -2}});
  }
}

#ifdef DLPACK_FLAG_BITMASK_IS_COPIED
void a_constant_is_exported_as_a_copy() {
  static constexpr std::array<std::int32_t, 3> kConstant = {1, 2, 3};
  for (const bool only_reads : {false, true}) {
    DLManagedTensorVersioned* managed =
        to_dlpack_versioned(borrow(kConstant.data(), {3}), {.consumer_only_reads = only_reads});
    check(((managed->flags & DLPACK_FLAG_BITMASK_IS_COPIED) == 0) == only_reads);
    check((managed->dl_tensor.data == kConstant.data()) == only_reads);
    check_tensor(from_dlpack(managed), {DType::int32, {3}, {1, 2, 3}});
  }
}
#endif

}  // namespace
}  // namespace compatibility

int main() try {
  using namespace compatibility;
  set_default_device(Device::cpu());
  int8_through_eigen();
  bytes_through_dlpack();
#ifdef DLPACK_FLAG_BITMASK_IS_COPIED
  a_constant_is_exported_as_a_copy();
#endif
  return conclude();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return EXIT_FAILURE;
}
