#include "sqlite/locks.hpp"

#include <utility>

namespace pageio_sqlite {

int FileLocks::lock(Holder& holder, int level) {
  if (holder.level >= level) return SQLITE_OK;
  const std::scoped_lock lock(mutex_);
  if (level == SQLITE_LOCK_SHARED) {
    if (writer_ != nullptr && writer_->level >= SQLITE_LOCK_PENDING) return SQLITE_BUSY;
    ++readers_;
  } else {
    if (writer_ != nullptr && writer_ != &holder) return SQLITE_BUSY;
    if (level == SQLITE_LOCK_EXCLUSIVE && readers_ > 1) {
      // New readers now wait, so that the writer does not starve.
      // One that came straight from a shared lock wants to roll back a hot journal, and must not
      // look like a writer: others would take that journal for a live one.
      if (holder.level == SQLITE_LOCK_RESERVED) holder.level = SQLITE_LOCK_PENDING;
      return SQLITE_BUSY;
    }
    writer_ = &holder;
  }
  holder.level = level;
  return SQLITE_OK;
}

void FileLocks::unlock(Holder& holder, int level) {
  if (holder.level <= level) return;
  const std::scoped_lock lock(mutex_);
  if (writer_ == &holder) writer_ = nullptr;
  if (level == SQLITE_LOCK_NONE) --readers_;
  holder = {.level = level};
}

bool FileLocks::is_reserved() {
  const std::scoped_lock lock(mutex_);
  return writer_ != nullptr;
}

void* WalIndex::map(User& user, std::size_t region, std::size_t region_bytes, bool may_make) {
  const std::scoped_lock lock(mutex_);
  if (!std::exchange(user.has_mapped, true)) ++users_;
  while (may_make && regions_.size() <= region) regions_.emplace_back(region_bytes);
  return region < regions_.size() ? regions_[region].data() : nullptr;
}

int WalIndex::lock(User& user, std::size_t first, std::size_t count, int flags) {
  const int wanted =
      (flags & SQLITE_SHM_UNLOCK) != 0 ? 0 : flags & (SQLITE_SHM_SHARED | SQLITE_SHM_EXCLUSIVE);
  const auto weight = [](int hold) { return hold == SQLITE_SHM_EXCLUSIVE ? -1 : int{hold != 0}; };
  const std::scoped_lock lock(mutex_);
  for (std::size_t i = first; i < first + count && wanted != 0; ++i) {
    const int others = holders_[i] - weight(user.holds[i]);
    if (others < 0 || (others > 0 && wanted == SQLITE_SHM_EXCLUSIVE)) return SQLITE_BUSY;
  }
  for (std::size_t i = first; i < first + count; ++i) {
    holders_[i] += weight(wanted) - weight(std::exchange(user.holds[i], wanted));
  }
  return SQLITE_OK;
}

void WalIndex::unmap(User& user) {
  lock(user, 0, SQLITE_SHM_NLOCK, SQLITE_SHM_UNLOCK);
  const std::scoped_lock lock(mutex_);
  if (std::exchange(user.has_mapped, false) && --users_ == 0) regions_.clear();
}

}  // namespace pageio_sqlite
