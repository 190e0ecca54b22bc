#include <malloc.h>
#include <unistd.h>

#include <fstream>
#include <random>

#include "cpu/memory.h"
#include "support/helpers.h"

namespace mantissa::testing {
namespace {

std::int64_t resident_bytes() {
  std::int64_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return pages * sysconf(_SC_PAGESIZE);
}

/// Ten ops a round, on shapes that seldom come twice. Now and then they are large enough for threads and huge pages.
void run_rounds(int rounds, std::mt19937_64& random) {
  for (int round = 0; round < rounds; ++round) {
    const auto size = [&, most = round % 500 == 0 ? 900U : 48U] {
      return static_cast<std::int64_t>(1 + random() % most);
    };
    const std::int64_t m = size(), n = size(), k = size();
    const PolicyScope scope({.default_float = round % 3 == 0 ? FloatType::bf16 : FloatType::fp32});
    const Tensor scores = relu(matmul(ones({m, k}), full({k, n}, 0.5)) + 1);
    const Tensor picked = take_along_axis(softmax(scores), top_k(scores, (n + 1) / 2).indices);
    ASSERT_EQ(argmax(concatenate({picked, picked})).item<int>(), 0);
  }
}

TEST(Memory, ASanSeesBeyondATensorAndIntoTheCache) {
  if (!kHasAddressSanitizer) GTEST_SKIP() << "it needs ASan";
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  Tensor x = zeros({3});
  volatile float* const values = x.mutable_data<float>();
  EXPECT_DEATH(values[3] = 1, "AddressSanitizer");
  x = Tensor();
  EXPECT_DEATH(values[0] = 1, "AddressSanitizer");
}

TEST(Memory, StaysFlatOverAMillionOpsOfChangingShapes) {
  const Threads threads(2);
  std::mt19937_64 random(1);
  const std::int64_t live = cpu::host_allocator().usage().live_bytes;
  // A sanitizer is many times slower, and holds freed memory back.
  const bool is_sanitized = kHasAddressSanitizer || kHasThreadSanitizer;
  run_rounds(is_sanitized ? 2000 : 30'000, random);
  EXPECT_EQ(cpu::host_allocator().usage().live_bytes, live);
  if (is_sanitized) return;

  // The cache grows with the number of size classes that it has met, and so is counted apart.
  const auto measure = [] {
    EXPECT_LT(cpu::host_allocator().usage().cached_bytes, 256 << 20);
    release_memory();
    malloc_trim(0);
    return std::pair(static_cast<std::int64_t>(mallinfo2().uordblks), resident_bytes());
  };
  const auto [heap_before, resident_before] = measure();
  run_rounds(100'000, random);
  const auto [heap, resident] = measure();
  EXPECT_EQ(cpu::host_allocator().usage().live_bytes, live);
  EXPECT_LT(heap - heap_before, 200'000) << "a fifth of a byte for each op";
  EXPECT_LT(resident - resident_before, 4 << 20);
}

}  // namespace
}  // namespace mantissa::testing
