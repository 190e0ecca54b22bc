// The tests that do not depend on the kernel set.
#include <gtest/gtest.h>
#include <mantissa/mantissa.h>

#include <cstdlib>

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  setenv("RC_PARAMS", "seed=1", /*overwrite=*/0);
  mantissa::set_policy({});
  mantissa::set_default_device(mantissa::Device::cpu());
  return RUN_ALL_TESTS();
}
