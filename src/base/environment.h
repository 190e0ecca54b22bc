// Settings given as text, in environment variables and elsewhere.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace mantissa {

/// In lower case and without white space, as settings are compared.
std::string normalized(std::string_view setting);

/// The variable's value as it was typed, unless it is unset or blank.
std::optional<std::string> environment_setting(const char* name);

/// True for 1, true or on, and false for 0, false or off.
std::optional<bool> parse_switch(std::string_view setting);

/// The value of text that is a decimal integer and nothing else.
std::optional<std::int64_t> parse_integer(std::string_view digits);

}  // namespace mantissa
