// Products so small that planning them would take as long as computing them.
#pragma once

#include "cpu/gemm_plan.h"

namespace mantissa::cpu {

/// Computes the product as one block for each thread, packed on the stack. Returns false, with nothing done, if the
/// product is too large for that, or needs a conversion or a bias.
bool multiply_if_small(const KernelSet& set, const MatmulProblem& problem, const Product& product);

}  // namespace mantissa::cpu
