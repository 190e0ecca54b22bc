// A loop for each elementwise function and type. The build compiles this file once for each kernel set.
#include "cpu/map_kernels.h"

#include "common/functions.h"
#include "cpu/powers.h"
#include "cpu/readers.h"

namespace mantissa::kernels::inline MANTISSA_ISA {
namespace {

constexpr int kMostAtOnce = 4;

/// Reads the vectors of one operand's row. A repeated element is first spread over `repeated`, and a mask of 0 then
/// sends every read there, so the loop needs no branch.
template <class Element>
class RowReader {
 public:
  MANTISSA_KERNEL RowReader(const MapOperand& operand, std::int64_t row, Vec<Element>* repeated)
      : elements_(static_cast<const Element*>(operand.data) + row * operand.row_stride),
        mask_(operand.is_repeated ? 0 : -1) {
    if (!operand.is_repeated) return;
    for (int i = 0; i < kMostAtOnce; ++i) repeated[i] = splat<Vec<Element>>(*elements_);
    elements_ = reinterpret_cast<const Element*>(repeated);
  }

  [[nodiscard]] MANTISSA_KERNEL Vec<Element> read(std::int64_t i, int vector) const {
    return load<Vec<Element>>(elements_ + (i & mask_) + vector * kLanes<Element>);
  }

 private:
  const Element* elements_;
  std::int64_t mask_;
};

/// The vectors in one round of the loop. A math function is one long chain of dependent steps, and a cheap function is
/// shorter than the loop around it, so both gain from several. That takes more code, which is spent only on fp32, and
/// there only on math functions of one operand and on cheap functions of one or two.
template <class F, class T>
consteval int vectors_at_once() {
  const int most_operands = F::kFp64 == Fp64::platform ? 1 : 2;
  return kTuning.unrolls_vector_loops && std::is_same_v<T, float> && F::kArity <= most_operands && !kIsDivision<F>
             ? kMostAtOnce
             : 1;
}

template <class F, class T, int... kOperand>
MANTISSA_KERNEL void map_rows(const MapBlock block, std::integer_sequence<int, kOperand...> /*operands*/) {
  constexpr std::int64_t kWidth = kLanes<T>, kBytes = sizeof(T);
  constexpr int kCount = vectors_at_once<F, T>();
  const bool streams =
      block.streams && fills_cache_lines(block.out, block.columns * kBytes, block.out_row_stride * kBytes);
  Vec<T> repeated[F::kArity][kMostAtOnce];
  for (std::int64_t row = 0; row < block.rows; ++row) {
    const RowReader<T> from[] = {{block.operands[kOperand], row, repeated[kOperand]}...};
    T* const to = static_cast<T*>(block.out) + row * block.out_row_stride;
    std::int64_t i = 0;
    for (; kCount > 1 && i + kCount * kWidth <= block.columns; i += kCount * kWidth) {
      Vec<T> results[kCount];
      unrolled<kCount>([&](int v) MANTISSA_LAMBDA { results[v] = F::apply(from[kOperand].read(i, v)...); });
      unrolled<kCount>([&](int v) MANTISSA_LAMBDA { store_or_stream(to + i + v * kWidth, results[v], streams); });
    }
    // The last vector overlaps the one before it, so that the function never sees a partial vector.
    for (; i < block.columns; i += kWidth) {
      const std::int64_t first = lesser_of(i, block.columns - kWidth);
      store_or_stream(to + first, F::apply(from[kOperand].read(first, 0)...), streams);
    }
  }
  if (streams) isa::finish_streaming();
}

struct EvenThenOdd {
  static constexpr int at(int lane, int lanes) { return 2 * lane % lanes + 2 * lane / lanes; }
};

/// Each step writes a boolean for each lane of Words, which takes two vectors of a 64-bit type.
template <class F, class T, int... kOperand>
MANTISSA_KERNEL void map_predicate_rows(const MapBlock block, std::integer_sequence<int, kOperand...> /*operands*/) {
  constexpr std::int64_t kWidth = kLanes<float>;
  // The bit that tells 1 from 0.
  constexpr int kBit = kHasFloats<T> ? 8 * sizeof(T) - 3 : 0;
  Vec<T> repeated[F::kArity][kMostAtOnce];
  for (std::int64_t row = 0; row < block.rows; ++row) {
    const RowReader<T> from[] = {{block.operands[kOperand], row, repeated[kOperand]}...};
    std::uint8_t* const to = static_cast<std::uint8_t*>(block.out) + row * block.out_row_stride;
    const auto step = [&](std::int64_t i) MANTISSA_LAMBDA {
      const auto truths = [&](int v)
                              MANTISSA_LAMBDA { return bits_of(F::apply(from[kOperand].read(i, v)...)) >> kBit; };
      if constexpr (sizeof(T) == 4) {
        store(to + i, isa::low_bytes(truths(0)));
      } else {  // Putting bytes in order is cheaper than putting words in order.
        const Bytes in_turns = isa::low_bytes(bits_as<Words>(truths(0) | truths(1) << 32));
        store(to + i, shuffle<EvenThenOdd>(in_turns, in_turns));
      }
    };
    for (std::int64_t i = 0; i < block.columns; i += kWidth) step(lesser_of(i, block.columns - kWidth));
  }
}

/// Widens the even and the odd bf16 elements into a vector each, and computes on those. That takes no shuffle.
template <class F, int... kOperand>
MANTISSA_KERNEL void map_bf16_rows(const MapBlock block, std::integer_sequence<int, kOperand...> /*operands*/) {
  constexpr std::int64_t kWidth = kLanes<std::uint16_t>;
  const bool streams = block.streams && fills_cache_lines(block.out, block.columns * 2, block.out_row_stride * 2);
  for (std::int64_t row = 0; row < block.rows; ++row) {
    auto* const to = static_cast<std::uint16_t*>(block.out) + row * block.out_row_stride;
    const auto read = [&](const MapOperand& operand, std::int64_t i, Floats& even, Floats& odd) MANTISSA_LAMBDA {
      const std::int64_t start = row * operand.row_stride;
      if (operand.is_repeated) {
        even = odd = splat<Floats>(static_cast<const float*>(operand.data)[start]);
      } else {
        read_pair<WideningReader<Source::bf16>>(static_cast<const std::uint16_t*>(operand.data) + start + i, even, odd);
      }
    };
    for (std::int64_t i = 0; i < block.columns; i += kWidth) {
      const std::int64_t first = lesser_of(i, block.columns - kWidth);
      Floats evens[F::kArity], odds[F::kArity];
      (read(block.operands[kOperand], first, evens[kOperand], odds[kOperand]), ...);
      const Floats even = F::apply(evens[kOperand]...), odd = F::apply(odds[kOperand]...);
      const LaneMask nans =
          isa::greater_mask(Vec<std::int32_t>{}, bits_as<Vec<std::int32_t>>(isa::either_is_nan(even, odd)));
      Words low = bits_of(even), high = bits_of(odd);
      round_pair_to_bf16(low, high, nans != 0);
      store_or_stream(to + first, low >> 16 | (high & 0xFFFF0000), streams);
    }
  }
  if (streams) isa::finish_streaming();
}

template <class F, int... kOperand>
MANTISSA_KERNEL void map_fp16_rows(const MapBlock block, std::integer_sequence<int, kOperand...> /*operands*/) {
  constexpr std::int64_t kWidth = kLanes<std::uint16_t>;
  for (std::int64_t row = 0; row < block.rows; ++row) {
    auto* const to = static_cast<std::uint16_t*>(block.out) + row * block.out_row_stride;
    const auto read = [&](const MapOperand& operand, std::int64_t i) MANTISSA_LAMBDA {
      const std::int64_t start = row * operand.row_stride;
      return operand.is_repeated
                 ? splat<Floats>(static_cast<const float*>(operand.data)[start])
                 : isa::from_fp16(load<Halves>(static_cast<const std::uint16_t*>(operand.data) + start + i));
    };
    for (std::int64_t i = 0; i < block.columns; i += kWidth) {
      unrolled<2>([&](int half) MANTISSA_LAMBDA {
        const std::int64_t first = lesser_of(i, block.columns - kWidth) + half * kLanes<float>;
        store(to + first, isa::to_fp16(F::apply(read(block.operands[kOperand], first)...)));
      });
    }
  }
}

/// Negate and Abs change only the sign bit, in either format.
template <class F>
void map_signs(const MapBlock& block) {
  using Elements = Vec<std::uint16_t>;
  const MapOperand from = block.operands[0];
  for (std::int64_t row = 0; row < block.rows; ++row) {
    const auto* elements = static_cast<const std::uint16_t*>(from.data) + row * from.row_stride;
    auto* const to = static_cast<std::uint16_t*>(block.out) + row * block.out_row_stride;
    for (std::int64_t i = 0, columns = block.columns; i < columns; i += kLanes<std::uint16_t>) {
      const std::int64_t first = lesser_of(i, columns - kLanes<std::uint16_t>);
      const auto bits = load<Elements>(elements + first);
      store(to + first, std::is_same_v<F, Abs> ? bits & 0x7FFF : bits ^ 0x8000);
    }
  }
}

template <class F, class T>
void map_block(const MapBlock& block) {
  if constexpr (F::kDomain == Domain::predicate) {
    map_predicate_rows<F, T>(block, std::make_integer_sequence<int, F::kArity>{});
  } else {
    map_rows<F, T>(block, std::make_integer_sequence<int, F::kArity>{});
  }
}

template <class F, Source kFormat>
void map_narrow_block(const MapBlock& block) {
  if constexpr (std::is_same_v<F, Negate> || std::is_same_v<F, Abs>) {
    if (!block.operands[0].is_repeated) return map_signs<F>(block);
  }
  if constexpr (kFormat == Source::bf16) {
    map_bf16_rows<F>(block, std::make_integer_sequence<int, F::kArity>{});
  } else {
    map_fp16_rows<F>(block, std::make_integer_sequence<int, F::kArity>{});
  }
}

template <class F, class T>
consteval MapFn* kernel_for() {
  if constexpr (F::template kTakes<T>) return map_block<F, T>;
  return nullptr;
}

template <class F, Source kFormat>
consteval MapFn* narrow_kernel_for() {
  if constexpr (F::kFp64 == Fp64::exact && F::kDomain != Domain::predicate && F::kArity < 3 &&
                F::template kTakes<float> && !kIsDivision<F>)
    return map_narrow_block<F, kFormat>;
  return nullptr;
}

template <class List>
struct Table;

template <class... F>
struct Table<FunctionList<F...>> {
  static constexpr MapKernels kRows[] = {
      {kernel_for<F, std::int32_t>(), kernel_for<F, std::int64_t>(), kernel_for<F, float>(), kernel_for<F, double>(),
       narrow_kernel_for<F, Source::bf16>(), narrow_kernel_for<F, Source::fp16>(), F::kDomain == Domain::predicate}...};
};

}  // namespace

extern constinit const MapKernelTable kMapKernels = {Table<Functions>::kRows, Table<QuickPowers>::kRows};

}  // namespace mantissa::kernels::inline MANTISSA_ISA
