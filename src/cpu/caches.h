// The sizes of the CPU's caches.
#pragma once

#include <cstdint>

namespace mantissa::cpu {

/// The size of one core's L2 cache, as the CPU reports it.
std::int64_t l2_cache_bytes();

/// Whether a result of this size would have left the last cache before anybody reads it.
bool exceeds_caches(std::int64_t bytes);

}  // namespace mantissa::cpu
