// Errors and warnings. A call that throws has changed nothing. Only `assign` and `matmul_into` may have written a part
// of their destination, if memory ran out or a GPU failed.
#pragma once

#include <functional>
#include <stdexcept>
#include <string_view>

#include "mantissa/export.h"

namespace mantissa {

/// The base of all that the library throws, but for std::bad_alloc. The message names the op, the rule and the values.
struct MANTISSA_API Error : std::runtime_error {
  using runtime_error::runtime_error;
};

/// A shape, axis, dtype, index or k that the op does not accept.
struct MANTISSA_API ArgumentError : Error {
  using Error::Error;
};

/// A bad setting, in text or in a MANTISSA_* variable, or a result that the policy forbids.
struct MANTISSA_API PolicyError : Error {
  using Error::Error;
};

/// No such device, no memory left on it, or a failure of its driver.
struct MANTISSA_API DeviceError : Error {
  using Error::Error;
};

/// A file that cannot be read or written, or that is not what it should be.
struct MANTISSA_API FileError : Error {
  using Error::Error;
};

/// Sends the process's warnings to `handler`, on the thread that caused them. An empty function restores the default,
/// which writes to stderr.
MANTISSA_API void set_warning_handler(std::function<void(std::string_view)> handler);

/// A place in the caller's source, for messages. It stands in for std::source_location, which Clang 14 lacks.
struct CallSite {
  const char* file;  ///< As the compiler names it, or null if the place is unknown.
  int line;          ///< From 1.

  /// As a default argument, the place of the call.
  static constexpr CallSite current(const char* caller_file = __builtin_FILE(), int caller_line = __builtin_LINE()) {
    return {caller_file, caller_line};
  }
};

}  // namespace mantissa
