// Shorthands for making errors.
#pragma once

#include <pageio/result.hpp>

#include <sstream>
#include <string>
#include <system_error>
#include <utility>

namespace pageio::detail {

template <class... Parts>
std::string text(const Parts&... parts) {
  std::ostringstream out;
  out.imbue(std::locale::classic());
  (out << ... << parts);
  return std::move(out).str();
}

inline std::error_code errno_code(int number) { return {number, std::generic_category()}; }

inline Error system_error(int number, const char* operation, std::string path = {}) {
  return {errno_code(number), {.operation = operation, .path = std::move(path)}};
}

// An error whose message is `parts`, joined.
template <class... Parts>
Error explained(std::error_code code, const char* operation, const Parts&... parts) {
  return {code, {.operation = operation, .detail = text(parts...)}};
}

// For work that goes on after a failure.
inline void keep_first_failure(Result<void>& outcome, Result<void> next) {
  if (outcome) outcome = std::move(next);
}

}  // namespace pageio::detail
