// What a policy means for the dtypes and the arithmetic of an op.
#pragma once

#include <initializer_list>

#include "mantissa/error.h"
#include "mantissa/policy.h"

namespace mantissa {

/// For an op whose signature has no room for a CallSite.
inline constexpr CallSite kUnknownSite = {nullptr, 0};

/// The dtype in which floats of this type are stored.
constexpr DType storage_of(FloatType type) {
  switch (type) {
    case FloatType::bf16: return DType::bf16;
    case FloatType::fp16: return DType::fp16;
    case FloatType::fp64: return DType::fp64;
    default: return DType::fp32;
  }
}

/// The common dtype: boolean < uint8 < int32 < int64 < {bf16, fp16} < fp32 < fp64, and bf16 with fp16 gives fp32.
constexpr DType promote(DType a, DType b) {
  if (a != b && size_of(a) == 2 && size_of(b) == 2) return DType::fp32;
  return a > b ? a : b;
}

/// The dtype in which ops compute on this float dtype.
constexpr DType float_arithmetic(DType dtype) { return dtype == DType::fp64 ? DType::fp64 : DType::fp32; }

/// The dtype in which sums of this dtype are kept.
constexpr DType sum_arithmetic(DType dtype) { return is_float(dtype) ? float_arithmetic(dtype) : DType::int64; }

constexpr Policy with_changes(const Policy& policy, const PolicyChanges& changes) {
  return {.default_float = changes.default_float.value_or(policy.default_float),
          .matmul_precision = changes.matmul_precision.value_or(policy.matmul_precision),
          .wider_floats = changes.wider_floats.value_or(policy.wider_floats),
          .reproducible = changes.reproducible.value_or(policy.reproducible)};
}

/// For the steps within an op that has applied `wider_floats` to its result already.
constexpr Policy allowing_wider(const Policy& policy) {
  return with_changes(policy, {.wider_floats = WiderFloats::allow});
}

/// The format to which fp32 operands are rounded. Never `automatic`.
constexpr Precision resolve_precision(const Policy& policy, std::optional<Precision> requested) {
  const Precision precision = requested.value_or(policy.matmul_precision);
  if (precision != Precision::automatic) return precision;
  return policy.default_float == FloatType::tf32 ? Precision::tf32 : Precision::fp32;
}

/// Applies `wider_floats` to an op that would compute `wanted` from `inputs`, and gives the dtype that it must return.
/// It may warn or throw PolicyError.
DType limit_width(const Policy& policy, const char* op, DType wanted, std::initializer_list<DType> inputs,
                  CallSite site);

}  // namespace mantissa
