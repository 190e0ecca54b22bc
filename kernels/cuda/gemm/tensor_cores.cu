// A product on tensor cores, in the order of numerics version 2: each element is one chain of `mma` along k.
//
// A block computes a *tile* of the result, and each of its warps a part of that, in *fragments* of 16 x 8 sums. The
// operands come through shared memory in *slabs* that are 128 bytes deep, and so last for four steps. There is room for
// several slabs, in *stages*, so the copies of the next ones are on their way while one is multiplied. Likewise a warp
// loads the registers for its next step before it takes the current one.
//
// Beyond an operand's edges the copies write zeros, which change no bit.
#include "cuda/gemm/steps.h"
#include "cuda/packs.h"
#include "cuda/tensor_instructions.h"

namespace mantissa::kernels::cuda {
namespace {

constexpr int kPacksOfSlabDepth = 8;

// Before Ampere the kernel is empty, and leaves some of these numbers unused. nvcc ignores [[maybe_unused]] on them.
#if defined(__NVCC__) && !defined(MANTISSA_MAY_BE_AMPERE)
#pragma nv_diagnostic push
#pragma nv_diag_suppress declared_but_not_referenced
#endif

template <StepTiling kTiling>
struct MmaTiling {
  static constexpr StepTile kTile = kStepTiles[static_cast<int>(kTiling)];
  static constexpr int kRows = kTile.rows, kColumns = kTile.columns, kStages = kTile.stages;
  static constexpr bool kIsSmall = kTiling == StepTiling::small;
  static constexpr int kWarpsDown = kIsSmall ? 1 : 2, kWarpsAcross = 2,
                       kThreads = kWarpSize * kWarpsDown * kWarpsAcross;
  static constexpr int kWarpRows = kRows / kWarpsDown, kWarpColumns = kColumns / kWarpsAcross;
  static constexpr int kStagePacks = (kRows + kColumns) * kPacksOfSlabDepth;
};

#if defined(__NVCC__) && !defined(MANTISSA_MAY_BE_AMPERE)
#pragma nv_diagnostic pop
#endif

#if defined(MANTISSA_MAY_BE_AMPERE)

/// A slab of an operand of kLines rows or columns, as memory has it: *strings* of consecutive packs. A string is a
/// line if the operand lies along k, and otherwise one value of k.
template <int kLines, bool kIsAlong, int kThreads, int kElementBytes>
class SlabCopier {
 public:
  static constexpr int kPackElements = kPackBytes / kElementBytes, kDepth = kPacksOfSlabDepth * kPackElements;
  static constexpr int kStrings = kIsAlong ? kLines : kDepth,
                       kPacks = kIsAlong ? kPacksOfSlabDepth : kLines / kPackElements;

  /// The packs change places within a string, so that those of eight neighbouring strings lie in different banks. The
  /// pattern repeats, so a multiple of eight `further` strings is only an offset, and needs no register of its own.
  __device__ __forceinline__ static int place(int string, int pack, int further = 0) {
    return further * kPacks + string * kPacks + (pack ^ (kPacks >= 8 ? string % 8 : string * kPacks / 8 % kPacks));
  }

  __device__ __forceinline__ SlabCopier(const StepOperand& operand, std::int64_t batch_offset, std::int64_t first_line)
      : stride_(operand.stride / kPackElements) {
    const std::int64_t line = first_line + (kIsAlong ? own_string() : own_pack() * kPackElements);
    const std::int64_t k = kIsAlong ? own_pack() * kPackElements : own_string();
    const std::int64_t offset = batch_offset + (kIsAlong ? line * operand.stride + k : k * operand.stride + line);
    next_ = static_cast<const Pack*>(operand.data) + offset / kPackElements;
    lines_left_ = clamped(operand.count - line, kLines);
    depth_left_ = operand.depth - k;
  }

  /// Starts this thread's share of the next slab.
  __device__ __forceinline__ void bring(Pack* slab) {
    constexpr int kAtOnce = kThreads / kPacks;
    static_assert(kAtOnce % 8 == 0 && kStrings % kAtOnce == 0);
    const int strings_left = kIsAlong          ? (depth_left_ > 0 ? lines_left_ : 0)
                             : lines_left_ > 0 ? clamped(depth_left_, kDepth)
                                               : 0;
    Pack* const to = slab + place(own_string(), own_pack());
#pragma unroll
    for (int i = 0; i < kStrings; i += kAtOnce) copy_async(to + i * kPacks, next_ + i * stride_, i < strings_left);
    next_ += kIsAlong ? kPacks : kDepth * stride_;
    depth_left_ -= kDepth;
  }

 private:
  __device__ __forceinline__ static int own_string() { return static_cast<int>(threadIdx.x / kPacks); }
  __device__ __forceinline__ static int own_pack() { return static_cast<int>(threadIdx.x % kPacks); }

  const Pack* next_;
  std::int64_t stride_, depth_left_;
  int lines_left_;
};

/// For what is no whole, aligned pair of neighbours.
__device__ __attribute__((noinline)) void write_loose_pair(const StepArguments& x, std::int64_t batch_offset,
                                                           std::int64_t row, std::int64_t column, float first,
                                                           float second) {
  write_step_result(x, batch_offset, row, column, first);
  write_step_result(x, batch_offset, row, column + 1, second);
}

/// One warp's part of a tile.
template <StepFormat kFormat, class T, bool kIsBAlong>
class WarpTile {
 public:
  static constexpr int kElementBytes = kFormat == StepFormat::tf32 ? 4 : 2;
  using CopierOfA = SlabCopier<T::kRows, true, T::kThreads, kElementBytes>;
  using CopierOfB = SlabCopier<T::kColumns, kIsBAlong, T::kThreads, kElementBytes>;

  __device__ __forceinline__ void load(const Pack* stage, int step) {
    const int lane = lane_id();
#pragma unroll
    for (int i = 0; i < kDown; ++i)
      load_matrices(of_a_[step % 2][i], stage + CopierOfA::place(own_row() + lane % 16, 2 * step + lane / 16, 16 * i));
    const Pack* b = stage + T::kRows * kPacksOfSlabDepth;
#pragma unroll
    for (int j = 0; j < kAcross / 2; ++j) {
      const int column = own_column() + 16 * j + lane / 16 * 8;
      if constexpr (kIsBAlong) {
        load_matrices(of_b_[step % 2][j],
                      b + CopierOfB::place(column - 16 * j + lane % 8, 2 * step + lane / 8 % 2, 16 * j));
      } else if constexpr (kFormat == StepFormat::tf32) {  // No instruction transposes words.
#pragma unroll
        for (int i = 0; i < 4; ++i) {
          const int own = own_column() + 16 * j + i / 2 * 8 + lane / 4;
          of_b_[step % 2][j][i] = b[CopierOfB::place(8 * step + i % 2 * 4 + lane % 4, own / 4)].words[own % 4];
        }
      } else {
        load_transposed_matrices(of_b_[step % 2][j], b + CopierOfB::place(lane % 16, column / 8, 16 * step));
      }
    }
  }

  __device__ __forceinline__ void multiply(int step) {
    if constexpr (kFormat == StepFormat::tf32 && T::kIsSmall) {
      static_assert(kDown == 1 && kAcross == 2);
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        of_a_[step % 2][0][i] = round_to_tf32(of_a_[step % 2][0][i]);
        of_b_[step % 2][0][i] = round_to_tf32(of_b_[step % 2][0][i]);
      }
    }
#pragma unroll
    for (int i = 0; i < kDown; ++i) {
#pragma unroll
      for (int j = 0; j < kAcross; ++j) {
        const std::uint32_t* two_fragments = of_b_[step % 2][j / 2];
        multiply_fragments<kFormat>(sums_[i][j], of_a_[step % 2][i],
                                    {two_fragments[j % 2 * 2], two_fragments[j % 2 * 2 + 1]});
      }
    }
  }

  /// The tile begins at `row` and `column`.
  __device__ __forceinline__ void write(const StepArguments& x, std::int64_t batch_offset, std::int64_t row,
                                        std::int64_t column) const {
    const bool is_whole = x.has_aligned_pairs && row + T::kRows <= x.a.count && column + T::kColumns <= x.b.count;
    row += own_row() + lane_id() / 4;
    column += own_column() + lane_id() % 4 * 2;
    if (!is_whole) {
#pragma unroll
      for (int i = 0; i < 2 * kDown; ++i) {
#pragma unroll
        for (int j = 0; j < kAcross; ++j)
          write_loose_pair(x, batch_offset, row + 8 * i, column + 8 * j, sums_[i / 2][j][i % 2 * 2],
                           sums_[i / 2][j][i % 2 * 2 + 1]);
      }
      return;
    }
    const std::int64_t offset = batch_offset + row * x.out_row_stride + column;
    constexpr DType kNarrow = kFormat == StepFormat::fp16 ? DType::fp16 : DType::bf16;
    if (x.out_dtype == DType::fp32) return write_pairs<DType::fp32>(x, offset, column);
    if constexpr (kFormat != StepFormat::tf32) write_pairs<kNarrow>(x, offset, column);
  }

 private:
  static constexpr int kDown = T::kWarpRows / 16, kAcross = T::kWarpColumns / 8;  // In fragments.

  __device__ __forceinline__ static int own_row() { return warp_id() / T::kWarpsAcross * T::kWarpRows; }
  __device__ __forceinline__ static int own_column() { return warp_id() % T::kWarpsAcross * T::kWarpColumns; }

  template <DType D>
  __device__ __forceinline__ void write_pairs(const StepArguments& x, std::int64_t offset, std::int64_t column) const {
#pragma unroll
    for (int j = 0; j < kAcross; ++j) {
      // No sum is -0, so adding +0 changes no bit.
      const float2 bias = x.bias != nullptr ? float2{x.bias[column + 8 * j], x.bias[column + 8 * j + 1]} : float2{0, 0};
#pragma unroll
      for (int i = 0; i < 2 * kDown; ++i) {
        const float2 pair = {sums_[i / 2][j][i % 2 * 2] + bias.x, sums_[i / 2][j][i % 2 * 2 + 1] + bias.y};
        Stored<D>* const to = static_cast<Stored<D>*>(x.out) + offset + 8 * i * x.out_row_stride + 8 * j;
        if constexpr (D == DType::fp32) {
          *reinterpret_cast<float2*>(to) = pair;
        } else {
          *reinterpret_cast<std::uint32_t*>(to) = narrow_pair<D>(pair.x, pair.y);
        }
      }
    }
  }

  float sums_[kDown][kAcross][4] = {};
  std::uint32_t of_a_[2][kDown][4], of_b_[2][kAcross / 2][4];  // For this step and the next.
};

template <StepFormat kFormat, class T, bool kIsBAlong>
__device__ __forceinline__ void multiply_tile(const StepArguments& x, const Offsets<3>& batch, std::int64_t row,
                                              std::int64_t column) {
  using Warp = WarpTile<kFormat, T, kIsBAlong>;
  Pack* const stages = dynamic_shared<Pack>();
  typename Warp::CopierOfA a(x.a, batch.of[0], row);
  typename Warp::CopierOfB b(x.b, batch.of[1], column);
  const auto bring = [&](int stage) MANTISSA_LAMBDA {
    a.bring(stages + stage * T::kStagePacks);
    b.bring(stages + stage * T::kStagePacks + T::kRows * kPacksOfSlabDepth);
    commit_copies();
  };
  const auto await_slab = []() MANTISSA_LAMBDA {
    wait_for_copies<T::kStages - 2>();
    __syncthreads();
  };

  Warp warp;
#pragma unroll 1
  for (int stage = 0; stage < T::kStages - 1; ++stage) bring(stage);
  await_slab();
  warp.load(stages, 0);
  int stage = 0;
  for (std::int64_t left = lesser_of(x.a.depth, x.b.depth); left > 0; left -= Warp::CopierOfA::kDepth) {
#pragma unroll
    for (int step = 0; step < 4; ++step) {
      if (step == 3) {
        await_slab();
        stage = stage + 1 == T::kStages ? 0 : stage + 1;
      }
      warp.load(stages + stage * T::kStagePacks, (step + 1) % 4);
      // Every warp had read the stage before this one when it met the last barrier.
      if (step == 0) bring(stage == 0 ? T::kStages - 1 : stage - 1);
      warp.multiply(step);
    }
  }
  wait_for_copies<0>();
  warp.write(x, batch.of[2], row, column);
}

#endif

template <StepFormat kFormat, class T, bool kIsBAlong>
__global__ void __launch_bounds__(T::kThreads, 1)
    tensor_cores_kernel([[maybe_unused]] const __grid_constant__ StepArguments x) {
#if defined(MANTISSA_MAY_BE_AMPERE)
  // The blocks go down bands of eight tiles, so that those which run together share their operands in the L2 cache.
  constexpr std::int64_t kBand = 8;
  const std::int64_t down = groups_of(T::kRows, x.a.count), across = groups_of(T::kColumns, x.b.count);
  for (std::int64_t task = blockIdx.x; task < down * across * x.batch_count; task += gridDim.x) {
    const std::int64_t tile = task % (down * across), band = tile / (kBand * across), in_band = tile % (kBand * across);
    const std::int64_t height = lesser_of(kBand, down - kBand * band);
    multiply_tile<kFormat, T, kIsBAlong>(x, offsets_at(x.batch, task / (down * across)),
                                         (kBand * band + in_band % height) * T::kRows, in_band / height * T::kColumns);
    __syncthreads();
  }
#endif
}

template <StepFormat kFormat, StepTiling kTiling>
cudaError_t launch_tiling(const StepArguments& x) {
  using T = MmaTiling<kTiling>;
  const std::int64_t tiles = x.batch_count * groups_of(T::kRows, x.a.count) * groups_of(T::kColumns, x.b.count);
  const Grid grid = {lesser_of(tiles, kMostBlocks), T::kThreads, shared_bytes_of(kTiling)};
  if (x.b.is_along) return launch(tensor_cores_kernel<kFormat, T, true>, grid, x);
  if constexpr (takes_any_operand(kFormat, kTiling)) return launch(tensor_cores_kernel<kFormat, T, false>, grid, x);
  return cudaErrorInvalidValue;
}

}  // namespace

cudaError_t steps_on_tensor_cores(const StepArguments& arguments, StepTiling tiling) {
  return with_step_format(arguments.format, [&](auto tag) {
    constexpr StepFormat kFormat = decltype(tag)::value;
    switch (tiling) {
      case StepTiling::large: return launch_tiling<kFormat, StepTiling::large>(arguments);
      case StepTiling::medium: return launch_tiling<kFormat, StepTiling::medium>(arguments);
      case StepTiling::small: break;
    }
    return launch_tiling<kFormat, StepTiling::small>(arguments);
  });
}

}  // namespace mantissa::kernels::cuda
