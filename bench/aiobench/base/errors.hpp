// The tool reports trouble with exceptions, which main() turns into an exit status.
#pragma once

#include <fmt/format.h>

#include <cerrno>
#include <cstdint>
#include <filesystem>
#include <stdexcept>
#include <string_view>
#include <system_error>
#include <utility>

namespace aiobench {

enum ExitStatus : std::uint8_t { success = 0, failure = 1, bad_usage = 2, not_all_checked = 3 };

// Exit status 2. Any other exception gives 1.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

template <class Exception = std::runtime_error, class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw Exception(fmt::format(format, std::forward<Args>(args)...));
}

[[noreturn]] inline void fail_with_errno(const std::filesystem::path& path, std::string_view verb) {
  const std::string cause = std::generic_category().message(errno);
  fail("{}: cannot {}: {}", path.string(), verb, cause);
}

}  // namespace aiobench
