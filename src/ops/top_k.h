// What the ops that are built on top_k share with it.
#pragma once

#include "mantissa/top_k.h"
#include "ops/op.h"

namespace mantissa {

/// Returns the axis.
std::size_t check_top_k(const Op& op, const Shape& shape, std::int64_t k, int axis);

/// The best candidates, with the indices that they bring. Of equal ones, the earlier wins.
TopK best_of(const TopK& candidates, std::int64_t k, TopKOptions options);

}  // namespace mantissa
