// The simulation's versions of src/os/primitives.hpp. Those that take a step are always inlined, so
// that a report can name their caller.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <functional>
#include <utility>

#include "os/lock_order.hpp"
#include "sim/scheduler.hpp"

namespace pageio::os {

using sim::Clock;

// Every operation is sequentially consistent, whatever order it asks for.
template <class T>
class Atomic {
 public:
  using Order = std::memory_order;
  static constexpr Order strongest = std::memory_order_seq_cst;

  constexpr Atomic() = default;
  constexpr Atomic(T value) : value_(value) {}
  Atomic(const Atomic&) = delete;
  Atomic& operator=(const Atomic&) = delete;

  // Without taking a step.
  [[nodiscard]] T peek() const { return value_; }

  [[gnu::always_inline]] T load(Order order = strongest) const {
    take(sim::Step::load, order);
    return value_;
  }
  [[gnu::always_inline]] operator T() const { return load(); }

  [[gnu::always_inline]] void store(T value, Order order = strongest) {
    take(sim::Step::store, order);
    value_ = value;
    take(sim::Step::go_on, order);
  }
  // NOLINTNEXTLINE(misc-unconventional-assign-operator): it is std::atomic's.
  [[gnu::always_inline]] T operator=(T value) {
    store(value);
    return value;
  }

  [[gnu::always_inline]] bool compare_exchange_strong(T& expected, T desired) {
    const T found = update([&](T old) { return old == expected ? desired : old; });
    return std::exchange(expected, found) == found;
  }
  // Now and then it fails for no reason, as it does on ARM.
  [[gnu::always_inline]] bool compare_exchange_weak(T& expected, T desired) {
    if (sim::prng().below(64) != 0) return compare_exchange_strong(expected, desired);
    expected = load();
    return false;
  }

  [[gnu::always_inline]] T exchange(T value, Order order = strongest) {
    return update([&](T /*old*/) { return value; }, order);
  }
  [[gnu::always_inline]] T fetch_add(T amount, Order order = strongest) {
    return update([&](T old) { return old + amount; }, order);
  }
  [[gnu::always_inline]] T fetch_sub(T amount, Order order = strongest) {
    return update([&](T old) { return old - amount; }, order);
  }
  [[gnu::always_inline]] T fetch_or(T bits, Order order = strongest) {
    return update([&](T old) { return old | bits; }, order);
  }
  [[gnu::always_inline]] T fetch_and(T bits) {
    return update([&](T old) { return old & bits; });
  }
  [[gnu::always_inline]] T fetch_xor(T bits) {
    return update([&](T old) { return old ^ bits; });
  }
  [[gnu::always_inline]] T operator++() { return fetch_add(1) + 1; }
  [[gnu::always_inline]] T operator++(int) { return fetch_add(1); }
  [[gnu::always_inline]] T operator--() { return fetch_sub(1) - 1; }
  [[gnu::always_inline]] T operator|=(T bits) { return fetch_or(bits) | bits; }

  [[gnu::always_inline]] void wait(T old) const {
    take(sim::Step::wait, strongest);
    while (value_ == old) sim::block(this);
  }
  [[gnu::always_inline]] void notify_all() const {
    take(sim::Step::wake, strongest);
    sim::wake_all(this);
  }

 private:
  [[gnu::always_inline]] void take(sim::Step kind, Order order) const {
    sim::step(kind, this, static_cast<std::uint32_t>(order) + (6 * sizeof(std::array<T, 1>)));
  }

  template <class Change>
  [[gnu::always_inline]] T update(Change change, Order order = strongest) {
    take(sim::Step::update, order);
    const T old = std::exchange(value_, change(value_));
    take(sim::Step::go_on, order);
    return old;
  }

  T value_{};
};

template <class T>
T peek(const Atomic<T>& atomic) {
  return atomic.peek();
}

class PAGEIO_THREAD_SAFETY(capability("mutex")) SharedMutex {
 public:
  explicit SharedMutex(LockRank rank) : rank_(static_cast<std::uint32_t>(rank)) {}

  [[gnu::always_inline]] void lock() PAGEIO_THREAD_SAFETY(acquire_capability()) {
    sim::step(sim::Step::lock, this, rank_);
    acquire(/*shared=*/false);
  }
  [[gnu::always_inline]] bool try_lock() PAGEIO_THREAD_SAFETY(try_acquire_capability(true)) {
    sim::step(sim::Step::lock, this, rank_);
    return try_acquire(/*shared=*/false);
  }
  [[gnu::always_inline]] void unlock() PAGEIO_THREAD_SAFETY(release_capability()) {
    const std::uint32_t rank = rank_;  // The next holder may destroy the mutex.
    release();
    sim::step(sim::Step::unlock, this, rank);
  }
  [[gnu::always_inline]] void lock_shared() PAGEIO_THREAD_SAFETY(acquire_shared_capability()) {
    sim::step(sim::Step::lock, this, rank_);
    acquire(/*shared=*/true);
  }
  [[gnu::always_inline]] void unlock_shared()
      PAGEIO_THREAD_SAFETY(release_shared_capability()) NO_THREAD_SAFETY_ANALYSIS {
    unlock();
  }
  void assert_held() const PAGEIO_THREAD_SAFETY(assert_capability());

  [[nodiscard]] bool is_free() const { return holders_ == 0; }

 private:
  friend class CondVar;

  void acquire(bool shared);
  bool try_acquire(bool shared);
  void release();

  const std::uint32_t rank_;
  std::uint32_t owner_ = 0;  // If it is held exclusively.
  std::uint32_t holders_ = 0;
  std::uint32_t waiters_ = 0;
};

using Mutex = SharedMutex;
using SmallMutex = SharedMutex;

class CondVar {
 public:
  [[gnu::always_inline]] void wait(Mutex& mutex) REQUIRES(mutex) {
    wait_until(mutex, Clock::time_point::max());
  }
  [[gnu::always_inline]] bool wait_until(Mutex& mutex, Clock::time_point deadline) REQUIRES(mutex) {
    sim::step(sim::Step::wait, this);
    mutex.release();
    const bool was_woken = sim::prng().below(64) == 0 || sim::block(this, deadline);
    mutex.acquire(/*shared=*/false);
    return was_woken;
  }
  [[gnu::always_inline]] void notify_one() noexcept {
    sim::step(sim::Step::wake, this);
    sim::wake_one(this);
  }
  [[gnu::always_inline]] void notify_all() noexcept {
    sim::step(sim::Step::wake, this);
    sim::wake_all(this);
  }
};

class Thread {
 public:
  Thread() = default;
  Thread(const char* name, std::function<void()> body)
      : number_(sim::spawn(name, std::move(body))) {
    sim::step(sim::Step::start, this);
  }
  Thread(Thread&& other) noexcept : number_(std::exchange(other.number_, 0)) {}
  Thread& operator=(Thread&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Thread() {
    if (joinable()) sim::fail("a thread was neither joined nor detached");
  }

  [[nodiscard]] bool joinable() const { return number_ != 0; }
  void detach() { number_ = 0; }
  [[gnu::always_inline]] void join() {
    sim::step(sim::Step::join, this);
    sim::join(std::exchange(number_, 0));
  }

 private:
  std::uint32_t number_ = 0;
};

[[gnu::always_inline]] inline void sleep_until(Clock::time_point time) {
  sim::step(sim::Step::sleep, nullptr);
  sim::block(nullptr, time);
}
[[gnu::always_inline]] inline void sleep_for(Clock::duration time) {
  sleep_until(Clock::now() + time);
}

inline constexpr int spin_turns = 2;

// These two let time pass, or a loop around them would take thousands of steps for a short wait.
[[gnu::always_inline]] inline void yield() {
  sim::give_way();
  sleep_for(sim::random_time(std::chrono::microseconds(1), std::chrono::microseconds(200)));
}
[[gnu::always_inline]] inline void cpu_relax() { sleep_for(std::chrono::microseconds(5)); }

inline std::uint32_t thread_number() noexcept { return sim::current_thread(); }

// The real destructor would wait in the kernel for a call that is running.
template <class Function>
class StopCallback {
 public:
  StopCallback(const std::stop_token& stop, Function function)
      : real_(stop, [this, function] {
          is_running_ = true;
          function();
          is_running_ = false;
        }) {}
  StopCallback(const StopCallback&) = delete;
  StopCallback& operator=(const StopCallback&) = delete;
  ~StopCallback() {
    while (is_running_) yield();
  }

 private:
  bool is_running_ = false;
  std::stop_callback<std::function<void()>> real_;
};

}  // namespace pageio::os
