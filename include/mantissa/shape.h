// Sizes and axes.
#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <string>
#include <vector>

#include "mantissa/export.h"

namespace mantissa {

/// The most axes that a tensor has.
inline constexpr int kMaxRank = 8;

/// Up to 8 sizes or strides, held inline. More is an ArgumentError; the op that takes a shape checks its sizes.
class MANTISSA_API Shape {
 public:
  using value_type = std::int64_t;
  using const_iterator = const std::int64_t*;

  /// No axes: the shape of a scalar.
  Shape() = default;
  /// These sizes, the first axis first.
  Shape(std::initializer_list<std::int64_t> sizes) {
    for (const std::int64_t size : sizes) push_back(size);
  }
  Shape(const std::vector<std::int64_t>& sizes) {
    for (const std::int64_t size : sizes) push_back(size);
  }

  /// The number of axes.
  [[nodiscard]] std::size_t size() const { return rank_; }
  [[nodiscard]] bool empty() const { return rank_ == 0; }

  /// Throws ArgumentError unless axis < size().
  [[nodiscard]] std::int64_t operator[](std::size_t axis) const& { return sizes_[checked(axis)]; }
  [[nodiscard]] std::int64_t& operator[](std::size_t axis) & { return sizes_[checked(axis)]; }

  /// The sizes, as a contiguous range.
  [[nodiscard]] const std::int64_t* begin() const { return sizes_.data(); }
  [[nodiscard]] const std::int64_t* end() const { return sizes_.data() + rank_; }

  /// Adds an axis at the end.
  void push_back(std::int64_t size) {
    if (rank_ == sizes_.size()) throw_too_many_axes();
    sizes_[rank_++] = size;
  }

  /// The same rank, and the same sizes.
  bool operator==(const Shape&) const = default;

 private:
  [[nodiscard]] std::size_t checked(std::size_t axis) const {
    if (axis >= rank_) throw_no_such_axis(axis);
    return axis;
  }
  [[noreturn]] void throw_too_many_axes() const;
  [[noreturn]] void throw_no_such_axis(std::size_t axis) const;

  std::size_t rank_ = 0;
  std::array<std::int64_t, kMaxRank> sizes_ = {};  // Zero beyond the rank.
};

/// "[2, 3]", and "[]" for a scalar.
[[nodiscard]] MANTISSA_API std::string to_string(const Shape& shape);
MANTISSA_API std::ostream& operator<<(std::ostream& stream, const Shape& shape);

/// The axes of a reduction: `sum(x)`, `sum(x, 1)` or `sum(x, {0, 2})`. Negative ones count from the end.
class Axes {
 public:
  /// All of them, as is `{}`. An empty vector is none.
  Axes() = default;
  /// One axis, or up to 8 in any order. More is an ArgumentError; the op checks that they exist.
  Axes(int axis) : named_{axis}, is_all_(false) {}
  Axes(std::initializer_list<int> axes) : is_all_(false) {
    for (const int axis : axes) named_.push_back(axis);
  }
  Axes(const std::vector<int>& axes) : is_all_(false) {
    for (const int axis : axes) named_.push_back(axis);
  }

  /// Without this, g++ 12 reads `sum(x, {.keep_dims = true})` as axis 1, and `max(x, 0.5)` as axis 0.
  template <class T>
  requires std::same_as<T, bool> || std::floating_point<T> Axes(T)
  = delete;

  /// And `sum(x, {true})` as axis 1.
  template <std::same_as<bool> T>
  Axes(std::initializer_list<T>) = delete;

  /// Whether it stands for all axes.
  [[nodiscard]] bool is_all() const { return is_all_; }
  /// As they were given. Empty if is_all().
  [[nodiscard]] const Shape& named() const { return named_; }

 private:
  Shape named_;
  bool is_all_ = true;
};

}  // namespace mantissa
