// One thread's part of a product: the loops around the kernels. gemm_block.cpp explains them.
#pragma once

#include "cpu/gemm_plan.h"

namespace mantissa::cpu {

/// Where things are in a thread's workspace, in bytes from its start.
struct GemmWorkspace {
  explicit GemmWorkspace(const GemmPlan& plan);

  std::int64_t packed_b;  ///< few_rows packs no B, and may park its unfinished sums here instead.
  std::int64_t packed_a, staged_a, staged_b, totals, bias, size = 0;
  std::int64_t a_stride, totals_stride;  ///< In words.
};

struct GemmTask {
  Product block;  ///< At most the plan's block_rows and block_columns, over all of k.
  Matrix next_b;  ///< The B of this thread's next task, for prefetching. It is empty if that task is not known.
  std::byte* workspace;
};

/// Computes the task's block. Returns false if the plan has a bf16 kernel, but values too small for that kernel sent
/// some rows to the fp32 kernel.
bool multiply_block(const KernelSet& set, const GemmPlan& plan, const GemmTask& task, const GemmWorkspace& layout);

}  // namespace mantissa::cpu
