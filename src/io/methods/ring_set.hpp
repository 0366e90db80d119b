// The rings of one `io_uring` method: one for each thread that needs one, up to a bound.
//
// A ring is made when its thread first submits. If that fails, for want of a descriptor or of
// locked memory, the thread shares the first ring, which the method has had from its start.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <vector>

#include "base/errors.hpp"
#include "io/methods/ring.hpp"
#include "os/lock.hpp"
#include "os/shard.hpp"

namespace pageio::detail {

// Thread-safe.
class RingSet {
 public:
  // Threads beyond twice the CPUs seldom run together, so they can share.
  RingSet(const MethodContext& context, std::unique_ptr<Ring> first, std::uint32_t cpus)
      : context_(context),
        by_thread_(std::clamp(2 * cpus, 4U, os::shard_count)),
        made_(by_thread_.size()) {
    made_[0] = std::move(first);
  }

  // The calling thread's ring, or null if it has never needed one.
  [[nodiscard]] Ring* own_if_any() const { return by_thread_[own_index()]; }

  Ring& own() {
    if (Ring* ring = own_if_any()) return *ring;
    const os::Lock lock(mutex_);
    if (own_if_any() == nullptr) by_thread_[own_index()] = make_or_share();
    return *own_if_any();
  }

  // Calls `visit(ring)` for the rings that are in use, until it returns true.
  template <class Visit>
  void find(Visit visit) const {
    for (std::uint32_t index = 0, count = used_; index < count; ++index) {
      if (visit(*made_[index])) return;
    }
  }

 private:
  [[nodiscard]] std::size_t own_index() const { return os::thread_number() % by_thread_.size(); }

  Ring* make_or_share() REQUIRES(mutex_) {
    if (used_ > 0) {
      auto ring = or_out_of_memory([&] { return Ring::create(context_); });
      if (!ring) return made_[0].get();
      made_[used_] = *std::move(ring);
    }
    return made_[used_++].get();
  }

  const MethodContext context_;
  std::vector<os::Atomic<Ring*>> by_thread_;
  std::vector<std::unique_ptr<Ring>> made_;  // The first `used_` never change.
  os::Atomic<std::uint32_t> used_{0};
  os::Mutex mutex_{os::LockRank::inside_method};
};

}  // namespace pageio::detail
