#include "os/futex.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <bit>
#include <climits>
#include <ctime>

namespace pageio::os {
namespace {

void futex(const void* word, int operation, Scope scope, std::uint32_t value,
           std::optional<std::chrono::nanoseconds> timeout = {}) {
  if (scope == Scope::process) operation |= FUTEX_PRIVATE_FLAG;
  const std::int64_t nanoseconds = timeout ? timeout->count() : 0;
  const timespec limit{.tv_sec = nanoseconds / std::nano::den,
                       .tv_nsec = nanoseconds % std::nano::den};
  ::syscall(SYS_futex, word, operation, value, timeout ? &limit : nullptr, nullptr, 0);
}

const void* low_half(const Atomic<std::uint64_t>& word) {
  return reinterpret_cast<const char*>(&word) + (std::endian::native == std::endian::big ? 4 : 0);
}

}  // namespace

void futex_wait(const Atomic<std::uint32_t>& word, std::uint32_t expected, Scope scope,
                std::optional<std::chrono::nanoseconds> timeout) noexcept {
  futex(&word, FUTEX_WAIT, scope, expected, timeout);
}

void futex_wake_all(const Atomic<std::uint32_t>& word, Scope scope) noexcept {
  futex(&word, FUTEX_WAKE, scope, INT_MAX);
}

void futex_wait_low(const Atomic<std::uint64_t>& word, std::uint64_t expected,
                    std::optional<std::chrono::nanoseconds> timeout) noexcept {
  futex(low_half(word), FUTEX_WAIT, Scope::process, static_cast<std::uint32_t>(expected), timeout);
}

void futex_wake_all_low(const Atomic<std::uint64_t>& word) noexcept {
  futex(low_half(word), FUTEX_WAKE, Scope::process, INT_MAX);
}

}  // namespace pageio::os
