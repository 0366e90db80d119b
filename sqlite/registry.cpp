#include "sqlite/registry.hpp"

#include <pthread.h>

namespace pageio_sqlite {

// It is never destroyed, because a connection may be closed while the process exits.
Registry& Registry::instance() {
  static auto* const registry = new Registry;
  return *registry;
}

Registry::Registry() {
  if (::pthread_atfork([] { instance().mutex_.lock(); }, [] { instance().mutex_.unlock(); },
                       [] { instance().forget_all_in_child(); }) != 0) {
    throw std::bad_alloc();
  }
}

Database& Registry::find_or_add(FileIdentity identity) {
  auto made = std::make_unique<Database>(identity);
  const std::scoped_lock lock(mutex_);
  Entry& entry = entries_.try_emplace(identity, std::move(made)).first->second;
  ++entry.users;
  unused_.erase(identity);
  return *entry.database;
}

void Registry::release(const Database& database) {
  const auto try_to_remove = [&](FileIdentity identity) {
    return entries_.at(identity).database->ownership_.try_close() && entries_.erase(identity) > 0;
  };
  const std::scoped_lock lock(mutex_);
  if (!unused_.empty()) {
    const auto next = unused_.upper_bound(last_tried_);
    last_tried_ = next != unused_.end() ? *next : *unused_.begin();
    if (try_to_remove(last_tried_)) unused_.erase(last_tried_);
  }
  const FileIdentity identity = database.identity;
  if (--entries_.at(identity).users == 0 && !try_to_remove(identity)) unused_.insert(identity);
}

// The databases are left as they are, since threads that do not exist here may hold their mutexes.
void Registry::forget_all_in_child() {
  for (auto& [identity, entry] : entries_) entry.database.release()->ownership_.close_at_once();
  entries_.clear();
  unused_.clear();
  Pool::forget_shared_in_child();
  ++fork_depth;
  mutex_.unlock();
}

}  // namespace pageio_sqlite
