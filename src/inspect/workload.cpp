#include "inspect/workload.h"

#include <algorithm>

#include "core/backend.h"

namespace mantissa::inspect {
namespace {

constexpr double kCoreCacheBytes = 2 << 20, kSharedCacheBytes = 32 << 20;
constexpr std::size_t kMostTouches = 16384;

/// A broadcast element counts once.
double elements_in(const TensorRecord& tensor) {
  double count = 1;
  for (std::size_t axis = 0; axis < tensor.shape.size(); ++axis) {
    const bool is_repeated = axis < tensor.strides.size() && tensor.strides[axis] == 0 && tensor.shape[axis] > 0;
    count *= is_repeated ? 1 : static_cast<double>(tensor.shape[axis]);
  }
  return count;
}

double bytes_in(const TensorRecord& tensor) { return elements_in(tensor) * static_cast<double>(size_of(tensor.dtype)); }

std::optional<DType> main_float(const OpRecord& record) {
  // Another float would not change the bytes of the codes.
  if (record.kind == OpKind::quantized_product || record.kind == OpKind::preparation) return std::nullopt;
  const TensorRecord* largest = nullptr;
  for (const auto* tensors : {&record.inputs, &record.results}) {
    for (const TensorRecord& tensor : *tensors) {
      if (is_float(tensor.dtype) && (largest == nullptr || bytes_in(tensor) > bytes_in(*largest))) largest = &tensor;
    }
  }
  return largest != nullptr ? std::optional(largest->dtype) : std::nullopt;
}

/// Whether neighbours along the axis, which is counted from the end, are apart in memory.
bool has_gaps(const TensorRecord& tensor, std::size_t from_end) {
  const std::size_t axis = tensor.shape.size() - from_end;
  if (tensor.strides.size() != tensor.shape.size()) return from_end > 1;
  return tensor.shape[axis] > 1 && tensor.strides[axis] != 0 && tensor.strides[axis] != 1;
}

Effort effort_of(const OpRecord& record) {
  const auto is_light_if = [&](bool holds) { return holds && is_float(record.dtype) ? Effort::light : Effort::heavy; };
  const auto is_as_the_result = [&](const TensorRecord& input) { return input.dtype == record.dtype; };
  switch (record.kind) {
    case OpKind::product: return record.inputs.size() >= 2 ? Effort::product : Effort::other;
    case OpKind::elementwise: return is_light_if(record.flops <= record.bytes);
    case OpKind::reduction:
    case OpKind::scan: return is_light_if(true);
    case OpKind::normalization:
    case OpKind::top_k: return Effort::heavy;
    case OpKind::copy:
    case OpKind::move:
    case OpKind::assignment: return std::ranges::all_of(record.inputs, is_as_the_result) ? Effort::copy : Effort::other;
    case OpKind::unknown: return record.flops < 2 * record.bytes ? Effort::light : Effort::heavy;
    default: return Effort::other;
  }
}

/// The lines along which the op works, each of which has a cost of its own. It is 0 for an op that has none.
double lines_of(const OpRecord& record) {
  if (record.results.empty()) return 0;
  const TensorRecord& result = record.results.front();
  if (record.kind == OpKind::reduction) return elements_in(result);
  if (record.kind != OpKind::normalization && record.kind != OpKind::scan && record.kind != OpKind::top_k) return 0;
  const std::int64_t length = result.shape.empty() ? 1 : result.shape[result.shape.size() - 1];
  return elements_in(result) / static_cast<double>(std::max<std::int64_t>(length, 1));
}

void describe_product(const OpRecord& record, Workload& workload) {
  const TensorRecord &a = record.inputs[0], &b = record.inputs[1];
  if (a.shape.empty() || b.shape.empty()) return;
  const bool is_b = elements_in(b) >= elements_in(a);
  const TensorRecord& weights = is_b ? b : a;
  workload.weights = elements_in(weights);
  workload.uses = record.flops / (2 * std::max(workload.weights, 1.0));
  workload.depth = a.shape[a.shape.size() - 1];
  workload.weight_dtype = weights.dtype;
  workload.is_transposed = weights.shape.size() > 1 && !has_gaps(weights, is_b ? 2 : 1);
  workload.is_rounded = weights.dtype == DType::fp32 && (record.arithmetic == "bf16" || record.arithmetic == "tf32");
}

}  // namespace

bool is_memory_bound(const OpRecord& record, const Workload& workload) {
  // By the operations for each byte that a GPU can do while the byte arrives.
  if (is_gpu(record.device)) return record.flops < 50 * record.bytes && record.kind != OpKind::random;
  const bool is_in_memory = workload.distance == Distance::memory;
  switch (workload.effort) {
    case Effort::copy: return true;
    case Effort::light: return is_in_memory;
    case Effort::product:
      return workload.uses <= (is_in_memory ? 8 : workload.distance == Distance::shared_cache ? 2 : 0);
    case Effort::heavy:
    case Effort::other: break;
  }
  return false;
}

Workload Workloads::of_next(const OpRecord& record) {
  Workload workload = {.effort = effort_of(record), .dtype = main_float(record)};
  workload.is_small = is_gpu(record.device) ? record.bytes < 1e6 && record.flops < 5e7
                                            : record.bytes < 8192 && record.flops < 8192 && lines_of(record) <= 4;
  double bytes_between = 0;
  if (const auto largest = std::ranges::max_element(record.inputs, {}, bytes_in); largest != record.inputs.end()) {
    if (const auto touch = last_touch_.find(largest->address); touch != last_touch_.end())
      bytes_between = traffic_ - touch->second;
    workload.is_transposed = !largest->shape.empty() && has_gaps(*largest, 1);
  }
  if (workload.effort == Effort::product) describe_product(record, workload);
  const double reach = (record.bytes + bytes_between) * (workload.dtype && size_of(*workload.dtype) == 2 ? 2 : 1);
  workload.distance = reach >= kSharedCacheBytes ? Distance::memory
                      : reach >= kCoreCacheBytes ? Distance::shared_cache
                                                 : Distance::core_cache;

  traffic_ += record.bytes;
  if (last_touch_.size() >= kMostTouches) last_touch_.clear();
  for (const auto* tensors : {&record.inputs, &record.results}) {
    for (const TensorRecord& tensor : *tensors) last_touch_[tensor.address] = traffic_;
  }
  return workload;
}

}  // namespace mantissa::inspect
