// The operations of portable.h, with AVX-512 F, BW, DQ and VL, and with AVX512-BF16 if the set has it.
#pragma once

// g++ 12 warns about the deliberately undefined vectors inside its own intrinsics.
#pragma GCC diagnostic push
#if !defined(__clang__)
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#pragma GCC diagnostic ignored "-Wuninitialized"
#endif
#include <immintrin.h>
#pragma GCC diagnostic pop

#include "cpu/isa/portable.h"

namespace mantissa::kernels::inline MANTISSA_ISA::native {

template <class V>
MANTISSA_KERNEL __m512i raw(V value) {
  return bits_as<__m512i>(value);
}

template <class V>
MANTISSA_KERNEL V in_register(V value) {
  asm("" : "+v"(value));
  return value;
}

MANTISSA_KERNEL Floats fma(Floats a, Floats b, Floats c) { return _mm512_fmadd_ps(a, b, c); }
MANTISSA_KERNEL Vec<double> fma(Vec<double> a, Vec<double> b, Vec<double> c) { return _mm512_fmadd_pd(a, b, c); }
MANTISSA_KERNEL Floats sqrt(Floats values) { return _mm512_sqrt_ps(values); }
MANTISSA_KERNEL Vec<double> sqrt(Vec<double> values) { return _mm512_sqrt_pd(values); }
template <Whole kWhich, class V>
MANTISSA_KERNEL V whole(V values) {
  constexpr int kMode = kWhich == Whole::below ? _MM_FROUND_FLOOR : _MM_FROUND_NINT;
  if constexpr (std::is_same_v<V, Floats>) {
    return _mm512_maskz_roundscale_ps(0xFFFF, values, kMode);
  } else {
    return _mm512_maskz_roundscale_pd(0xFF, values, kMode);
  }
}
MANTISSA_KERNEL Vec<std::int32_t> truncate(Floats values) {
  return bits_as<Vec<std::int32_t>>(_mm512_cvttps_epi32(values));
}
// Floats get intrinsics, because with a constant operand g++ turns the portable form into a comparison and a blend.
using portable::greater;
using portable::lesser;
MANTISSA_KERNEL Floats greater(Floats a, Floats b) { return _mm512_max_ps(a, b); }
MANTISSA_KERNEL Floats lesser(Floats a, Floats b) { return _mm512_min_ps(a, b); }
MANTISSA_KERNEL Words either_is_nan(Floats a, Floats b) {
  return bits_as<Words>(_mm512_movm_epi32(_mm512_cmp_ps_mask(a, b, _CMP_UNORD_Q)));
}
MANTISSA_KERNEL Words either_is_nan(Vec<double> a, Vec<double> b) {
  return bits_as<Words>(_mm512_movm_epi64(_mm512_cmp_pd_mask(a, b, _CMP_UNORD_Q)));
}

#if MANTISSA_HAS_BF16_DOT
MANTISSA_KERNEL Floats dot_bf16_pairs(Words a, Words b, Floats sums) {
  return _mm512_dpbf16_ps(sums, bits_as<__m512bh>(a), bits_as<__m512bh>(b));
}
#endif

// It is in assembly so that the compiler needs no flag that would let it use the extension elsewhere. `volatile` keeps
// it behind the test for the extension.
MANTISSA_KERNEL Words dot_bytes(Words sums, Words a, Words b) {
  asm volatile("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(a), "v"(b));
  return sums;
}
inline constexpr Extension kDotBytesNeeds = Extension::avx512_vnni;
MANTISSA_KERNEL Words dot_small_bytes(Words sums, Words a, Words b) {
  return in_register(sums +
                     bits_as<Words>(_mm512_madd_epi16(_mm512_maddubs_epi16(raw(a), raw(b)), _mm512_set1_epi16(1))));
}
MANTISSA_KERNEL Words byte_at_top(Words words, int i) {
  if (i % 3 == 0) return i == 0 ? words & 0xFF000000U : words << 24;
  const Words bytes =
      (Words{3, 7, 11, 15, 3, 7, 11, 15, 3, 7, 11, 15, 3, 7, 11, 15} - static_cast<std::uint32_t>(i)) << 24 | 0x808080U;
  return bits_as<Words>(_mm512_shuffle_epi8(raw(words), raw(bytes)));
}
MANTISSA_KERNEL Floats nibble_at_top(Words words, int i) {
  const Floats table = Floats{0, 1, 2, 3, 4, 5, 6, 7, -8, -7, -6, -5, -4, -3, -2, -1} * 0x1p28F;
  return _mm512_permutexvar_ps(raw(words >> (28 - 4 * i)), table);
}
MANTISSA_KERNEL Bytes low_bytes(Words words) { return bits_as<Bytes>(_mm512_cvtepi32_epi8(raw(words))); }

MANTISSA_KERNEL Words zero_extend(Halves halves) {
  return bits_as<Words>(_mm512_cvtepu16_epi32(bits_as<__m256i>(halves)));
}
MANTISSA_KERNEL Floats from_bf16(Halves halves) { return bits_as<Floats>(zero_extend(halves) << 16); }
MANTISSA_KERNEL Halves low_halves(Words words) { return bits_as<Halves>(_mm512_cvtepi32_epi16(raw(words))); }
MANTISSA_KERNEL Vec<std::uint16_t> to_bf16(Floats low, Floats high) {
#if MANTISSA_HAS_BF16_DOT
  // The instruction flushes subnormals, so vectors that hold one are rounded by the integer code below.
  constexpr int kSubnormal = 0x20;
  if (__builtin_expect(
          _kortestz_mask16_u8(_mm512_fpclass_ps_mask(low, kSubnormal), _mm512_fpclass_ps_mask(high, kSubnormal)), 1)) {
    return bits_as<Vec<std::uint16_t>>(_mm512_cvtne2ps_pbh(high, low));
  }
#endif
  const auto rounded = [](Floats values)
                           MANTISSA_LAMBDA { return raw(round_mantissa_bits<16>(bits_as<Words>(values)) >> 16); };
  const __m512i mixed = _mm512_packus_epi32(rounded(low), rounded(high));
  return bits_as<Vec<std::uint16_t>>(_mm512_permutexvar_epi64(_mm512_setr_epi64(0, 2, 4, 6, 1, 3, 5, 7), mixed));
}
MANTISSA_KERNEL Floats from_fp16(Halves halves) { return _mm512_cvtph_ps(bits_as<__m256i>(halves)); }
MANTISSA_KERNEL Halves to_fp16(Floats values) {
  return bits_as<Halves>(_mm512_maskz_cvtps_ph(0xFFFF, values, _MM_FROUND_TO_NEAREST_INT));
}

MANTISSA_KERNEL Words load_bytes(const void* from, std::int64_t count) {
  return bits_as<Words>(_mm512_maskz_loadu_epi8((std::uint64_t{1} << count) - 1, from));
}
MANTISSA_KERNEL void store_bytes(void* to, Words words, std::int64_t count) {
  _mm512_mask_storeu_epi8(to, (std::uint64_t{1} << count) - 1, raw(words));
}

MANTISSA_KERNEL void store_streaming(void* to, Words words) {
  _mm512_stream_si512(static_cast<__m512i*>(to), raw(words));
}
MANTISSA_KERNEL void finish_streaming() { _mm_sfence(); }

MANTISSA_KERNEL Words load_quads(const char* const* rows, std::int64_t row_step, std::int64_t offset) {
  __m512i quads = _mm512_castsi128_si512(load<__m128i>(rows[0] + offset));
  quads = _mm512_inserti32x4(quads, load<__m128i>(rows[row_step] + offset), 1);
  quads = _mm512_inserti32x4(quads, load<__m128i>(rows[2 * row_step] + offset), 2);
  return bits_as<Words>(_mm512_inserti32x4(quads, load<__m128i>(rows[3 * row_step] + offset), 3));
}

MANTISSA_KERNEL LaneMask greater_mask(Vec<std::int32_t> a, Vec<std::int32_t> b) {
  return _mm512_cmpgt_epi32_mask(raw(a), raw(b));
}
MANTISSA_KERNEL LaneMask greater_mask(Vec<std::int64_t> a, Vec<std::int64_t> b) {
  return _mm512_cmpgt_epi64_mask(raw(a), raw(b));
}

MANTISSA_KERNEL LaneMask less_mask(Floats a, Floats b) { return _mm512_cmp_ps_mask(a, b, _CMP_LT_OQ); }

MANTISSA_KERNEL Vec<std::int32_t> compress(Vec<std::int32_t> values, LaneMask chosen) {
  return bits_as<Vec<std::int32_t>>(
      _mm512_mask_compress_epi32(raw(values), static_cast<__mmask16>(chosen), raw(values)));
}
MANTISSA_KERNEL Vec<std::int64_t> compress(Vec<std::int64_t> values, LaneMask chosen) {
  return bits_as<Vec<std::int64_t>>(
      _mm512_mask_compress_epi64(raw(values), static_cast<__mmask8>(chosen), raw(values)));
}

}  // namespace mantissa::kernels::inline MANTISSA_ISA::native
