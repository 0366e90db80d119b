// Shares out half of the frames, and the request slots, among streams.
//
// Invariant 7: look-ahead has a pool-wide budget, and yields to demand.
//
// A stream that has gone idle cannot give its grant back, so grants lapse. Each belongs to the
// epoch in which its stream last took a step, and lasts for that epoch and the next. So do the
// reservations of its frames. An epoch ends only when some stream has been kept short for a while,
// so nothing lapses as long as there is enough for all.
#pragma once

#include <algorithm>
#include <cstdint>

#include "buffer/reservation_epoch.hpp"
#include "os/lock.hpp"

namespace pageio::detail {

// Thread-safe.
class LookAheadBudget {
 public:
  struct Grant {
    std::uint32_t frames = 0;
    std::uint32_t epoch = 0;
  };

  LookAheadBudget(std::uint32_t frames, std::uint32_t slots, ReservationEpoch& epoch)
      : total_(frames / 2), slots_(slots), epoch_(epoch), free_(frames / 2) {}

  // Grants that no longer fit shrink as their streams go on.
  void set_frames(std::uint32_t frames);

  [[nodiscard]] std::uint32_t total() const { return total_.load(std::memory_order_relaxed); }

  // The most that the stream should have. Down to `enough`, streams whose grants have lapsed count
  // too. They may only be waiting for a CPU, and would otherwise go on ousting each other.
  [[nodiscard]] std::uint32_t fair_share(const Grant& grant, std::uint32_t enough) const {
    const auto share_among = [&](const os::Atomic<std::uint32_t>& streams) {
      return total() / (streams.load(std::memory_order_relaxed) + (grant.frames > 0 ? 1 : 2));
    };
    return std::max(share_among(streams_), std::min(share_among(holders_), enough));
  }

  // Streams that ran out of slots would queue up behind each other's oldest request.
  [[nodiscard]] std::uint32_t fair_share_of_slots() const {
    return std::max(slots_ / (holders_.load(std::memory_order_relaxed) + 1), 1U);
  }

  // Renews the grant, and changes it towards `wanted`. A grant never grows past what it leaves for
  // newcomers.
  void adjust(Grant& grant, std::uint32_t wanted) {
    const bool is_current = grant.frames == 0 || grant.epoch == epoch_.now();
    if (!is_current || granted(grant.frames, wanted) != grant.frames) change(grant, wanted);
  }

  // Ends this epoch, unless another stream has.
  void end_epoch(std::uint32_t epoch);

  // For reads that go on although no grant covers them any more.
  void note_abandoned(std::uint32_t pages) { abandoned_.fetch_add(pages); }

  // True for one caller, each time that so many have been abandoned that they may matter.
  bool must_count_reads() {
    return abandoned_.load(std::memory_order_relaxed) > total() / 4 && abandoned_.exchange(0) > 0;
  }

 private:
  struct Grants {
    std::uint32_t frames = 0;
    std::uint32_t holders = 0;
  };

  [[nodiscard]] std::uint32_t granted(std::uint32_t held, std::uint32_t wanted) const {
    if (wanted <= held) return wanted;
    return std::clamp((held + free_.load(std::memory_order_relaxed)) / 2, held, wanted);
  }
  void change(Grant& grant, std::uint32_t wanted);
  void publish() REQUIRES(mutex_);

  os::Atomic<std::uint32_t> total_;
  const std::uint32_t slots_;
  ReservationEpoch& epoch_;
  os::Atomic<std::uint64_t> abandoned_{0};

  os::Mutex mutex_{os::LockRank::look_ahead_budget};
  Grants of_this_epoch_ GUARDED_BY(mutex_);
  Grants of_last_epoch_ GUARDED_BY(mutex_);
  // These change only under the mutex.
  os::Atomic<std::uint32_t> free_;
  os::Atomic<std::uint32_t> holders_{0};
  os::Atomic<std::uint32_t> streams_{0};  // The holders, and those whose grants have lapsed.
};

}  // namespace pageio::detail
