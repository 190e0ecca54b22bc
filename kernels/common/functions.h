// The elementwise functions, each defined once. V is a vector on the CPU and one number on a GPU. Its lanes are int32,
// int64, fp32 or fp64; narrower dtypes are widened first.
#pragma once

#include <cfloat>

#include "common/division.h"
#include "common/function_traits.h"
#include "common/platform_math.h"
#include "common/power.h"
#include "common/trigonometry.h"

namespace mantissa::kernels::inline MANTISSA_ISA {

/// Integers as unsigned ones, whose arithmetic wraps.
template <class V>
MANTISSA_KERNEL auto wrapping(V value) {
  return bits_as<std::conditional_t<kHasFloats<V>, V, BitsOf<V>>>(value);
}

/// 1 where the condition holds, and else 0.
template <class V, class Condition>
MANTISSA_KERNEL V truth(Condition condition) {
  return condition ? splat<V>(1) : V{};
}

template <class V>
inline constexpr bool kIsFp64 = std::is_same_v<Lane<V>, double>;

// One line for each short function reads as a table.
// clang-format off

// ---- Arithmetic

struct Add : Function<2, Domain::arithmetic> {
  template <class V> MANTISSA_KERNEL static V apply(V a, V b) { return bits_as<V>(wrapping(a) + wrapping(b)); }
};
/// It completes a split product. Where the main term has overflowed, the others may have too, and with the other sign.
struct AddToFinite : Function<2, Domain::real> {
  template <class V> MANTISSA_KERNEL static V apply(V a, V b) { return magnitude_of(a) < INFINITY ? a + b : a; }
};
struct Subtract : Function<2, Domain::arithmetic> {
  template <class V> MANTISSA_KERNEL static V apply(V a, V b) { return bits_as<V>(wrapping(a) - wrapping(b)); }
};
struct Multiply : Function<2, Domain::arithmetic> {
  template <class V> MANTISSA_KERNEL static V apply(V a, V b) { return bits_as<V>(wrapping(a) * wrapping(b)); }
};
struct Square : Function<1, Domain::real> {
  template <class V> MANTISSA_KERNEL static V apply(V x) { return x * x; }
};
struct Divide : Function<2, Domain::real> {
  template <class V> MANTISSA_KERNEL static V apply(V a, V b) { return a / b; }
};
struct Negate : Function<1, Domain::arithmetic> {
  template <class V> MANTISSA_KERNEL static V apply(V x) { return bits_as<V>(-wrapping(x)); }
};
struct Abs : Function<1, Domain::arithmetic> {
  template <class V> MANTISSA_KERNEL static V apply(V x) {
    if constexpr (kHasFloats<V>) return magnitude_of(x); else return x < 0 ? Negate::apply(x) : x;
  }
};
struct Floor : Function<1, Domain::arithmetic> {
  template <class V> MANTISSA_KERNEL static V apply(V x) {
    if constexpr (kHasFloats<V>) return floor_of(x); else return x;
  }
};
struct Ceil : Function<1, Domain::arithmetic> {
  template <class V> MANTISSA_KERNEL static V apply(V x) { return Negate::apply(Floor::apply(Negate::apply(x))); }
};
struct Round : Function<1, Domain::arithmetic> {
  template <class V> MANTISSA_KERNEL static V apply(V x) {
    if constexpr (kHasFloats<V>) return nearest_whole(x); else return x;
  }
};
struct Sign : Function<1, Domain::arithmetic> {
  template <class V> MANTISSA_KERNEL static V apply(V x) { return is_nan(x) ? x : truth<V>(x > 0) - truth<V>(x < 0); }
};
struct FloorDivide : Function<2, Domain::picking> {
  template <class V> MANTISSA_KERNEL static V apply(V a, V b) {
    return divide_down(a, b).quotient;
  }
};
struct Remainder : Function<2, Domain::picking> {
  template <class V> MANTISSA_KERNEL static V apply(V a, V b) {
    return divide_down(a, b).remainder;
  }
};
/// These are long and rare, so more kernels for them would only take room.
template <class F>
inline constexpr bool kIsDivision = std::is_same_v<F, FloorDivide> || std::is_same_v<F, Remainder>;

// ---- Bits

struct BitAnd : Function<2, Domain::bits> {
  template <class V> MANTISSA_KERNEL static V apply(V a, V b) { return a & b; }
};
struct BitOr : Function<2, Domain::bits> {
  template <class V> MANTISSA_KERNEL static V apply(V a, V b) { return a | b; }
};
struct BitXor : Function<2, Domain::bits> {
  template <class V> MANTISSA_KERNEL static V apply(V a, V b) { return a ^ b; }
};
template <class V>
inline constexpr Lane<BitsOf<V>> kLastBit = 8 * sizeof(Lane<V>) - 1;
struct ShiftLeft : Function<2, Domain::bits> {
  template <class V> MANTISSA_KERNEL static V apply(V a, V count) {
    return bits_of(count) > kLastBit<V> ? V{} : bits_as<V>(bits_of(a) << (bits_of(count) & kLastBit<V>));
  }
};
struct ShiftRight : Function<2, Domain::bits> {
  template <class V> MANTISSA_KERNEL static V apply(V a, V count) {
    return a >> bits_as<V>(lesser_of(bits_of(count), splat<BitsOf<V>>(kLastBit<V>)));
  }
};

// ---- Picking

// Both ways round agree, except on the two zeros and on NaN. Joining their bits ranks -0 below +0.
struct Maximum : Function<2, Domain::picking> {
  template <class V> MANTISSA_KERNEL static V apply(V a, V b) {
    if constexpr (!kHasFloats<V>) return greater_of(a, b);
    else return is_nan(a) || is_nan(b) ? a + b : bits_as<V>(bits_of(greater_of(a, b)) & bits_of(greater_of(b, a)));
  }
};
struct Minimum : Function<2, Domain::picking> {
  template <class V> MANTISSA_KERNEL static V apply(V a, V b) {
    if constexpr (!kHasFloats<V>) return lesser_of(a, b);
    else return bits_as<V>(bits_of(lesser_of(a, b)) | bits_of(lesser_of(b, a)));  // More bits leave a NaN a NaN.
  }
};
struct Clip : Function<3, Domain::picking> {
  template <class V> MANTISSA_KERNEL static V apply(V x, V low, V high) { return Minimum::apply(Maximum::apply(x, low), high); }
};
struct Relu : Function<1, Domain::picking> {
  template <class V> MANTISSA_KERNEL static V apply(V x) { return x <= 0 ? V{} : x; }
};
struct Where : Function<3, Domain::picking> {
  template <class V> MANTISSA_KERNEL static V apply(V condition, V a, V b) { return condition != 0 ? a : b; }
};

// ---- Predicates

struct Less : Function<2, Domain::predicate> {
  template <class V> MANTISSA_KERNEL static V apply(V a, V b) { return truth<V>(a < b); }
};
struct LessEqual : Function<2, Domain::predicate> {
  template <class V> MANTISSA_KERNEL static V apply(V a, V b) { return truth<V>(a <= b); }
};
struct Greater : Function<2, Domain::predicate> {
  template <class V> MANTISSA_KERNEL static V apply(V a, V b) { return truth<V>(a > b); }
};
struct GreaterEqual : Function<2, Domain::predicate> {
  template <class V> MANTISSA_KERNEL static V apply(V a, V b) { return truth<V>(a >= b); }
};
struct Equal : Function<2, Domain::predicate> {
  template <class V> MANTISSA_KERNEL static V apply(V a, V b) { return truth<V>(a == b); }
};
struct NotEqual : Function<2, Domain::predicate> {
  template <class V> MANTISSA_KERNEL static V apply(V a, V b) { return truth<V>(a != b); }
};
struct LogicalAnd : Function<2, Domain::predicate> {
  template <class V> MANTISSA_KERNEL static V apply(V a, V b) { return truth<V>(a != 0 && b != 0); }
};
struct LogicalOr : Function<2, Domain::predicate> {
  template <class V> MANTISSA_KERNEL static V apply(V a, V b) { return truth<V>(bits_as<V>(bits_of(a) | bits_of(b)) != 0); }
};
struct LogicalNot : Function<1, Domain::predicate> {
  template <class V> MANTISSA_KERNEL static V apply(V x) { return truth<V>(x == 0); }
};
struct IsNan : Function<1, Domain::predicate> {
  template <class V> MANTISSA_KERNEL static V apply(V x) { return truth<V>(is_nan(x)); }
};
struct IsInf : Function<1, Domain::predicate> {
  template <class V> MANTISSA_KERNEL static V apply(V x) {
    if constexpr (kHasFloats<V>) return truth<V>(magnitude_of(x) == Lane<V>{INFINITY}); else return V{};
  }
};
struct IsFinite : Function<1, Domain::predicate> {
  template <class V> MANTISSA_KERNEL static V apply(V x) {
    if constexpr (kHasFloats<V>) return truth<V>(magnitude_of(x) < Lane<V>{INFINITY}); else return splat<V>(1);
  }
};

// ---- Math

struct Sqrt : Function<1, Domain::real> {
  template <class V> MANTISSA_KERNEL static V apply(V x) { return square_root(x); }
};
struct Rsqrt : Function<1, Domain::real> {
  template <class V> MANTISSA_KERNEL static V apply(V x) { return 1 / square_root(x); }
};
struct Exp : Function<1, Domain::real, Fp64::platform> {
  template <class V> MANTISSA_KERNEL static V apply(V x) {
    if constexpr (kIsFp64<V>) return platform_math<Math::exp>(x); else return exp_of(x);
  }
};
struct Log : Function<1, Domain::real, Fp64::platform> {
  template <class V> MANTISSA_KERNEL static V apply(V x) {
    if constexpr (kIsFp64<V>) return platform_math<Math::log>(x); else return log_of(x);
  }
};
struct Log1p : Function<1, Domain::real, Fp64::platform> {
  template <class V> MANTISSA_KERNEL static V apply(V x) {
    if constexpr (kIsFp64<V>) return platform_math<Math::log1p>(x); else return log1p_of(x);
  }
};
struct Expm1 : Function<1, Domain::real, Fp64::platform> {
  template <class V> MANTISSA_KERNEL static V apply(V x) {
    if constexpr (kIsFp64<V>) return platform_math<Math::expm1>(x); else return expm1_of(x);
  }
};
struct Sin : Function<1, Domain::real, Fp64::platform> {
  template <class V> MANTISSA_KERNEL static V apply(V x) {
    if constexpr (kIsFp64<V>) return platform_math<Math::sin>(x); else return sin_cos_of(x).sin;
  }
};
struct Cos : Function<1, Domain::real, Fp64::platform> {
  template <class V> MANTISSA_KERNEL static V apply(V x) {
    if constexpr (kIsFp64<V>) return platform_math<Math::cos>(x); else return sin_cos_of(x).cos;
  }
};
struct Tanh : Function<1, Domain::real, Fp64::platform> {
  template <class V> MANTISSA_KERNEL static V apply(V x) {
    if constexpr (kIsFp64<V>) return platform_math<Math::tanh>(x); else return tanh_of(x);
  }
};
struct Erf : Function<1, Domain::real, Fp64::platform> {
  template <class V> MANTISSA_KERNEL static V apply(V x) {
    if constexpr (kIsFp64<V>) return platform_math<Math::erf>(x); else return erf_of(x);
  }
};
struct Pow : Function<2, Domain::arithmetic, Fp64::platform> {
  template <class V> MANTISSA_KERNEL static V apply(V x, V y) {
    if constexpr (kIsFp64<V>) return each_lane([](double a, double b) { return ::pow(a, b); }, x, y);
    else if constexpr (kHasFloats<V>) return power_of(x, y);
    else return integer_power(x, y);
  }
};

// clang-format on

// ---- Activations

/// For x <= 0, or NaN.
template <class V>
MANTISSA_KERNEL V decay(V x) {
  if constexpr (kIsFp64<V>) {
    return Exp::apply(x);
  } else {
    return exp_of_bounded(x);
  }
}

/// x * gate, where the gate falls to 0 faster than x falls. So -inf gives -0, and not NaN.
template <class V>
MANTISSA_KERNEL V gated(V x, V gate) {
  return greater_of(splat<V>(-FLT_MAX), x) * gate;
}

struct Sigmoid : Function<1, Domain::real, Fp64::platform> {
  template <class V>
  MANTISSA_KERNEL static V apply(V x) {
    const V small = decay(-magnitude_of(x));
    return (x < 0 ? small : splat<V>(1)) / (1 + small);
  }
};

struct Silu : Function<1, Domain::real, Fp64::platform> {
  template <class V>
  MANTISSA_KERNEL static V apply(V x) {
    return gated(x, Sigmoid::apply(x));
  }
};

/// Through erfc, because 1 + erf(x) cancels for negative x.
struct Gelu : Function<1, Domain::real, Fp64::platform> {
  template <class V>
  MANTISSA_KERNEL static V apply(V x) {
    V tail = magnitude_of(x) * static_cast<Lane<V>>(0.70710678118654752);
    if constexpr (kIsFp64<V>) {
      tail = 0.5 * platform_math<Math::erfc>(tail);
    } else {
      tail = 0.5F * erfc_of_magnitude(tail);
    }
    return gated(x, x < 0 ? tail : 1 - tail);
  }
};

/// (1 + tanh(u)) / 2 is sigmoid(2u), which does not cancel.
struct GeluTanh : Function<1, Domain::real, Fp64::platform> {
  template <class V>
  MANTISSA_KERNEL static V apply(V x) {
    constexpr double kLinear = 1.5957691216057308;  // 2 sqrt(2 / pi)
    const V cubic = splat<V>(static_cast<Lane<V>>(kLinear * 0.044715));
    return gated(x, Sigmoid::apply(x * fused_multiply_add(x * x, cubic, splat<V>(static_cast<Lane<V>>(kLinear)))));
  }
};

/// For `sample`: a logit's probability over that of the best one. Infinities and NaN rank as in top_k.
struct Likelihood : Function<3, Domain::real, Fp64::platform> {
  template <class V>
  MANTISSA_KERNEL static V apply(V logit, V best, V temperature) {
    const V share = decay((logit - best) / temperature);
    return logit == best || is_nan(logit) ? splat<V>(1) : is_nan(share) ? V{} : share;
  }
};

/// Each gets a kernel in every kernel set and on CUDA.
using Functions = FunctionList<Add, Subtract, Multiply, Square, Divide, Negate, Abs, Floor, Maximum, Minimum, Relu,
                               Where, Less, LessEqual, Greater, GreaterEqual, Equal, NotEqual, LogicalAnd, LogicalOr,
                               LogicalNot, IsNan, Sqrt, Rsqrt, Exp, Log, Sin, Cos, Tanh, Erf, Pow, Sigmoid, Silu, Gelu,
                               GeluTanh, AddToFinite, Ceil, Round, Sign, FloorDivide, Remainder, BitAnd, BitOr, BitXor,
                               ShiftLeft, ShiftRight, Clip, IsInf, IsFinite, Log1p, Expm1, Likelihood>;

}  // namespace mantissa::kernels::inline MANTISSA_ISA
