// Sleeping on a word. std::atomic::wait does not serve: it is private to a process, and has no
// time-out.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>

#include "os/primitives.hpp"

namespace pageio::os {

enum class Scope : std::uint8_t { process, shared_memory };

// Sleeps while `word` is `expected`, and may return for no reason.
void futex_wait(const Atomic<std::uint32_t>& word, std::uint32_t expected, Scope scope,
                std::optional<std::chrono::nanoseconds> timeout = std::nullopt) noexcept;
void futex_wake_all(const Atomic<std::uint32_t>& word, Scope scope) noexcept;

// The same, within a process, on the low 32 bits of a longer word.
void futex_wait_low(const Atomic<std::uint64_t>& word, std::uint64_t expected,
                    std::optional<std::chrono::nanoseconds> timeout) noexcept;
void futex_wake_all_low(const Atomic<std::uint64_t>& word) noexcept;

}  // namespace pageio::os
