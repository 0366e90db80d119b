// All that the library's threads share or wait with. Here these are the standard library's own. The
// thread simulation (test/sim) compiles the same sources with versions that go through its
// scheduler, and also replaces thread.cpp, futex.cpp, event.cpp and page_cache.cpp. So the library
// must use nothing else for these jobs, which `./run lint` checks.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <stop_token>
#include <thread>

#include "os/lock_order.hpp"

#ifdef PAGEIO_SIMULATION
#include "sim/primitives.hpp"
#else

namespace pageio::os {

template <class T>
using Atomic = std::atomic<T>;
using Clock = std::chrono::steady_clock;
using Thread = std::thread;
template <class Function>
using StopCallback = std::stop_callback<Function>;
using std::this_thread::sleep_for;    // NOLINT(misc-unused-using-decls)
using std::this_thread::sleep_until;  // NOLINT(misc-unused-using-decls)
using std::this_thread::yield;        // NOLINT(misc-unused-using-decls)

// A relaxed load that the simulation does not count as a step, for where the number of loads
// depends on what the process did before the run.
template <class T>
T peek(const Atomic<T>& atomic) {
  return atomic.load(std::memory_order_relaxed);
}

// The standard library's mutexes have no annotations, so these add them and nothing else.
class PAGEIO_THREAD_SAFETY(capability("mutex")) Mutex {
 public:
  explicit Mutex(LockRank /*rank*/) {}

  void lock() PAGEIO_THREAD_SAFETY(acquire_capability()) { mutex_.lock(); }
  bool try_lock() PAGEIO_THREAD_SAFETY(try_acquire_capability(true)) { return mutex_.try_lock(); }
  void unlock() PAGEIO_THREAD_SAFETY(release_capability()) { mutex_.unlock(); }

  // For code where the analysis cannot see the lock, such as a lambda. The simulation checks it.
  void assert_held() const PAGEIO_THREAD_SAFETY(assert_capability()) {}

 private:
  friend class CondVar;

  std::mutex mutex_;
};

// It takes 4 bytes where a Mutex takes 40, for objects of which there are very many.
class PAGEIO_THREAD_SAFETY(capability("mutex")) SmallMutex {
 public:
  explicit SmallMutex(LockRank /*rank*/) {}

  void lock() PAGEIO_THREAD_SAFETY(acquire_capability()) NO_THREAD_SAFETY_ANALYSIS {
    if (try_lock()) return;
    while (state_.exchange(awaited) != free) state_.wait(awaited);
  }
  bool try_lock() PAGEIO_THREAD_SAFETY(try_acquire_capability(true)) {
    State seen = free;
    return state_.compare_exchange_strong(seen, taken);
  }
  void unlock() PAGEIO_THREAD_SAFETY(release_capability()) {
    if (state_.exchange(free) == awaited) state_.notify_all();
  }

 private:
  using State = int;  // The one type that std::atomic gives straight to the futex.
  static constexpr State free = 0;
  static constexpr State taken = 1;
  static constexpr State awaited = 2;

  std::atomic<State> state_{free};
};

// A wait may end for no reason.
class CondVar {
 public:
  void wait(Mutex& mutex) REQUIRES(mutex) {
    std::unique_lock lock(mutex.mutex_, std::adopt_lock);
    condition_.wait(lock);
    lock.release();
  }
  // False if the time ran out.
  bool wait_until(Mutex& mutex, Clock::time_point deadline) REQUIRES(mutex) {
    std::unique_lock lock(mutex.mutex_, std::adopt_lock);
    const std::cv_status status = condition_.wait_until(lock, deadline);
    lock.release();
    return status == std::cv_status::no_timeout;
  }
  void notify_one() noexcept { condition_.notify_one(); }
  void notify_all() noexcept { condition_.notify_all(); }

 private:
  std::condition_variable condition_;
};

inline constexpr int spin_turns = 100;

// For the body of a spin loop.
inline void cpu_relax() noexcept {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

// A small number, from 1, that tells the calling thread from the others.
[[gnu::always_inline]] inline std::uint32_t thread_number() noexcept {
  static std::atomic<std::uint32_t> threads{0};
  // It is not initialised by a call, which every use would pay for.
  thread_local std::uint32_t number = 0;
  if (number == 0) [[unlikely]] {
    number = threads.fetch_add(1, std::memory_order_relaxed) + 1;
  }
  return number;
}

}  // namespace pageio::os

#endif

namespace pageio::os {

// Makes the value at least `least`, whatever other threads do to it meanwhile.
template <class T>
void raise_to(Atomic<T>& value, T least) {
  T seen = value;
  while (seen < least && !value.compare_exchange_weak(seen, least)) {
  }
}

template <class T>
void lower_to(Atomic<T>& value, T most) {
  T seen = value;
  while (seen > most && !value.compare_exchange_weak(seen, most)) {
  }
}

}  // namespace pageio::os
