// Holds each intrinsic against its portable twin. Like a kernel, this file is compiled once for each instruction set,
// and so uses nothing from GoogleTest; kernel_sets_test.cpp calls it.
#include "common/convert.h"
#include "cpu/vec.h"

// Its header would bring in inline functions, which must not be compiled with this set's flags.
namespace mantissa::cpu {
bool has_extension(kernels::Extension extension);
}

namespace mantissa::kernels::inline MANTISSA_ISA {
namespace {

class RandomBits {
 public:
  std::uint32_t next() {
    state_ = state_ * 6364136223846793005ULL + 1442695040888963407ULL;
    return static_cast<std::uint32_t>(state_ >> 32);
  }

  /// Any bits, or floats of similar size, or tiny ones, whose sums and products cancel and become subnormal.
  template <class V>
  V vector(int round) {
    const std::uint32_t kept[4] = {0xFFFFFFFF, 0x81FF81FF, 0x83FF83FF, 0x80FF80FF};
    const std::uint32_t set[4] = {0, 0x3E003E00, 0x20002000, 0};
    Words words = {};
    for (int i = 0; i < kLanes<float>; ++i) words[i] = (next() & kept[round % 4]) | set[round % 4];
    return load<V>(&words);
  }

 private:
  std::uint64_t state_ = 1;
};

template <class V>
bool is_same(V a, V b, int lanes = Lanes<V>::kCount) {
  for (int i = 0; i < lanes; ++i) {
    const Lane<V> x = a[i], y = b[i];
    const bool both_nan = __builtin_isnan(static_cast<double>(x)) && __builtin_isnan(static_cast<double>(y));
    if (!both_nan && bits_as<UnsignedOfSize<sizeof x>>(x) != bits_as<UnsignedOfSize<sizeof y>>(y)) return false;
  }
  return true;
}

template <class V>
bool rounds_alike(V values) {
  return is_same(native::whole<Whole::below>(values), portable::whole<Whole::below>(values)) &&
         is_same(native::whole<Whole::nearest>(values), portable::whole<Whole::nearest>(values));
}

const char* differing_arithmetic(RandomBits& random, int round) {
  const auto a = random.vector<Floats>(round), b = random.vector<Floats>(round), c = random.vector<Floats>(round / 4);
  using Doubles = Vec<double>;
  const auto x = bits_as<Doubles>(a), y = bits_as<Doubles>(b), z = bits_as<Doubles>(c);
  if (!is_same(native::fma(a, b, c), portable::fma(a, b, c))) return "fma of floats";
  if (!is_same(native::fma(x, y, z), portable::fma(x, y, z))) return "fma of doubles";
  if (!is_same(native::sqrt(a), portable::sqrt(a))) return "sqrt";
  if (!rounds_alike(a) || !rounds_alike(a * 99)) return "whole of floats";
  if (!rounds_alike(x) || !rounds_alike(x * 1e9)) return "whole of doubles";
  if (!is_same(native::truncate(a), portable::truncate(a))) return "truncate";
  if (!is_same(native::greater(a, c), portable::greater(a, c))) return "greater";
  if (!is_same(native::lesser(a, c), portable::lesser(a, c))) return "lesser";
  if (!is_same(native::either_is_nan(a, c), portable::either_is_nan(a, c))) return "either_is_nan of floats";
  if (!is_same(native::either_is_nan(x, z), portable::either_is_nan(x, z))) return "either_is_nan of doubles";
#if MANTISSA_HAS_BF16_DOT
  const auto p = bits_as<Words>(a), q = bits_as<Words>(b);
  if (!is_same(native::dot_bf16_pairs(p, q, c), portable::dot_bf16_pairs(p, q, c))) return "dot_bf16_pairs";
#endif
  return nullptr;
}

const char* differing_code_arithmetic(RandomBits& random, int round) {
  const auto a = random.vector<Words>(0), b = random.vector<Words>(0), sums = random.vector<Words>(0);
  auto bytes = bits_as<Vec<std::int8_t>>(b) >> 1;
  if (round % 2 == 0) bytes = -bytes;  // So they reach from -64 to 64.
  const auto small = bits_as<Words>(bytes);
  if (!is_same(native::dot_small_bytes(sums, a, small), portable::dot_small_bytes(sums, a, small)) ||
      !is_same(native::dot_small_bytes(sums, a, small), portable::dot_bytes(sums, a, small))) {
    return "dot_small_bytes";
  }
  if (cpu::has_extension(native::kDotBytesNeeds) &&
      !is_same(native::dot_bytes(sums, a, b), portable::dot_bytes(sums, a, b))) {
    return "dot_bytes";
  }
  if (!is_same(native::low_bytes(a), portable::low_bytes(a))) return "low_bytes";
  if (!is_same(native::byte_at_top(a, round % 4), portable::byte_at_top(a, round % 4))) return "byte_at_top";
  if (!is_same(native::nibble_at_top(a, round % 8), portable::nibble_at_top(a, round % 8))) return "nibble_at_top";
  const auto x = random.vector<Floats>(round), y = round % 5 == 0 ? x : random.vector<Floats>(round);
  return native::less_mask(x, y) == portable::less_mask(x, y) ? nullptr : "less_mask";
}

const char* differing_conversion(RandomBits& random, int round) {
  const auto a = random.vector<Floats>(round), b = random.vector<Floats>(round / 4);
  const auto halves = random.vector<Halves>(round);
  if (!is_same(native::zero_extend(halves), portable::zero_extend(halves))) return "zero_extend";
  if (!is_same(bits_of(native::from_bf16(halves)), bits_of(portable::from_bf16(halves)))) return "from_bf16";
  if (!is_same(native::low_halves(bits_as<Words>(a)), portable::low_halves(bits_as<Words>(a)))) return "low_halves";
  if (!is_same(native::to_bf16(a, b), portable::to_bf16(a, b))) return "to_bf16";
  if (!is_same(native::to_fp16(a), portable::to_fp16(a))) return "to_fp16";
  if (!is_same(bits_as<Words>(native::from_fp16(halves)), bits_as<Words>(portable::from_fp16(halves))))
    return "from_fp16";
  return nullptr;
}

const char* differing_memory_access(RandomBits& random, int round) {
  const Words memory[2] = {random.vector<Words>(0), random.vector<Words>(0)};
  const std::int64_t count = round % kVectorBytes;
  if (!is_same(native::load_bytes(memory, count), portable::load_bytes(memory, count))) return "load_bytes";
  Words ours = memory[1], theirs = memory[1];
  native::store_bytes(&ours, memory[0], count);
  portable::store_bytes(&theirs, memory[0], count);
  if (!is_same(ours, theirs)) return "store_bytes";
  native::store_streaming(&ours, memory[0]);
  native::finish_streaming();
  if (!is_same(ours, memory[0])) return "store_streaming";
  const char* rows[8] = {};
  for (const char*& row : rows) row = reinterpret_cast<const char*>(memory) + random.next() % kVectorBytes;
  return is_same(native::load_quads(rows, 2, round % 16), portable::load_quads(rows, 2, round % 16)) ? nullptr
                                                                                                     : "load_quads";
}

template <class Key>
const char* differing_selection(RandomBits& random, int round) {
  const auto a = random.vector<Vec<Key>>(round), b = round % 5 == 0 ? a : random.vector<Vec<Key>>(round);
  if (native::greater_mask(a, b) != portable::greater_mask(a, b)) return "greater_mask";
  const LaneMask chosen = random.next() % (1U << kLanes<Key>);
  return is_same(native::compress(a, chosen), portable::compress(a, chosen), __builtin_popcount(chosen)) ? nullptr
                                                                                                         : "compress";
}

}  // namespace

/// The name of an operation whose two forms differ, or null.
const char* differing_twin() {  // NOLINT(misc-use-internal-linkage): kernel_sets_test.cpp declares it.
  using Check = const char*(RandomBits&, int);
  Check* const checks[] = {
      differing_arithmetic,    differing_code_arithmetic,         differing_conversion,
      differing_memory_access, differing_selection<std::int32_t>, differing_selection<std::int64_t>};
  RandomBits random;
  for (int round = 0; round < 100'000; ++round) {
    for (Check* check : checks) {
      if (const char* name = check(random, round)) return name;
    }
  }
  return nullptr;
}

}  // namespace mantissa::kernels::inline MANTISSA_ISA
