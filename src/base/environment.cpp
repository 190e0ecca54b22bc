#include "base/environment.h"

#include <charconv>
#include <cstdlib>

namespace mantissa {

std::string normalized(std::string_view setting) {
  std::string result;
  for (const char character : setting) {
    // Not <cctype>, whose answers depend on the user's locale.
    if (character == ' ' || (character >= '\t' && character <= '\r')) continue;
    result += character >= 'A' && character <= 'Z' ? static_cast<char>(character - 'A' + 'a') : character;
  }
  return result;
}

std::optional<std::string> environment_setting(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr || normalized(value).empty()) return std::nullopt;
  return value;
}

std::optional<bool> parse_switch(std::string_view setting) {
  const std::string word = normalized(setting);
  if (word == "1" || word == "true" || word == "on") return true;
  if (word == "0" || word == "false" || word == "off") return false;
  return std::nullopt;
}

std::optional<std::int64_t> parse_integer(std::string_view digits) {
  std::int64_t value = 0;
  const char* end = digits.data() + digits.size();
  const auto [stop, error] = std::from_chars(digits.data(), end, value);
  if (error != std::errc() || stop != end) return std::nullopt;
  return value;
}

}  // namespace mantissa
