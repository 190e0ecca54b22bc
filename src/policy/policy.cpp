// The process's policy and each thread's scopes.
#include "mantissa/policy.h"

#include <atomic>
#include <bit>

#include "base/chain.h"
#include "base/check.h"
#include "base/environment.h"
#include "policy/rules.h"
#include "policy/text.h"

namespace mantissa {
namespace {

// A policy fits in one word, so an op reads it without a lock and never sees half of a change.
constexpr std::uint32_t kUnread = ~std::uint32_t{0};
std::atomic<std::uint32_t> process_policy = kUnread;

thread_local PolicyScope* innermost_scope = nullptr;

void require_valid(const char* op, const Policy& policy) {
  require<PolicyError>(policy.default_float <= FloatType::fp64 && policy.matmul_precision <= Precision::fp32 &&
                           policy.wider_floats <= WiderFloats::narrow,
                       "{}: a setting is none of its enumerators: {}", op, policy);
}

Policy read_process_policy() {
  std::uint32_t word = process_policy.load(std::memory_order_relaxed);
  if (word == kUnread) {
    const Policy starting = parse_policy_from("MANTISSA_POLICY", environment_setting("MANTISSA_POLICY").value_or(""));
    if (process_policy.compare_exchange_strong(word, std::bit_cast<std::uint32_t>(starting))) return starting;
  }
  return std::bit_cast<Policy>(word);
}

}  // namespace

void set_policy(const Policy& policy) {
  require_valid("set_policy", policy);
  process_policy = std::bit_cast<std::uint32_t>(policy);
}

Policy current_policy() { return innermost_scope != nullptr ? innermost_scope->policy_ : read_process_policy(); }

DType default_dtype() { return storage_of(current_policy().default_float); }

PolicyScope::PolicyScope(const PolicyChanges& changes) : policy_(with_changes(current_policy(), changes)) { enter(); }

void PolicyScope::enter() {
  require_valid("PolicyScope", policy_);
  outer_ = innermost_scope;
  innermost_scope = this;
}

PolicyScope::~PolicyScope() { unlink_from_chain(innermost_scope, this, &PolicyScope::outer_); }

}  // namespace mantissa
