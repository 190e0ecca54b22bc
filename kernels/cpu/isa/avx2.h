// The operations of portable.h, with AVX2, FMA and F16C.
#pragma once

#include <immintrin.h>

#include "cpu/isa/portable.h"

namespace mantissa::kernels::inline MANTISSA_ISA::native {

template <class V>
MANTISSA_KERNEL __m256i raw(V value) {
  return bits_as<__m256i>(value);
}

template <class V>
MANTISSA_KERNEL V in_register(V value) {
  asm("" : "+x"(value));
  return value;
}

MANTISSA_KERNEL Floats fma(Floats a, Floats b, Floats c) { return _mm256_fmadd_ps(a, b, c); }
MANTISSA_KERNEL Vec<double> fma(Vec<double> a, Vec<double> b, Vec<double> c) { return _mm256_fmadd_pd(a, b, c); }
MANTISSA_KERNEL Floats sqrt(Floats values) { return _mm256_sqrt_ps(values); }
MANTISSA_KERNEL Vec<double> sqrt(Vec<double> values) { return _mm256_sqrt_pd(values); }
template <Whole kWhich, class V>
MANTISSA_KERNEL V whole(V values) {
  constexpr int kMode = kWhich == Whole::below ? _MM_FROUND_FLOOR : _MM_FROUND_NINT;
  if constexpr (std::is_same_v<V, Floats>) {
    return _mm256_round_ps(values, kMode);
  } else {
    return _mm256_round_pd(values, kMode);
  }
}
MANTISSA_KERNEL Vec<std::int32_t> truncate(Floats values) {
  return bits_as<Vec<std::int32_t>>(_mm256_cvttps_epi32(values));
}
// Floats get intrinsics, because with a constant operand g++ turns the portable form into a comparison and a blend.
using portable::greater;
using portable::lesser;
MANTISSA_KERNEL Floats greater(Floats a, Floats b) { return _mm256_max_ps(a, b); }
MANTISSA_KERNEL Floats lesser(Floats a, Floats b) { return _mm256_min_ps(a, b); }
MANTISSA_KERNEL Words either_is_nan(Floats a, Floats b) { return bits_as<Words>(_mm256_cmp_ps(a, b, _CMP_UNORD_Q)); }
MANTISSA_KERNEL Words either_is_nan(Vec<double> a, Vec<double> b) {
  return bits_as<Words>(_mm256_cmp_pd(a, b, _CMP_UNORD_Q));
}

// It is in assembly so that the compiler needs no flag that would let it use the extension elsewhere. `volatile` keeps
// it behind the test for the extension.
MANTISSA_KERNEL Words dot_bytes(Words sums, Words a, Words b) {
  asm volatile("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums) : "x"(a), "x"(b));
  return sums;
}
inline constexpr Extension kDotBytesNeeds = Extension::avx_vnni;
MANTISSA_KERNEL Words dot_small_bytes(Words sums, Words a, Words b) {
  return in_register(sums +
                     bits_as<Words>(_mm256_madd_epi16(_mm256_maddubs_epi16(raw(a), raw(b)), _mm256_set1_epi16(1))));
}
MANTISSA_KERNEL Words byte_at_top(Words words, int i) {
  if (i % 3 == 0) return i == 0 ? words & 0xFF000000U : words << 24;
  const Words bytes = (Words{3, 7, 11, 15, 3, 7, 11, 15} - static_cast<std::uint32_t>(i)) << 24 | 0x808080U;
  return bits_as<Words>(_mm256_shuffle_epi8(raw(words), raw(bytes)));
}
/// The masking serves four of them.
MANTISSA_KERNEL Floats nibble_at_top(Words words, int i) {
  return _mm256_cvtepi32_ps(raw(byte_at_top(words << 4 * (i % 2) & 0xF0F0F0F0U, i / 2)));
}
MANTISSA_KERNEL Bytes low_bytes(Words words) {
  const __m256i in_halves = _mm256_shuffle_epi8(raw(words), _mm256_set1_epi32(0x0C080400));
  return bits_as<Bytes>(
      _mm_cvtsi128_si64(_mm_unpacklo_epi32(_mm256_castsi256_si128(in_halves), _mm256_extracti128_si256(in_halves, 1))));
}

MANTISSA_KERNEL Words zero_extend(Halves halves) {
  return bits_as<Words>(_mm256_cvtepu16_epi32(bits_as<__m128i>(halves)));
}
/// Loading into both halves of the vector costs nothing extra, and then one cheap shuffle within the halves is enough.
MANTISSA_KERNEL Floats from_bf16(Halves halves) {
  constexpr std::uint32_t kFirst = 0x01008080, kNext = 0x02020000;  // A byte of 0x80 picks zero.
  const Words bytes = kFirst + Words{0, 1, 2, 3, 4, 5, 6, 7} * kNext;
  return bits_as<Floats>(_mm256_shuffle_epi8(_mm256_broadcastsi128_si256(bits_as<__m128i>(halves)), raw(bytes)));
}
MANTISSA_KERNEL Halves low_halves(Words words) {
  const __m256i low = raw(words & 0xFFFFU);
  return bits_as<Halves>(_mm_packus_epi32(_mm256_castsi256_si128(low), _mm256_extracti128_si256(low, 1)));
}
MANTISSA_KERNEL Vec<std::uint16_t> to_bf16(Floats low, Floats high) {
  const bool has_nan = _mm256_movemask_ps(bits_as<__m256>(either_is_nan(low, high))) != 0;
  auto first = bits_as<Words>(low), second = bits_as<Words>(high);
  round_pair_to_bf16(first, second, has_nan);
  return bits_as<Vec<std::uint16_t>>(
      _mm256_permute4x64_epi64(_mm256_packus_epi32(raw(first >> 16), raw(second >> 16)), 0xD8));
}
MANTISSA_KERNEL Floats from_fp16(Halves halves) { return _mm256_cvtph_ps(bits_as<__m128i>(halves)); }
MANTISSA_KERNEL Halves to_fp16(Floats values) {
  return bits_as<Halves>(_mm256_cvtps_ph(values, _MM_FROUND_TO_NEAREST_INT));
}

// AVX2 cannot mask single bytes, and its masked stores are slow on AMD.
MANTISSA_KERNEL Words load_bytes(const void* from, std::int64_t count) {
  if (count % 4 != 0) return portable::load_bytes(from, count);
  const Vec<std::int32_t> offsets = {0, 4, 8, 12, 16, 20, 24, 28};
  return bits_as<Words>(_mm256_maskload_epi32(static_cast<const int*>(from), raw(offsets < static_cast<int>(count))));
}
using portable::store_bytes;

MANTISSA_KERNEL void store_streaming(void* to, Words words) {
  _mm256_stream_si256(static_cast<__m256i*>(to), raw(words));
}
MANTISSA_KERNEL void finish_streaming() { _mm_sfence(); }

MANTISSA_KERNEL Words load_quads(const char* const* rows, std::int64_t row_step, std::int64_t offset) {
  const __m256i low = _mm256_castsi128_si256(load<__m128i>(rows[0] + offset));
  return bits_as<Words>(_mm256_inserti128_si256(low, load<__m128i>(rows[row_step] + offset), 1));
}

MANTISSA_KERNEL LaneMask greater_mask(Vec<std::int32_t> a, Vec<std::int32_t> b) {
  return static_cast<LaneMask>(_mm256_movemask_ps(bits_as<__m256>(a > b)));
}
MANTISSA_KERNEL LaneMask greater_mask(Vec<std::int64_t> a, Vec<std::int64_t> b) {
  return static_cast<LaneMask>(_mm256_movemask_pd(bits_as<__m256d>(a > b)));
}

MANTISSA_KERNEL LaneMask less_mask(Floats a, Floats b) {
  return static_cast<LaneMask>(_mm256_movemask_ps(_mm256_cmp_ps(a, b, _CMP_LT_OQ)));
}

/// For each mask of lanes of type T, the 32-bit words that belong to the chosen lanes.
template <class T>
struct CompressTable {
  std::uint8_t words[1 << kLanes<T>][8] = {};

  constexpr CompressTable() {
    for (int mask = 0; mask < 1 << kLanes<T>; ++mask) {
      for (int word = 0, count = 0; word < 8; ++word) {
        if ((mask >> (word * kLanes<T> / 8) & 1) != 0) words[mask][count++] = static_cast<std::uint8_t>(word);
      }
    }
  }
};

template <class V>
MANTISSA_KERNEL V compress(V values, LaneMask chosen) {
  static constexpr CompressTable<decltype(+values[0])> kTable;
  const __m256i order = _mm256_cvtepu8_epi32(_mm_cvtsi64_si128(load<std::int64_t>(kTable.words[chosen])));
  return bits_as<V>(_mm256_permutevar8x32_epi32(raw(values), order));
}

}  // namespace mantissa::kernels::inline MANTISSA_ISA::native
