#include "sqlite/registry.hpp"

#include <pthread.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstring>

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

int Registry::find_or_add(const char* path, Database*& database) {
  struct stat status{};
  if (::stat(path, &status) != 0) return logged(SQLITE_CANTOPEN, path, ::strerrordesc_np(errno));
  const FileIdentity identity(status.st_dev, status.st_ino);
  const std::scoped_lock lock(mutex_);
  Entry& entry = entries_[identity];
  const int error = entry.users > 0 ? 0 : entry.database->ownership_.open(path, identity);
  if (error == 0) {
    ++entry.users;
    database = entry.database.get();
  }
  remove_unused();
  return error == 0 ? SQLITE_OK : logged(SQLITE_CANTOPEN, path, ::strerrordesc_np(error));
}

void Registry::release(const Database& database) {
  const std::scoped_lock lock(mutex_);
  for (auto& [identity, entry] : entries_) {
    if (entry.database.get() == &database) --entry.users;
  }
  remove_unused();
}

void Registry::remove_unused() {
  std::erase_if(entries_, [](const auto& each) {
    return each.second.users == 0 && each.second.database->ownership_.try_close();
  });
}

// The databases are left as they are, since threads that do not exist here may hold their mutexes.
void Registry::forget_all_in_child() {
  for (auto& [identity, entry] : entries_) entry.database.release()->ownership_.close_at_once();
  entries_.clear();
  ++fork_depth;
  mutex_.unlock();
}

}  // namespace pageio_sqlite
