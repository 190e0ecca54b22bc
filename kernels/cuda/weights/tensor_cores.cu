// Up to eight bf16 rows times codes, on the tensor cores. A block is one warp, which takes one panel along k in one
// chain of steps. The panel is the instruction's first operand, so no lane is wasted on it. Its lines come through a
// ring of *stages* in shared memory, and become bf16 in registers, which gives exactly the dequantized values.
//
// A step does not depend on the order of its 16 products, nor on which columns are which. So lane 4c + t takes the
// columns 2c and 2c + 1, whose words are neighbours, and of each the four codes that are easiest to take out.
#include "common/weight_values.h"
#include "cuda/device.h"
#include "cuda/tensor_instructions.h"
#include "cuda/weights/launchers.h"

namespace mantissa::kernels::cuda {
namespace {

#if defined(MANTISSA_MAY_BE_AMPERE)

constexpr int kStageLines = 32, kCodeStages = 8, kLinePacks = 4, kStagePacks = kStageLines * kLinePacks;

/// Two codes, at the bottom of a word's halves, as bf16. 0x4300 is 128, whose last bit is worth 1.
template <Code kCode>
__device__ __forceinline__ std::uint32_t numbers_of(std::uint32_t codes) {
  constexpr std::uint32_t kOnes = 0x3F803F80, kMinusZeros = 0x80008000;
  if constexpr (kCode == Code::int4) return fma_bf16_pairs((codes & 0x000F000FU) ^ 0x43084308U, kOnes, 0xC308C308U);
  if constexpr (kCode == Code::int8)
    return fma_bf16_pairs((codes & 0x007F007FU) | 0x43004300U, kOnes, (codes & 0x00800080U) | 0xC300C300U);
  return fma_bf16_pairs((codes << 4 & 0x07F007F0U) | (codes << 8 & kMinusZeros), 0x7B807B80U,
                        kMinusZeros);  // Times 2^120.
}

/// The halves of every second pair of lines change places, so that a step's loads fall on different banks.
__device__ __forceinline__ int swizzled(int pack) { return pack ^ (pack / kLinePacks & 2); }

template <Code kCode>
class PanelChain {
 public:
  __device__ __forceinline__ PanelChain(const WeightsArguments& x, std::int64_t first_row)
      : x_(x),
        a_(static_cast<const std::uint16_t*>(x.a) + lesser_of(first_row + lane_id() / 4, x.rows - 1) * x.a_stride),
        scales_(static_cast<const std::uint32_t*>(x.weights.scales) + blockIdx.x * x.weights.groups * (kLineWords / 2) +
                lane_id() / 4) {}

  __device__ __forceinline__ void take_stage(const Pack* stage, std::int64_t first_k) {
    const int t = lane_id() % 4, c = lane_id() / 4;
    const int early = kIsInt4 ? 8 * (t / 2) + 2 * (t % 2) : 4 * t, late = early + (kIsInt4 ? 4 : 2),
              shift = kIsInt4 ? 8 - 8 * (t % 2) : 0;
    // All the loads come first, so that the chain waits only once.
    std::uint32_t of_a[kSteps][2], scales[kSteps];
#pragma unroll
    for (int step = 0; step < kSteps; ++step) {
      const std::int64_t k = first_k + 16 * step;
      of_a[step][0] = pair_of_a(k + early);
      of_a[step][1] = pair_of_a(k + late);
      scales[step] = k < x_.weights.depth ? scales_[k / x_.group_size * (kLineWords / 2)] : 0;
    }
#pragma unroll
    for (int step = 0; step < kSteps; ++step) {
      const int line = kIsInt4 ? 2 * step + t / 2 : 4 * step + t;
      const uint2 words = reinterpret_cast<const uint2*>(stage + swizzled(line * kLinePacks + c / 2))[c % 2];
      std::uint32_t values[4];
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const std::uint32_t codes = (i % 2 == 0 ? words.x : words.y) >> (shift + (i < 2 ? (kIsInt4 ? 4 : 8) : 0));
        const std::uint32_t scale = i % 2 == 0 ? scales[step] & 0xFFFFU : scales[step] >> 16;
        values[i] = fma_bf16_pairs(numbers_of<kCode>(codes), scale * 0x10001U, 0x80008000U);
      }
      // The upper half of a word has the earlier code.
      const std::uint32_t factors[2] = {of_a[step][0] << 16 | (of_a[step][1] & 0xFFFFU),
                                        (of_a[step][0] & 0xFFFF0000U) | of_a[step][1] >> 16};
      multiply_fragments<StepFormat::bf16>(sums, values, factors);
    }
  }

  static constexpr bool kIsInt4 = kCode == Code::int4;
  static constexpr int kSteps = kStageLines / (kIsInt4 ? 2 : 4);
  float sums[4] = {};

 private:
  [[nodiscard]] __device__ __forceinline__ std::uint32_t pair_of_a(std::int64_t k) const {
    return k < x_.weights.depth ? *reinterpret_cast<const std::uint32_t*>(a_ + k) : 0;
  }

  const WeightsArguments& x_;
  const std::uint16_t* a_;
  const std::uint32_t* scales_;
};

#endif

template <Code kCode>
__global__ void __launch_bounds__(kWarpSize, 1)
    codes_on_tensor_cores_kernel(const __grid_constant__ WeightsArguments x) {
#if defined(MANTISSA_MAY_BE_AMPERE)
  if (!is_ampere()) return;
  __shared__ Pack stages[kCodeStages][kStagePacks];
  const std::int64_t packs = x.weights.lines * kLinePacks, first_row = std::int64_t{blockIdx.y} * kRowsOnTensorCores;
  const Pack* const panel = reinterpret_cast<const Pack*>(x.weights.words) + blockIdx.x * packs;
  const auto bring = [&](std::int64_t stage) MANTISSA_LAMBDA {
#pragma unroll
    for (int first = 0; first < kStagePacks; first += kWarpSize) {
      const std::int64_t pack = stage * kStagePacks + first + lane_id();
      copy_async(stages[stage % kCodeStages] + swizzled(first + lane_id()), panel + (pack < packs ? pack : 0),
                 pack < packs);
    }
    commit_copies();
  };
  PanelChain<kCode> chain(x, first_row);
  for (int stage = 0; stage < kCodeStages - 1; ++stage) bring(stage);
  for (std::int64_t stage = 0; stage * kStagePacks < packs; ++stage) {
    wait_for_copies<kCodeStages - 2>();
    __syncwarp();
    bring(stage + kCodeStages - 1);
    chain.take_stage(stages[stage % kCodeStages], stage * PanelChain<kCode>::kSteps * 16);
  }
  wait_for_copies<0>();
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    const std::int64_t row = first_row + lane_id() % 4 * 2 + i % 2,
                       column = std::int64_t{blockIdx.x} * kLineWords + lane_id() / 4 * 2 + i / 2;
    if (row < x.rows && column < x.weights.columns)
      store_as(x.out, row * x.weights.columns + column,
               x.bias != nullptr ? chain.sums[i] + x.bias[column] : chain.sums[i]);
  }
#endif
}

}  // namespace

cudaError_t multiply_on_tensor_cores(const WeightsArguments& x) {
  const Code code = x.weights.code;
  return launch(code == Code::int8   ? codes_on_tensor_cores_kernel<Code::int8>
                : code == Code::int4 ? codes_on_tensor_cores_kernel<Code::int4>
                                     : codes_on_tensor_cores_kernel<Code::e4m3>,
                Grid{.blocks = groups_of(kLineWords, x.weights.columns),
                     .threads = kWarpSize,
                     .rows = static_cast<unsigned>(groups_of(kRowsOnTensorCores, x.rows))},
                x);
}

}  // namespace mantissa::kernels::cuda
