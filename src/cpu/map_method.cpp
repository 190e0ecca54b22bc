#include "cpu/map_method.h"

#include <algorithm>
#include <bit>

#include "common/functions.h"
#include "core/dtypes.h"

namespace mantissa::cpu {
namespace {

const kernels::MapKernels& kernels_of(const KernelSet& set, const MapProblem& problem) {
  const std::optional<std::uint64_t>& bits = problem.operands[1].number;
  if (problem.function == kernels::Functions::index_of<kernels::Pow>() && !problem.keeps_recipe && bits &&
      is_float(problem.arithmetic)) {
    const double exponent = problem.arithmetic == DType::fp64 ? std::bit_cast<double>(*bits)
                                                              : std::bit_cast<float>(static_cast<std::uint32_t>(*bits));
    const double* found = std::ranges::find(kernels::kQuickExponents, exponent);
    if (found != std::end(kernels::kQuickExponents)) return set.map.quick_powers[found - kernels::kQuickExponents];
  }
  return set.map.functions[problem.function];
}

/// A single element may have any dtype, since the kernel takes it in fp32.
std::optional<MapMethod> method_for_16_bits(const KernelSet& set, const MapProblem& problem) {
  const DType dtype = problem.out.dtype;
  const kernels::MapKernels& kernels = kernels_of(set, problem);
  kernels::MapFn* const kernel = dtype == DType::bf16 ? kernels.bf16 : dtype == DType::fp16 ? kernels.fp16 : nullptr;
  const auto suits = [&](const MapProblem::Operand& operand) {
    return operand.tensor == nullptr || operand.tensor->dtype == dtype || element_count(operand.tensor->shape) == 1;
  };
  if (kernel == nullptr || !std::ranges::all_of(problem.operands, suits)) return std::nullopt;
  return MapMethod{kernel, dtype, DType::fp32, dtype, kernels::kLeastNarrowMapColumns};
}

/// Booleans may join uint8 or int8, and so may the numbers that those hold.
std::optional<MapMethod> method_for_bytes(const KernelSet& set, const MapProblem& problem) {
  DType dtype = problem.out.dtype;
  for (const auto& [tensor, number] : problem.operands) {
    if (tensor != nullptr && dtype == DType::boolean) dtype = tensor->dtype;
  }
  const auto suits = [&](const MapProblem::Operand& operand) {
    if (operand.tensor != nullptr) return operand.tensor->dtype == dtype || operand.tensor->dtype == DType::boolean;
    const auto number = static_cast<std::int32_t>(operand.number.value_or(0));
    return dtype == DType::boolean ? number == 0 || number == 1 : holds_integers(dtype, number, number);
  };
  if (size_of(dtype) != 1 || is_float(dtype) || !std::ranges::all_of(problem.operands, suits)) return std::nullopt;
  const kernels::ByteMapKernels& kernels = set.loops.byte_maps[problem.function];
  kernels::MapFn* const kernel = dtype == DType::boolean ? kernels.boolean
                                 : dtype == DType::uint8 ? kernels.uint8
                                                         : kernels.int8;
  if (kernel == nullptr) return std::nullopt;
  return MapMethod{kernel, dtype, dtype, problem.out.dtype, kernels::kLeastByteMapColumns};
}

}  // namespace

MapMethod plain_map_method(const KernelSet& set, const MapProblem& problem) {
  const kernels::MapKernels& kernels = kernels_of(set, problem);
  const DType dtype = problem.arithmetic;
  return {ByAccumulator{kernels.int32, kernels.int64, kernels.fp32, kernels.fp64}.of(dtype), dtype, dtype,
          kernels.is_predicate ? DType::boolean : dtype, kernels::kLeastMapColumns};
}

bool changes_nothing(const MapProblem& problem) {
  using kernels::Functions;
  const auto is_any_of = [&]<class... F>(F... /*functions*/) {
    return ((problem.function == Functions::index_of<F>()) || ...);
  };
  if (is_float(problem.arithmetic)) return false;
  return is_any_of(kernels::Floor{}, kernels::Ceil{}, kernels::Round{}) ||
         (is_any_of(kernels::Abs{}, kernels::Relu{}) && problem.operands[0].tensor->dtype == DType::uint8);
}

MapMethod choose_map_method(const KernelSet& set, const MapProblem& problem) {
  const DType dtype = problem.arithmetic;
  const std::optional<MapMethod> narrow = dtype == DType::fp32    ? method_for_16_bits(set, problem)
                                          : dtype == DType::int32 ? method_for_bytes(set, problem)
                                                                  : std::nullopt;
  return narrow.value_or(plain_map_method(set, problem));
}

}  // namespace mantissa::cpu
