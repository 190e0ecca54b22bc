// What a kind of device must do. Ops check the arguments, resolve the policy and allocate the results; a back end only
// computes. It gets views that have elements, that are on its device, and whose outputs overlap nothing.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/allocator.h"
#include "core/problems.h"

namespace mantissa {

inline bool is_gpu(Device device) { return device.kind() == Device::Kind::cuda; }

/// What ran, for the profile. The strings are literals.
struct Execution {
  const char* kernel_set = "";
  const char* kernel = "";
  bool emulated = false;
};

/// The time that a device takes for the work which is queued between this one's start and its stop.
class Timer {
 public:
  virtual ~Timer() = default;
  virtual void stop() = 0;
  virtual bool is_done() = 0;
  /// It waits for that work.
  virtual double seconds() = 0;
};

class Backend {
 public:
  virtual ~Backend() = default;

  virtual CachingAllocator& allocator() = 0;

  // For a device that queues its work.
  virtual void synchronize() {}
  virtual std::shared_ptr<Timer> start_timer() { return nullptr; }
  /// Marks this thread's calls in between, for the device's own tools.
  virtual void begin_range(const char* /*op*/) {}
  virtual void end_range() noexcept {}

  /// Between views of one shape, converting the dtype.
  virtual Execution copy(const View& from, const View& to) = 0;
  /// Between row-major views of one shape and dtype on two devices, one of which is this one. It returns
  /// when the host's memory may be used again.
  virtual Execution transfer(const View& from, const View& to) { return copy(from, to); }
  /// Sets every element to the one at `element`, which is on the host and has the view's dtype.
  virtual Execution fill(const void* element, const View& to) = 0;
  /// Into a row-major view.
  virtual Execution generate(const Generator& generator, const View& to) = 0;

  virtual Execution matmul(const MatmulProblem& problem) = 0;
  virtual Execution top_k(const TopKProblem& problem) = 0;
  /// Nothing, with nothing done, if it has no better way than matmul and top_k on pieces.
  virtual std::optional<Execution> search(const SearchProblem& /*problem*/) { return std::nullopt; }

  virtual Execution map(const MapProblem& problem) = 0;
  virtual Execution reduce(const ReduceProblem& problem) = 0;
  virtual Execution scan(const ScanProblem& problem) = 0;
  virtual Execution normalize(const NormalizeProblem& problem) = 0;

  /// Of row-major int64 indices into an axis of this size. A bad one throws ArgumentError in the name of `op`, now or
  /// from the next call that waits. Until then the next two must not follow it.
  virtual void check_indices(const char* op, const View& indices, std::int64_t size) = 0;
  virtual Execution gather(const GatherProblem& problem) = 0;
  virtual Execution scatter_add(const ScatterAddProblem& problem) = 0;
};

/// Throws DeviceError, in the name of `op`, if the device cannot be used.
Backend& backend_for(const char* op, Device device);

/// Defined in src/cpu. Every cpu:N shares it.
Backend& cpu_backend();

/// The machine's GPUs. None is touched before it is asked for.
class Gpus {
 public:
  virtual ~Gpus() = default;

  /// Those that the driver shows, usable or not.
  virtual int count() = 0;
  /// Why that one cannot be used and what to do about it, or nothing if it can. The first call checks the GPU.
  virtual std::optional<std::string> fault(int index) = 0;
  /// Whether GPUs are hidden by a fault that the user would want to hear of, rather than simply absent.
  virtual bool are_hidden() = 0;
  /// For a GPU without a fault.
  virtual Backend& backend(int index) = 0;
  virtual std::string name(int index) = 0;
  /// Those whose back ends have been asked for.
  virtual std::vector<int> in_use() = 0;
};

/// Defined in src/cuda, also in a build without CUDA.
Gpus& gpus();

}  // namespace mantissa
