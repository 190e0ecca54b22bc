#include "ops/op.h"

#include <algorithm>
#include <iterator>

#include "base/check.h"

namespace mantissa {
namespace {

void add_tensor(const Tensor& tensor, std::vector<TensorRecord>& records, double& bytes) {
  const View& view = view_of(tensor);
  const void* owner = detail::Internals::owner(tensor).get();
  records.push_back({view.shape, view.dtype, view.device, owner != nullptr ? owner : view.data, view.data});
  bytes +=
      static_cast<double>(byte_count(without_repeats(view).shape, view.dtype));  // A broadcast element counts once.
}

}  // namespace

Device Op::common_device(std::span<const Tensor* const> tensors) const {
  Device common = tensors.front()->device();
  for (const Tensor* tensor : tensors) {
    if (tensor != nullptr && is_gpu(tensor->device())) common = tensor->device();
  }
  for (const Tensor* tensor : tensors) {
    if (tensor == nullptr || tensor->device().kind() != common.kind()) continue;
    require(tensor->device() == common, "{}: the tensors are on {} and {}; move them to one device with to()", name_,
            tensor->device(), common);
  }
  return common;
}

void Op::require_own_math(DType arithmetic) const {
  require<PolicyError>(arithmetic != DType::fp64 || !policy_.reproducible,
                       "{}: in fp64 it uses the platform's math library, whose bits differ between machines, and the "
                       "policy is reproducible; convert to fp32, or allow it here with a PolicyScope",
                       name_);
}

void Op::begin_on_gpu(Backend& gpu) const {
  gpu.begin_range(name_);
  gpu_ = &gpu;
  if (start_) timer_ = gpu.start_timer();
}

void Op::record(const Work& work, Clock::time_point start) const {
  if (timer_) timer_->stop();
  const Clock::time_point end = Clock::now();
  std::vector<const Tensor*> inputs(work.input_list.begin(), work.input_list.end());
  std::ranges::copy_if(work.inputs, std::back_inserter(inputs), [](const Tensor* input) { return input != nullptr; });

  detail::Delivery delivery = {{}, timer_, inputs, work.results};
  OpRecord& record = delivery.record;
  record.op = name_;
  record.device = work.device;
  for (const Tensor* input : inputs) {
    record.input_shapes.push_back(input->shape());
    add_tensor(*input, record.inputs, record.bytes);
  }
  for (const Tensor* result : work.results) add_tensor(*result, record.results, record.bytes);
  if (const auto& tensors = record.results.empty() ? record.inputs : record.results; !tensors.empty()) {
    record.dtype = tensors.front().dtype;
    record.device = tensors.front().device;
  }
  record.arithmetic =
      work.rounding != Precision::fp32 ? to_string(work.rounding) : to_string(work.operands.value_or(record.dtype));
  record.emulated = work.execution.emulated;
  record.kernel =
      *work.execution.kernel == '\0' ? "none" : text("{}/{}", work.execution.kernel_set, work.execution.kernel);
  record.start = std::chrono::duration<double>(start.time_since_epoch()).count();
  record.seconds = std::chrono::duration<double>(end - start).count();
  record.flops = work.flops;
  record.bytes = work.bytes.value_or(record.bytes);
  record.policy = policy_;
  record.file = site_.file != nullptr ? site_.file : "";
  record.line = site_.line;
  detail::Recorder::deliver(delivery);
}

}  // namespace mantissa
