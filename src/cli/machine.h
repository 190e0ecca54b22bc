#pragma once

#include <string>
#include <vector>

#include "mantissa/device.h"
#include "mantissa/policy.h"

namespace mantissa::cli {

/// What the library will use. Making one reads the variables for these, so a bad one is reported before any output.
struct Machine {
  Policy policy = current_policy();
  Device device = default_device();
  std::vector<Device> all_devices = devices();
  std::vector<std::string> gpus = gpu_status();
  std::string kernels = cpu_kernels();
  int threads = num_threads();
};

}  // namespace mantissa::cli
