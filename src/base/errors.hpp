// Shorthands for making errors.
#pragma once

#include <pageio/result.hpp>

#include <exception>
#include <new>
#include <sstream>
#include <string>
#include <system_error>
#include <utility>

namespace pageio::detail {

template <class... Parts>
std::string text(const Parts&... parts) {
  std::ostringstream out;
  out.exceptions(std::ios::badbit);  // Else a failed allocation would cut the text short.
  out.imbue(std::locale::classic());
  (out << ... << parts);
  return std::move(out).str();
}

// What the code means. The text is static.
const char* describe(Errc code) noexcept;

inline std::error_code errno_code(int number) { return {number, std::generic_category()}; }

inline Error system_error(int number, const char* operation, std::string path = {}) {
  return {errno_code(number), {.operation = operation, .path = std::move(path)}};
}

// An error whose message is `parts`, joined.
template <class... Parts>
Error explained(std::error_code code, const char* operation, const Parts&... parts) {
  return {code, {.operation = operation, .detail = text(parts...)}};
}

// The result of `work()`, or out_of_memory if an allocation fails. That error needs no memory.
template <class Work>
auto or_out_of_memory(Work work) -> decltype(work()) try {
  return work();
} catch (const std::bad_alloc&) {
  if constexpr (std::convertible_to<Errc, decltype(work())>) {
    return Errc::out_of_memory;  // For an IoError.
  } else {
    return Error(Errc::out_of_memory);
  }
}

// The result of the caller's code, which may throw. `code` is for an exception that has no Error.
template <class Work>
auto or_what_it_threw(Errc code, const char* operation, const char* culprit, Work work)
    -> decltype(work()) try {
  return work();
} catch (const BadResultAccess& failure) {
  return failure.error();
} catch (const std::exception& failure) {
  return explained(code, operation, culprit, " threw: ", failure.what());
} catch (...) {
  if (!std::current_exception())
    throw;  // The thread is exiting, and glibc aborts unless that goes on.
  return explained(code, operation, culprit, " threw");
}

// For work that goes on after a failure.
inline void keep_first_failure(Result<void>& outcome, Result<void> next) {
  if (outcome) outcome = std::move(next);
}

}  // namespace pageio::detail
