#include "process/failing_memory.h"

#include <sys/mman.h>

#include <array>
#include <atomic>
#include <cstdlib>
#include <limits>
#include <new>

namespace mantissa::testing {
namespace {

constexpr std::int64_t kEndless = std::numeric_limits<std::int64_t>::max();
constinit std::array<std::atomic<std::int64_t>, 2> allowances = {kEndless, kEndless};
constinit std::atomic<std::int64_t> live = 0;

std::atomic<std::int64_t>& allowance(Allocations kind) { return allowances[static_cast<std::size_t>(kind)]; }

bool may_allocate(Allocations kind) { return allowance(kind).fetch_sub(1, std::memory_order_relaxed) > 0; }

void* allocate(std::size_t bytes, std::size_t alignment) noexcept {
  void* object = nullptr;
  if (!may_allocate(Allocations::objects) || posix_memalign(&object, alignment, bytes) != 0) return nullptr;
  live.fetch_add(1, std::memory_order_relaxed);
  return object;
}

void* or_throw(void* object) { return object != nullptr ? object : throw std::bad_alloc(); }

void deallocate(void* object) noexcept {
  if (object != nullptr) live.fetch_sub(1, std::memory_order_relaxed);
  std::free(object);
}

}  // namespace

FailingMemory::FailingMemory(Allocations kind, std::int64_t successes) : kind_(kind) { allowance(kind) = successes; }

FailingMemory::~FailingMemory() { allowance(kind_) = kEndless; }

bool FailingMemory::has_failed() const { return allowance(kind_) < 0; }

std::int64_t live_objects() { return live; }

}  // namespace mantissa::testing

using namespace mantissa::testing;

// NOLINTBEGIN(misc-new-delete-overloads, readability-inconsistent-declaration-parameter-name)
void* operator new(std::size_t bytes) { return or_throw(allocate(bytes, 16)); }
void* operator new(std::size_t bytes, const std::nothrow_t& /*tag*/) noexcept { return allocate(bytes, 16); }
void* operator new(std::size_t bytes, std::align_val_t alignment) {
  return or_throw(allocate(bytes, static_cast<std::size_t>(alignment)));
}
void operator delete(void* object) noexcept { deallocate(object); }
void operator delete(void* object, std::size_t /*bytes*/) noexcept { deallocate(object); }
void operator delete(void* object, std::align_val_t /*alignment*/) noexcept { deallocate(object); }
void operator delete(void* object, std::size_t /*bytes*/, std::align_val_t /*alignment*/) noexcept {
  deallocate(object);
}
// NOLINTEND(misc-new-delete-overloads, readability-inconsistent-declaration-parameter-name)

// The linker's --wrap sends the library's calls here.
// NOLINTBEGIN(bugprone-reserved-identifier, misc-use-internal-linkage)
extern "C" {
void* __real_aligned_alloc(std::size_t alignment, std::size_t bytes);
void* __real_mmap(void* address, std::size_t bytes, int protection, int flags, int descriptor, off_t offset);

void* __wrap_aligned_alloc(std::size_t alignment, std::size_t bytes) {
  return may_allocate(Allocations::blocks) ? __real_aligned_alloc(alignment, bytes) : nullptr;
}

void* __wrap_mmap(void* address, std::size_t bytes, int protection, int flags, int descriptor, off_t offset) {
  return may_allocate(Allocations::blocks) ? __real_mmap(address, bytes, protection, flags, descriptor, offset)
                                           : MAP_FAILED;
}
}
// NOLINTEND(bugprone-reserved-identifier, misc-use-internal-linkage)
