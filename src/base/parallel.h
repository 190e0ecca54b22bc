// The library's one way to use threads.
#pragma once

#include <cstdint>

#include "base/function_ref.h"

namespace mantissa {

/// How many threads a job is worth, from a rough guess of its time on one: 1 for small and for nested jobs.
int threads_for(double nanoseconds);

/// A thread's share of a parallel_for.
struct Share {
  std::int64_t begin, end;
  int worker;  ///< Below the job's thread count, and different for shares that run at the same time.
};

/// Cuts [0, count) into shares that begin at multiples of `granule`, runs the task on each, on at most `threads`
/// threads, and returns when all are done. Each worker gets its shares in ascending order. The caller works too, and
/// the others run in the default floating-point mode. If a task throws, those that have not begun are dropped and the
/// first exception is rethrown.
void parallel_for(std::int64_t count, std::int64_t granule, int threads, FunctionRef<void(Share)> task);

}  // namespace mantissa
