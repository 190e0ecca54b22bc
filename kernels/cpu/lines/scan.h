// cumsum, in the order of common/order.h.
#pragma once

#include "common/reducers.h"
#include "cpu/line_kernels.h"
#include "cpu/vec.h"

namespace mantissa::kernels::inline MANTISSA_ISA {

/// Adds a finished run, which ends before the position `end`, to `mid`. At the end of a group, `mid` moves into `top`.
template <class T>
MANTISSA_KERNEL void fold_run(T run, T& mid, T& top, std::int64_t end) {
  mid += run;
  if (end % kScanGroup != 0) return;
  top += mid;
  mid = 0;
}

/// Writes the running sums within each of kRuns runs. A run is one chain of additions, so taking several runs at once
/// hides their latency.
template <int kRuns, class T>
MANTISSA_KERNEL void scan_runs(const T* from, T* to, std::int64_t length) {
  T runs[kRuns] = {};
  for (std::int64_t i = 0; i < length; ++i) {
    unrolled<kRuns>([&](int r) MANTISSA_LAMBDA { to[r * kScanRun + i] = runs[r] += from[r * kScanRun + i]; });
  }
}

template <class T>
void scan_along(const ScanBlock& block) {
  const std::int64_t length = block.lines.length;
  for (std::int64_t line = 0; line < block.lines.count; ++line) {
    const T* from = static_cast<const T*>(block.lines.data) + line * block.lines.stride;
    T* to = static_cast<T*>(block.out) + line * block.out_stride;
    T mid = static_cast<T*>(block.mids)[line], top = static_cast<T*>(block.tops)[line];
    for (std::int64_t begin = 0, scanned = 0; begin < length; begin += kScanRun) {
      const std::int64_t count = lesser_of(kScanRun, length - begin);
      if (begin == scanned) {
        const bool has_four = begin + 4 * kScanRun <= length;
        has_four ? scan_runs<4>(from + begin, to + begin, kScanRun) : scan_runs<1>(from + begin, to + begin, count);
        scanned += (has_four ? 4 : 1) * kScanRun;
      }
      const T run = to[begin + count - 1];
      if (block.first_position + begin > 0) {
        for_each_vector<T>(count, [&](std::int64_t i, std::int64_t lanes) MANTISSA_LAMBDA {
          store_first(to + begin + i, top + (mid + load_first<Vec<T>>(to + begin + i, lanes)), lanes);
        });
      }
      fold_run(run, mid, top, block.first_position + begin + kScanRun);
    }
    static_cast<T*>(block.mids)[line] = mid;
    static_cast<T*>(block.tops)[line] = top;
  }
}

template <class T>
void scan_across(const ScanBlock& block) {
  const LineBlock lines = block.lines;
  T *mids = static_cast<T*>(block.mids), *tops = static_cast<T*>(block.tops);
  T runs[kMostScanLines];
  for (std::int64_t begin = 0; begin < lines.length; begin += kScanRun) {
    for (std::int64_t i = 0; i < lines.count; i += kLanes<T>) store(runs + i, Vec<T>{});
    for (std::int64_t position = begin; position < lesser_of(begin + kScanRun, lines.length); ++position) {
      const T* from = static_cast<const T*>(lines.data) + position * lines.stride;
      T* to = static_cast<T*>(block.out) + position * block.out_stride;
      for_each_vector<T>(lines.count, [&](std::int64_t i, std::int64_t lanes) MANTISSA_LAMBDA {
        const Vec<T> run = load<Vec<T>>(runs + i) + load_first<Vec<T>>(from + i, lanes);
        store(runs + i, run);
        store_first(to + i, load_first<Vec<T>>(tops + i, lanes) + (load_first<Vec<T>>(mids + i, lanes) + run), lanes);
      });
    }
    if (begin + kScanRun > lines.length) return;  // Only the last run of a line is short.
    for (std::int64_t i = 0; i < lines.count; ++i) {
      fold_run(runs[i], mids[i], tops[i], block.first_position + begin + kScanRun);
    }
  }
}

}  // namespace mantissa::kernels::inline MANTISSA_ISA
