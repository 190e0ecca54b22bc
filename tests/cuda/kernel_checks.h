// For tests that ask both which kernel has run and whether its result is right.
#pragma once

#include <cuda_runtime_api.h>

#include <cmath>
#include <functional>
#include <string>

#include "support/data.h"
#include "support/helpers.h"

namespace mantissa::testing {

inline constexpr std::array kNarrowFloats = {DType::bf16, DType::fp16, DType::fp32};

/// The elements in 16 bytes.
inline std::int64_t pack_of(DType dtype) { return 16 / size_of(dtype); }

inline Tensor on_cpu(const Tensor& x) { return x.to(Device::cpu()); }

inline cudaDeviceProp properties() {
  cudaDeviceProp result = {};
  EXPECT_EQ(cudaGetDeviceProperties(&result, default_device().index()), cudaSuccess);
  return result;
}

/// Of the last op in the call.
inline OpRecord record_of(const std::function<void()>& call) {
  const Profile profile;
  call();
  return profile.records().back();
}

/// Whether the last op in the call runs the kernel, and gives those bits.
inline ::testing::AssertionResult runs(const std::string& kernel, const std::function<Tensor()>& call,
                                       const Array& expected) {
  std::optional<Tensor> result;
  const std::string ran = record_of([&] { result = call(); }).kernel;
  if (ran != "cuda/" + kernel) return ::testing::AssertionFailure() << ran << " ran instead of " << kernel;
  return same_bits(*result, expected);
}

/// The array on the GPU, as part of a wider one that holds NaN bits. The first row begins `offset` elements after a
/// multiple of 16 bytes, and `gap` elements lie between rows.
inline Tensor place_at(const Array& array, std::int64_t offset, std::int64_t gap = 0) {
  const std::size_t last = array.shape.size() - 1;
  Shape wider = array.shape;
  wider[last] += gap;
  const std::int64_t count = count_of(wider);
  const Tensor memory =
      place({array.dtype,
             {offset + count},
             std::vector(static_cast<std::size_t>(offset + count),
                         array.dtype == DType::boolean ? std::uint64_t{1} : encode(array.dtype, NAN))})
          .copy();
  Tensor part = slice(reshape(slice(memory, 0, offset, offset + count), wider), -1, 0, array.shape[last]);
  part.assign(place(array));
  return part;
}

}  // namespace mantissa::testing
