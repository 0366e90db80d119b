#include "sim/primitives.hpp"

#include <algorithm>

#include "base/errors.hpp"

namespace pageio::os {

void SharedMutex::acquire(bool shared) {
  for (const std::uint32_t held : sim::held_ranks()) {
    if (rank_ == 0 || held < rank_) continue;
    sim::fail(detail::text("the order of locks is broken: a thread that holds rank ", held,
                           " waits for rank ", rank_, " (see src/os/lock_order.hpp)"));
  }
  ++waiters_;
  while (!try_acquire(shared)) sim::block(this);
  --waiters_;
}

bool SharedMutex::try_acquire(bool shared) {
  if (shared ? owner_ != 0 : holders_ > 0) return false;
  if (!shared) owner_ = sim::current_thread();
  ++holders_;
  sim::held_ranks().push_back(rank_);
  return true;
}

void SharedMutex::release() {
  std::vector<std::uint32_t>& ranks = sim::held_ranks();
  const auto own = std::ranges::find(ranks, rank_);
  if (own == ranks.end()) sim::fail("a thread released a lock that it did not hold");
  ranks.erase(own);
  owner_ = 0;
  if (--holders_ > 0 || waiters_ == 0) return;
  sim::wake_all(this);
}

void SharedMutex::assert_held() const {
  if (owner_ != sim::current_thread()) sim::fail("a thread lacks a lock that it says it holds");
}

}  // namespace pageio::os
