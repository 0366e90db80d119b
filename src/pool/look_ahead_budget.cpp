#include "pool/look_ahead_budget.hpp"

#include <utility>

namespace pageio::detail {

void LookAheadBudget::change(Grant& grant, std::uint32_t wanted) {
  const os::Lock lock(mutex_);
  const std::uint32_t epoch = epoch_.now();
  const std::uint32_t held = ReservationEpoch::has_lapsed(grant.epoch, epoch) ? 0 : grant.frames;
  if (held > 0) {
    Grants& grants = grant.epoch == epoch ? of_this_epoch_ : of_last_epoch_;
    grants.frames -= held;
    --grants.holders;
  }
  const std::uint32_t frames = granted(held, wanted);
  of_this_epoch_.frames += frames;
  if (frames > 0) ++of_this_epoch_.holders;
  if (frames > 0 && grant.frames == 0) ++streams_;
  if (frames == 0 && grant.frames > 0) --streams_;
  grant = {.frames = frames, .epoch = epoch};
  publish();
}

void LookAheadBudget::set_frames(std::uint32_t frames) {
  const os::Lock lock(mutex_);
  total_ = frames / 2;
  publish();
}

void LookAheadBudget::end_epoch(std::uint32_t epoch) {
  const os::Lock lock(mutex_);
  if (epoch != epoch_.now()) return;
  epoch_.advance();
  note_abandoned(of_last_epoch_.frames);
  of_last_epoch_ = std::exchange(of_this_epoch_, {});
  publish();
}

void LookAheadBudget::publish() {
  const std::uint32_t given = of_this_epoch_.frames + of_last_epoch_.frames;
  free_.store(total() - std::min(total(), given), std::memory_order_relaxed);
  holders_.store(of_this_epoch_.holders + of_last_epoch_.holders, std::memory_order_relaxed);
}

}  // namespace pageio::detail
