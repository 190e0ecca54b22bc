// Ops that follow indices on a GPU, and the way of a bad index back to the host.
#include <algorithm>
#include <atomic>

#include "base/check.h"
#include "cuda/gpu.h"

namespace mantissa::cuda {
namespace {

using kernels::cuda::IndexFault;

const std::int64_t* indices_of(const View& view) { return reinterpret_cast<const std::int64_t*>(view.data); }

/// Unlike a std::thread::id, it is never used again.
std::uint64_t thread_serial() {
  static std::atomic<std::uint64_t> threads = 0;
  thread_local const std::uint64_t serial = threads++;
  return serial;
}

}  // namespace

void Gpu::check_indices(const char* op, const View& indices, std::int64_t size) {
  const CurrentDevice current(op, index_);
  const std::lock_guard lock(index_mutex_);
  auto checks = unread_checks_.find(thread_serial());
  if (checks == unread_checks_.end()) {
    auto fault = std::make_unique<Buffer>(op, device(), allocator_, sizeof(IndexFault));
    const std::int64_t zero = 0;
    fill(&zero, {fault->data(), {sizeof(IndexFault) / sizeof zero}, {1}, DType::int64, device()});
    checks = unread_checks_.emplace(thread_serial(), std::move(fault)).first;
  }
  current.check(kernels::cuda::check_indices({indices_of(indices), element_count(indices.shape), size, op,
                                              reinterpret_cast<IndexFault*>(checks->second->data())}));
}

void Gpu::report_bad_index(const char* op) {
  const std::lock_guard lock(index_mutex_);
  IndexFault reported = {};
  for (; !unread_checks_.empty(); unread_checks_.erase(unread_checks_.begin())) {
    const CurrentDevice current(op, index_);
    const auto& [thread, buffer] = *unread_checks_.begin();
    IndexFault fault = {};
    current.check(cudaMemcpy(&fault, buffer->data(), sizeof fault, cudaMemcpyDeviceToHost));
    if (fault.count > 0) reported = unreported_faults_.emplace(thread, fault).first->second;
  }
  if (const auto own = unreported_faults_.extract(thread_serial())) reported = own.mapped();
  if (reported.count == 0) return;
  fail_on_index(reported.op, reported.index, reported.size,
                text("; this is from an earlier call on {}, whose result is wrong", device()));
}

Execution Gpu::gather(const GatherProblem& problem) {
  const CurrentDevice current("take", index_);
  current.check(kernels::cuda::take({problem.source.data, indices_of(problem.indices), elements_of(problem.out),
                                     walk_of(joint_layout(problem.out.shape.size(), problem.source, problem.indices)),
                                     element_count(problem.out.shape), problem.size, problem.stride}));
  return {"cuda", "gather"};
}

Execution Gpu::scatter_add(const ScatterAddProblem& problem) {
  const std::int64_t outer = problem.sums.shape[0], size = problem.sums.shape[1], inner = problem.sums.shape[2];
  // Each thread reads all the indices, so there are only enough of them to fill the GPU.
  const std::int64_t parts = std::clamp<std::int64_t>(std::int64_t{256} * multiprocessors_ / (outer * inner), 1, size);
  const CurrentDevice current("index_add", index_);
  current.check(kernels::cuda::scatter_add({elements_of(problem.sums), indices_of(problem.indices), problem.values.data,
                                            outer, size, problem.values.shape[1], inner, parts}));
  return {"cuda", "scatter_add"};
}

}  // namespace mantissa::cuda
