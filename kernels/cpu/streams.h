// Kernels that only produce or move elements: conversions, splits, transposition and normal draws.
#pragma once

#include "common/normal.h"
#include "common/split.h"
#include "cpu/readers.h"

namespace mantissa::kernels::inline MANTISSA_ISA {

template <Source kFormat>
void widen(const void* from, void* to, std::int64_t count) {
  for_each_vector<float, 4>(count, [&](std::int64_t i, std::int64_t lanes) MANTISSA_LAMBDA {
    const Floats values = WideningReader<kFormat>::along(static_cast<const std::uint16_t*>(from) + i, lanes);
    store_first(static_cast<float*>(to) + i, values, lanes);
  });
}

inline void narrow_to_bf16(const void* from, void* to, std::int64_t count) {
  for_each_vector<std::uint16_t, 2>(count, [&](std::int64_t i, std::int64_t lanes) MANTISSA_LAMBDA {
    store_first(static_cast<std::uint16_t*>(to) + i, load_as_bf16(static_cast<const float*>(from) + i, lanes), lanes);
  });
}

inline void narrow_to_fp16(const void* from, void* to, std::int64_t count) {
  for_each_vector<float>(count, [&](std::int64_t i, std::int64_t lanes) MANTISSA_LAMBDA {
    const Halves halves = isa::to_fp16(load_first<Floats>(static_cast<const float*>(from) + i, lanes));
    store_first(static_cast<std::uint16_t*>(to) + i, halves, lanes);
  });
}

/// A SplitFn. A Part is the bits of a bf16, or a float for tf32.
template <class Part>
void split_elements(const float* from, std::int64_t count, void* to, std::int64_t stride, std::int64_t parts) {
  for_each_vector<float>(count, [&](std::int64_t i, std::int64_t lanes) MANTISSA_LAMBDA {
    const auto all = split_into_parts < sizeof(Part) == 2 ? StepFormat::bf16
                                                          : StepFormat::tf32 > (load_first<Floats>(from + i, lanes));
    unrolled<kMostParts>([&](int part) MANTISSA_LAMBDA {
      if (part >= parts) return;
      Part* place = static_cast<Part*>(to) + part * stride + i;
      if constexpr (sizeof(Part) == 2) {
        store_first(place, isa::low_halves(bits_of(all.of[part]) >> 16), lanes);
      } else {
        store_first(place, all.of[part], lanes);
      }
    });
  });
}

/// For rows that are too few to fill a vector, or too short to fill a Quad.
template <class T>
void transpose_narrow(const T* from, std::int64_t from_stride, T* to, std::int64_t to_stride, std::int64_t rows,
                      std::int64_t columns) {
  constexpr std::int64_t kParts = Quad<T>::kParts, kSize = sizeof(T);
  for (std::int64_t row = 0; row < rows; row += kLanes<T>) {
    const QuadRows<T> source(from + row * from_stride, kSize * from_stride, rows - row);
    for (std::int64_t column = 0; column < columns; column += kParts) {
      const std::int64_t parts = lesser_of(kParts, columns - column);
      const Quad<T> quad =
          parts < kParts ? source.read_end(column * kSize, parts * kSize) : source.read(column * kSize);
      for (std::int64_t i = 0; i < parts; ++i)
        store_first(to + (column + i) * to_stride + row, quad.part[i], rows - row);
    }
  }
}

/// A TransposeFn. It finishes a few rows of `to` before it begins the next, so that their cache lines are written whole
/// even if the stride puts them all on one cache set. The last rows and columns overlap those before them.
template <class T>
void transpose(const void* from, std::int64_t from_stride, void* to, std::int64_t to_stride, std::int64_t rows,
               std::int64_t columns) {
  constexpr std::int64_t kParts = Quad<T>::kParts, kSize = sizeof(T);
  constexpr int kGroups = kVectorBytes / 16;
  if (rows < kLanes<T> || columns < kParts)
    return transpose_narrow(static_cast<const T*>(from), from_stride, static_cast<T*>(to), to_stride, rows, columns);
  for (std::int64_t next_column = 0; next_column < columns; next_column += kParts) {
    const std::int64_t column = lesser_of(next_column, columns - kParts);
    for (std::int64_t next_row = 0; next_row < rows; next_row += kLanes<T>) {
      const std::int64_t row = lesser_of(next_row, rows - kLanes<T>);
      const char* groups[kGroups];
      unrolled<kGroups>([&](int group) MANTISSA_LAMBDA {
        groups[group] = static_cast<const char*>(from) + ((row + group * kParts) * from_stride + column) * kSize;
      });
      std::int64_t offset = 0;
      const auto quad = Quad<T>::from([&](int i) MANTISSA_LAMBDA {
        if (i > 0) offset = hidden(offset + from_stride * kSize);
        return isa::load_quads(groups, 1, offset);
      });
      T* place = static_cast<T*>(to) + column * to_stride + row;
      unrolled<kParts>([&](int i) MANTISSA_LAMBDA {
        if (i > 0) place = hidden(place + to_stride);
        store(place, quad.part[i]);
      });
    }
  }
}

inline void make_normals(const std::uint32_t* words, float* out, std::int64_t count) {
  constexpr int kWidth = kLanes<float>;
  for (std::int64_t i = 0; i < count; i += 2 * kWidth) {
    const auto low = load<Words>(words + i), high = load<Words>(words + i + kWidth);
    const auto [sin, cos] =
        normals_from<Floats>(shuffle<EverySecond<0>>(low, high), shuffle<EverySecond<1>>(low, high));
    store(out + i, shuffle<Interleave<kWidth, 0>>(cos, sin));
    store(out + i + kWidth, shuffle<Interleave<kWidth, 1>>(cos, sin));
  }
}

}  // namespace mantissa::kernels::inline MANTISSA_ISA
