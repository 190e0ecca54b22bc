// top_k with one warp for each row, which it holds in registers.
#include "cuda/top_k/keys.h"

namespace mantissa::kernels::cuda {
namespace {

// ---- Very short rows, as in routing to experts. Each lane sorts its own elements, and the warp takes out the best k
// times.

template <DType D, int kItems>
__global__ void __launch_bounds__(kBlockThreads) in_turn_kernel(const __grid_constant__ TopKArguments x) {
  using Key = KeyOf<D>;
  const std::int64_t row = first_item() / kWarpSize;
  if (row >= x.rows.count) return;
  const RowResults<RawOf<D>> results(x.rows, x.results, row);
  const auto length = static_cast<std::uint32_t>(x.rows.length);
  const auto position_of = [](int item) { return static_cast<std::uint32_t>(kWarpSize * item + lane_id()); };
  RawOf<D> elements[kItems];
#pragma unroll
  for (int i = 0; i < kItems; ++i)
    elements[i] = position_of(i) < length ? results.input()[position_of(i)] : RawOf<D>{0};
  Key keys[kItems];
#pragma unroll
  for (int i = 0; i < kItems; ++i)
    keys[i] = position_of(i) < length ? key_of<D>(elements[i], x.rows.largest, position_of(i)) : kNoKey<Key>;
#pragma unroll
  for (int pass = 0; pass < kItems; ++pass) {
#pragma unroll
    for (int i = pass % 2; i + 1 < kItems; i += 2) {
      const Key first = keys[i], second = keys[i + 1];
      keys[i] = lesser_of(first, second);
      keys[i + 1] = greater_of(first, second);
    }
  }
  const auto k = static_cast<int>(x.results.k);
  std::uint32_t own = 0;
  for (int turn = 0; turn < k; ++turn) {
    const Key best = least_in_warp(keys[0]);
    if (lane_id() == turn) own = position_in(best);
    if (keys[0] != best) continue;
#pragma unroll
    for (int i = 0; i + 1 < kItems; ++i) keys[i] = keys[i + 1];
    keys[kItems - 1] = kNoKey<Key>;
  }
  if (lane_id() < k) results.set(lane_id(), own);
}

// ---- Middling rows: the pyramid of pyramid.cu, with one level. A chunk is a pack, and the chunks' bests stay in
// registers.

constexpr int kRowsPerBlock = 4, kMostPacks = 1024, kMostByWarpPyramid = 128;

/// How many chunks a warp may choose.
MANTISSA_KERNEL std::uint32_t capacity_for(std::int64_t k) { return static_cast<std::uint32_t>(k + k / 4 + 8); }

/// A warp's shared memory, in keys: room for each element of its chunks, and then for the chunks' numbers.
template <DType D>
MANTISSA_KERNEL std::uint32_t keys_per_warp(std::uint32_t capacity) {
  return capacity * kPack<D> + (capacity + 1) / 2;
}

__device__ __forceinline__ std::uint32_t count_lanes(unsigned lanes) {
  return static_cast<std::uint32_t>(__popc(lanes));
}
__device__ __forceinline__ std::uint32_t count_earlier(unsigned lanes) {
  return count_lanes(lanes & ((1U << lane_id()) - 1));
}

/// The distance of the best of each chunk. This lane has chunks lane_id(), lane_id() + 32, ...
template <DType D, int kOwn>
class WarpChunks {
 public:
  using Distance = DistanceOf<D>;

  __device__ __forceinline__ WarpChunks(const RawOf<D>* input, std::uint32_t count, bool largest)
      : count_(count), within_(count) {
    constexpr int kPacksInFlight = kOwn < 8 ? kOwn : 8;
    const Merits<D> merits = {largest};
#pragma unroll
    for (int first = 0; first < kOwn; first += kPacksInFlight) {
      Pack packs[kPacksInFlight];
#pragma unroll
      for (int i = 0; i < kPacksInFlight; ++i)
        packs[i] = load_pack(input + lesser_of(number(first + i), count - 1) * kPack<D>);
#pragma unroll
      for (int i = 0; i < kPacksInFlight; ++i) {
        const Distance best = merits.distance(merits.of_best(packs[i]));
        low_ = lesser_of(low_, best);
        bound_ = greater_of(bound_, best);
        bests_[first + i] = number(first + i) < count ? best : ~Distance{0};
      }
    }
    low_ = least_in_warp(low_);
    bound_ = greatest_in_warp(bound_);
  }

  [[nodiscard]] __device__ __forceinline__ Distance bound() const { return bound_; }

  /// Writes the numbers of at least k and at most `capacity` of the best chunks, and returns how many.
  __device__ __forceinline__ std::uint32_t choose(std::uint32_t k, std::uint32_t capacity, std::uint32_t* numbers) {
    bisect(k, capacity);
    // If too many chunks tie at the bound, the first ones win.
    std::uint32_t size = 0, ties_left = k - below_low_;
#pragma unroll
    for (int i = 0; i < kOwn; ++i) {
      bool is_chosen = bests_[i] <= bound_ && number(i) < count_;
      if (within_ > capacity) {
        const unsigned ties = __ballot_sync(kAllLanes, is_chosen && bests_[i] == bound_);
        if (bests_[i] == bound_ && count_earlier(ties) >= ties_left) is_chosen = false;
        ties_left -= lesser_of(ties_left, count_lanes(ties));
      }
      const unsigned chosen = __ballot_sync(kAllLanes, is_chosen);
      if (is_chosen) numbers[size + count_earlier(chosen)] = number(i);
      size += count_lanes(chosen);
    }
    __syncwarp();
    return size;
  }

 private:
  __device__ __forceinline__ static std::uint32_t number(int own) {
    return static_cast<std::uint32_t>(kWarpSize * own + lane_id());
  }

  /// Throughout, at least k chunks are within the bound, and fewer than k are below `low_`.
  __device__ __forceinline__ void bisect(std::uint32_t k, std::uint32_t capacity) {
    while (within_ > capacity && low_ < bound_) {
      const Distance middle = low_ + (bound_ - low_) / 2;
      std::uint32_t count = 0;
#pragma unroll
      for (const Distance best : bests_) count += best <= middle ? 1 : 0;
      count = sum_in_warp(count);
      if (count >= k) {
        bound_ = middle;
        within_ = count;
      } else {
        low_ = middle + 1;
        below_low_ = count;
      }
    }
  }

  Distance bests_[kOwn], low_ = ~Distance{0}, bound_ = 0;
  std::uint32_t count_, within_, below_low_ = 0;
};

/// With 16 chunks for each lane, ptxas would aim at more blocks for each multiprocessor, and for sm_100 spill to get
/// there. A 0 leaves the choice to it.
template <DType D, int kOwn>
__global__ void __launch_bounds__(kWarpSize* kRowsPerBlock, kOwn == 16 ? 6 : 0)
    warp_pyramid_kernel(const __grid_constant__ TopKArguments x) {
  using Key = KeyOf<D>;
  const std::int64_t row = std::int64_t{blockIdx.x} * kRowsPerBlock + warp_id();
  if (row >= x.rows.count) return;
  const RowResults<RawOf<D>> results(x.rows, x.results, row);
  const auto k = static_cast<std::uint32_t>(x.results.k), lane = static_cast<std::uint32_t>(lane_id());
  const std::uint32_t capacity = capacity_for(k);
  Key* keys = dynamic_shared<Key>() + threadIdx.x / kWarpSize * keys_per_warp<D>(capacity);
  auto* numbers = reinterpret_cast<std::uint32_t*>(keys + capacity * kPack<D>);

  WarpChunks<D, kOwn> chunks(results.input(), static_cast<std::uint32_t>(x.rows.length) / kPack<D>, x.rows.largest);
  const std::uint32_t items = chunks.choose(k, capacity, numbers) * kPack<D>;
  std::uint32_t found = 0;
#pragma unroll 4
  for (std::uint32_t first = 0; first < items; first += kWarpSize) {
    const std::uint32_t item = lesser_of(first + lane, items - 1);
    const std::uint32_t position = numbers[item / kPack<D>] * kPack<D> + item % kPack<D>;
    const Key key = key_of<D>(results.input()[position], x.rows.largest, position);
    // The positions ascend, so the first k that are kept beat any later tie at the bound.
    const bool is_kept = (found < k ? key >> 32 <= chunks.bound() : key >> 32 < chunks.bound()) && item == first + lane;
    const unsigned kept = __ballot_sync(kAllLanes, is_kept);
    if (is_kept) keys[found + count_earlier(kept)] = key;
    found += count_lanes(kept);
  }
  __syncwarp();
  for (std::uint32_t i = lane; i < found; i += kWarpSize) {
    const unsigned rank = count_less(keys, 0, found, keys[i]);
    if (rank < k) results.set(rank, position_in(keys[i]));
  }
}

template <DType D>
std::int64_t shared_bytes_for(std::int64_t k) {
  return kRowsPerBlock * key_bytes(D) * keys_per_warp<D>(capacity_for(k));
}

template <DType D, int kOwn>
cudaError_t warp_pyramid(const TopKArguments& x) {
  const Grid grid = {groups_of(kRowsPerBlock, x.rows.count), kWarpSize * kRowsPerBlock,
                     shared_bytes_for<D>(x.results.k)};
  return launch(warp_pyramid_kernel<D, kOwn>, grid, x);
}

}  // namespace

// Each size adds to the time of a build, so the rarer dtypes do with fewer.

cudaError_t take_in_turn(const TopKArguments& arguments) {
  return with_ordered_dtype(arguments.rows.dtype, [&](auto tag) {
    constexpr DType kDType = decltype(tag)::value;
    const Grid grid = {groups_of(kBlockThreads / kWarpSize, arguments.rows.count)};
    if (arguments.rows.length <= 64) return launch(in_turn_kernel<kDType, 2>, grid, arguments);
    if constexpr (is_narrow_float(kDType)) {
      if (arguments.rows.length <= 128) return launch(in_turn_kernel<kDType, 4>, grid, arguments);
    }
    return launch(in_turn_kernel<kDType, kLongestInTurn / kWarpSize>, grid, arguments);
  });
}

Launcher<TopKArguments>* warp_pyramid_for(const TopKArguments& arguments, const Hardware& hardware) {
  // With a written return type, Clang would instantiate the kernels before nvcc's stubs specialize them.
  return with_ordered_dtype(arguments.rows.dtype, [&](auto tag) {
    constexpr DType kDType = decltype(tag)::value;
    const std::int64_t k = arguments.results.k, packs = arguments.rows.length / kPack<kDType>;
    if (most_skew(arguments.rows) != 0 || arguments.rows.length % kPack<kDType> != 0 || packs > kMostPacks ||
        k > lesser_of<std::int64_t>(packs, kMostByWarpPyramid) ||
        shared_bytes_for<kDType>(k) > hardware.dynamic_shared_bytes) {
      return static_cast<Launcher<TopKArguments>*>(nullptr);
    }
    if constexpr (is_narrow_float(kDType)) {
      if (packs <= 128) return warp_pyramid<kDType, 4>;
      if (packs > 256 && packs <= 512) return warp_pyramid<kDType, 16>;
    }
    return packs <= 256 ? warp_pyramid<kDType, 8> : warp_pyramid<kDType, kMostPacks / kWarpSize>;
  });
}

}  // namespace mantissa::kernels::cuda
