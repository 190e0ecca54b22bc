#include "cpu/caches.h"

#include <unistd.h>

#include <algorithm>

#include "base/process.h"

namespace mantissa::cpu {
namespace {

/// Of level 2 or 3. Only glibc tells.
std::int64_t cache_bytes([[maybe_unused]] int level, std::int64_t usual) {
#ifdef _SC_LEVEL2_CACHE_SIZE
  if (const std::int64_t reported = sysconf(level == 2 ? _SC_LEVEL2_CACHE_SIZE : _SC_LEVEL3_CACHE_SIZE); reported > 0) {
    return reported;
  }
#endif
  return usual;
}

struct Caches {
  std::int64_t second = cache_bytes(2, 512 << 10);
  // Some CPUs report the sum over all their chiplets, of which a core uses one.
  std::int64_t last = std::min<std::int64_t>(cache_bytes(3, 32 << 20), 32 << 20);
};

}  // namespace

std::int64_t l2_cache_bytes() { return immortal<Caches>().second; }

bool exceeds_caches(std::int64_t bytes) { return bytes >= immortal<Caches>().last; }

}  // namespace mantissa::cpu
