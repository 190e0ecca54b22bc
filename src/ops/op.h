// The one point that every op passes.
#pragma once

#include <chrono>
#include <initializer_list>
#include <span>

#include "base/float_mode.h"
#include "core/recorder.h"
#include "core/storage.h"
#include "policy/rules.h"

namespace mantissa {

/// What a math function counts as in a record.
inline constexpr double kFlopsOfMath = 20;

/// What an op did, for its record.
struct Work {
  std::initializer_list<const Tensor*> inputs = {};   ///< Null entries are skipped.
  std::span<const Tensor* const> input_list = {};     ///< Instead, for an op that takes any number.
  std::initializer_list<const Tensor*> results = {};  ///< The first, or else the first input, gives dtype and device.
  Execution execution = {};
  std::optional<DType> operands = {};  ///< The dtype that it computed on, if not the result's.
  Precision rounding = Precision::fp32;
  double flops = 0;
  std::optional<double> bytes = {};  ///< If not those of the inputs and results.
  Device device = {};                ///< Only for an op without tensors.
};

/// One call of a public op. It reads the policy once, sets the floating-point mode while it lives, marks work on a GPU
/// for NVIDIA's tools, and times the op if somebody is recording.
class Op {
 public:
  explicit Op(const char* name, CallSite site = kUnknownSite) : name_(name), site_(site), policy_(current_policy()) {
    if (detail::Recorder::is_any_active()) start_ = Clock::now();
  }
  Op(const Op&) = delete;
  Op& operator=(const Op&) = delete;
  ~Op() {
    if (gpu_ != nullptr) gpu_->end_range();
  }

  [[nodiscard]] const char* name() const { return name_; }
  [[nodiscard]] const Policy& policy() const { return policy_; }
  [[nodiscard]] DType default_dtype() const { return storage_of(policy_.default_float); }

  /// The dtype to return when the op would compute `wanted`, by the policy's `wider_floats`.
  [[nodiscard]] DType result_dtype(DType wanted, std::initializer_list<DType> inputs = {}) const {
    return limit_width(policy_, name_, wanted, inputs, site_);
  }

  [[nodiscard]] Tensor allocate(const Shape& shape, DType dtype, Device device) const {
    return allocate_tensor(name_, shape, dtype, device);
  }

  [[nodiscard]] Backend& backend(Device device) const {
    Backend& backend = backend_for(name_, device);
    if (is_gpu(device) && gpu_ == nullptr) begin_on_gpu(backend);
    return backend;
  }

  /// The device on which an op with these tensors runs. Null entries are skipped. CPU tensors may join those of one
  /// GPU, to which the op then copies them. Any other mix throws ArgumentError.
  [[nodiscard]] Device common_device(std::span<const Tensor* const> tensors) const;
  [[nodiscard]] Device common_device(std::initializer_list<const Tensor*> tensors) const {
    return common_device(std::span(tensors));
  }

  /// For an op that calls the platform's math library in fp64. Throws PolicyError if the policy rules that out.
  void require_own_math(DType arithmetic) const;

  /// Call it once, when the op has succeeded.
  void finish(const Work& work) const {
    if (start_) record(work, *start_);
  }

 private:
  using Clock = std::chrono::steady_clock;
  void begin_on_gpu(Backend& gpu) const;
  void record(const Work& work, Clock::time_point start) const;

  const char* name_;
  CallSite site_;
  Policy policy_;
  DefaultFloatMode float_mode_;
  std::optional<Clock::time_point> start_;
  // From when the op first turns to a GPU. Copies of its operands before that are ops of their own.
  mutable Backend* gpu_ = nullptr;
  mutable std::shared_ptr<Timer> timer_;
};

}  // namespace mantissa
