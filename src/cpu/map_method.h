// Which kernel computes an elementwise op.
#pragma once

#include "core/backend.h"
#include "cpu/kernel_sets.h"

namespace mantissa::cpu {

/// A kernel, and the form in which it takes its blocks.
struct MapMethod {
  kernels::MapFn* kernel;
  DType operands, repeated, result;  ///< `repeated` is for an element that stands for its whole row.
  std::int64_t least_columns;
};

/// The kernel whose operands have the problem's arithmetic. So has its result, unless it is a predicate's.
MapMethod plain_map_method(const KernelSet& set, const MapProblem& problem);

/// Whether the op is a copy: it rounds integers, or takes the sign from a dtype that has none.
bool changes_nothing(const MapProblem& problem);

/// The plain method, unless the operands and the result share a dtype of one or two bytes that has a kernel of its own.
MapMethod choose_map_method(const KernelSet& set, const MapProblem& problem);

}  // namespace mantissa::cpu
