#pragma once

#include <atomic>
#include <cstdint>

namespace pageio::detail {

// A small number, from 1, that tells the calling thread from the others.
inline std::uint32_t thread_number() noexcept {
  static std::atomic<std::uint32_t> threads{0};
  thread_local std::uint32_t number =
      0;  // Not initialised by a call, which every use would pay for.
  if (number == 0) [[unlikely]]
    number = threads.fetch_add(1, std::memory_order_relaxed) + 1;
  return number;
}

}  // namespace pageio::detail
