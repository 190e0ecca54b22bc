#include <exception>

#include "mantissa/device.h"
#include "ops/op.h"

namespace mantissa {

void synchronize() {
  std::exception_ptr first_error;
  for (const int index : gpus().in_use()) {
    try {
      const Op op("synchronize");
      op.backend(Device::cuda(index)).synchronize();
      op.finish({.execution = {"cuda", "wait"}, .device = Device::cuda(index)});
    } catch (const Error&) {  // The caller may go on to free what the other GPUs still use.
      if (!first_error) first_error = std::current_exception();
    }
  }
  if (first_error) std::rethrow_exception(first_error);
}

}  // namespace mantissa
