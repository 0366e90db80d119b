// Keeps a forked child away from its parent's pool.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "os/cancellation.hpp"

namespace pageio::os {

// Has `descriptor` closed in forked children, where it would hold up locks and workers. Close-on-
// exec does not cover a child that never calls exec. False if there is no memory.
[[nodiscard]] bool close_in_children(int descriptor) noexcept;
// Closes such a descriptor here.
void close_owned(int descriptor) noexcept;

// Remembers which process made it. Asking costs one load, so that a hit can afford it. It works
// from the first call of `close_in_children` on.
class ProcessMark {
 public:
  [[nodiscard]] bool in_forked_child() const noexcept {
    return depth_ != fork_depth.load(std::memory_order_relaxed);
  }

  // It is never 0, and differs from that of each of the process's ancestors.
  [[nodiscard]] std::uint32_t number() const noexcept { return depth_ + 1; }

  static void note_fork() noexcept { fork_depth.fetch_add(1, std::memory_order_relaxed); }

 private:
  static inline std::atomic<std::uint32_t> fork_depth{0};

  std::uint32_t depth_ = fork_depth.load(std::memory_order_relaxed);
};

// Owns `object`, which only the process that made it may destroy.
template <class T>
std::shared_ptr<T> share_in_this_process(T* object) {
  return {object, [mark = ProcessMark()](const T* ended) {
            const NoCancellation no_cancellation;
            if (!mark.in_forked_child()) delete ended;
          }};
}

}  // namespace pageio::os
