// The ranges span what the three x86 kernel sets give on an AMD Zen 5, in both layouts of the weights.
#include "inspect/gains.h"

#include <algorithm>

#include "core/backend.h"
#include "policy/rules.h"

namespace mantissa::inspect {
namespace {

Gain inverse(Gain gain) { return {1 / gain.most, 1 / gain.least}; }

bool has_bf16_instruction(const OpRecord& record) { return record.kernel.starts_with("avx512_bf16/"); }

/// Of a product with 16-bit operands against fp32.
Gain narrow_product(const Workload& work, bool has_instruction) {
  const double uses = work.uses;
  if (work.distance == Distance::memory && uses <= 8) return uses <= 4 ? Gain{1.3, 3.2} : Gain{1.1, 2};
  if (work.distance == Distance::shared_cache && uses <= 2) return uses <= 1 ? Gain{1.4, 2.2} : Gain{1, 1.8};
  if (uses <= 4) return {0.8, 1.6};
  // With a short inner axis, rounding the result is much of the work.
  if (work.depth < 256) return {0.6, has_instruction ? 2.2 : 1.3};
  if (has_instruction) return {uses < 64 ? 1 : 1.5, 2.2};
  return uses < 64 ? Gain{0.8, 1.3} : Gain{0.9, 1.1};
}

/// Of a product whose fp32 operands are rounded, against one whose are not.
Gain rounded_product(const Workload& work, bool has_instruction) {
  if (work.uses <= 8) return {work.distance == Distance::memory ? 0.5 : 0.2, 1.1};
  if (has_instruction) return work.uses < 64 ? Gain{0.7, 1.9} : Gain{1.3, 2};
  return work.uses < 64 ? Gain{0.3, 0.9} : Gain{0.9, 1.1};
}

/// Of an op on bf16 or fp16 against the same on fp32.
std::optional<Gain> narrow_op(const OpRecord& record, const Workload& work, DType dtype) {
  if (work.is_small) return Gain{0.25, 1.1};
  if (work.effort == Effort::product) return narrow_product(work, dtype == DType::bf16 && has_bf16_instruction(record));
  if (work.effort == Effort::other || work.is_transposed) return std::nullopt;
  if (work.effort == Effort::copy) return work.distance == Distance::core_cache ? Gain{1.1, 2.5} : Gain{1.7, 3};
  if (work.effort == Effort::heavy) return Gain{0.4, work.distance == Distance::memory ? 1.9 : 1.1};
  if (record.kind != OpKind::elementwise) return work.distance == Distance::memory ? Gain{1.1, 3} : Gain{0.7, 1.8};
  switch (work.distance) {
    case Distance::core_cache: return Gain{0.45, 1.3};
    case Distance::shared_cache: return Gain{0.7, 1.7};
    case Distance::memory: break;
  }
  return Gain{1, 2.4};
}

std::optional<Gain> from_storing_in_bf16(const OpRecord& record, const Workload& work) {
  if (work.dtype != DType::fp32) return std::nullopt;
  if (record.kind == OpKind::file) return record.bytes >= 1 << 20 ? std::optional(Gain{1.5}) : std::nullopt;
  if (work.is_rounded && !work.is_small) return work.uses <= 8 ? std::optional(Gain{1.3, 5}) : std::nullopt;
  return narrow_op(record, work, DType::bf16);
}

std::optional<Gain> from_plain_fp32(const OpRecord& record, const Workload& work) {
  // Splitting the weights takes several passes over them, and a step costs several multiply-adds.
  if (const int terms = split_terms(record); terms > 0)
    return Gain{terms * (has_steps(record.policy) ? 2 : has_bf16_instruction(record) ? 0.45 : 0.9)};
  if (work.is_rounded) return inverse(rounded_product(work, !record.emulated));
  if (work.dtype != DType::bf16 && work.dtype != DType::fp16) return std::nullopt;
  const std::optional<Gain> gain = narrow_op(record, work, *work.dtype);
  return gain ? std::optional(inverse(*gain)) : std::nullopt;
}

/// The op's own time is set against that of a slow core on the converted weights.
Gain from_converting_weights(const OpRecord& record, const Workload& work) {
  constexpr double kBytesPerSecond = 10e9, kFlopsPerSecond = 40e9;
  const double bytes = work.weights * static_cast<double>(size_of(work.dtype.value_or(DType::fp32)));
  return {std::max(record.seconds / (bytes / kBytesPerSecond + record.flops / kFlopsPerSecond), 0.7)};
}

/// From [N, K] to [K, N], in the fixed order.
Gain from_turning_weights(const Workload& work) {
  if (work.distance == Distance::memory) return {0.9, 2};
  return work.uses <= 2 ? Gain{1.2, 5} : Gain{1, 2};
}

std::optional<Gain> from_batching(const OpRecord& record, const Workload& work) {
  if (work.is_small && work.effort != Effort::other) {
    // A batch still pays something for each product or line.
    return Gain{record.kind != OpKind::elementwise ? 1.1 : record.bytes <= 512 ? 5 : 1.3};
  }
  if (work.effort != Effort::product) return std::nullopt;
  if (work.distance != Distance::memory) return Gain{1, 5};
  return Gain{std::max(2.5 / work.uses, 1.0), std::max(14 / work.uses, 3.0)};
}

}  // namespace

std::optional<Gain> gain_of(Change change, const OpRecord& record, const Workload& workload) {
  if (is_gpu(record.device) || record.kernel.starts_with("eigen/")) return std::nullopt;
  const bool multiplies = workload.effort == Effort::product, is_in_memory = workload.distance == Distance::memory;
  const auto only_if = [](bool holds, Gain gain) { return holds ? std::optional(gain) : std::nullopt; };
  switch (change) {
    case Change::stored_in_bf16: return from_storing_in_bf16(record, workload);
    case Change::plain_fp32: return from_plain_fp32(record, workload);
    case Change::matmul_in_bf16:
      return only_if(multiplies && record.arithmetic == "fp32",
                     rounded_product(workload, has_bf16_instruction(record)));
    case Change::bf16_instruction: return only_if(record.arithmetic == "bf16", {workload.uses < 64 ? 0.9 : 1.5, 4});
    case Change::free_order:
      if (has_steps(record.policy) && record.emulated) return workload.uses <= 8 ? Gain{1.2} : Gain{2.5};
      return Gain{1.2, is_in_memory ? 2.5 : workload.uses <= 2 ? 5 : 2};
    case Change::contiguous:
      return only_if(workload.is_transposed, multiplies ? from_turning_weights(workload) : Gain{1.5});
    case Change::converted_once: return from_converting_weights(record, workload);
    case Change::batched: break;
  }
  return from_batching(record, workload);
}

Gain gain_without(double share) {
  // The other ops then find other data in the caches, which may help them much, or hurt them a little.
  const double beyond_one = 1 / (1 - std::clamp(share, 0.0, 0.99)) - 1;
  return {1 + 0.6 * beyond_one};
}

}  // namespace mantissa::inspect
