// The files that a checkpoint must look at: those with a change that may not be durable. So an idle
// checkpoint costs nothing, however many files are open.
//
// A file joins after it has changed, and leaves after a sync if nothing has changed since. Whoever
// changes it records the change and then looks at `is_listed`, without the mutex. Whoever takes it
// off clears that flag and then looks for changes. So one of the two always sees the other.
#pragma once

#include <cstdint>

#include "base/list.hpp"
#include "base/scope_exit.hpp"
#include "os/lock.hpp"

namespace pageio::detail {

// Thread-safe. It does not allocate.
class ChangedFiles {
 public:
  // Each file has one.
  struct Member {
    const std::uint64_t file_id;
    os::Atomic<bool> is_listed{false};
    ListLink<Member> link{};
  };

  void add(Member& member) {
    if (member.is_listed) return;
    const os::Lock lock(mutex_);
    if (!member.is_listed.exchange(true)) members_.insert_after(nullptr, member);
  }

  template <class HasChanges>
  void remove_unless(Member& member, HasChanges has_changes) {
    const os::Lock lock(mutex_);
    if (!member.is_listed.exchange(false)) return;
    member.is_listed = has_changes();
    if (!member.is_listed) members_.erase(member);
  }

  // Calls `visit(file_id)`, without the mutex, for each file that is listed throughout the call,
  // and perhaps for others.
  template <class Visit>
  void for_each(Visit visit) {
    Member bookmark{0};  // That is no file's id.
    const os::Lock lock(mutex_);
    members_.insert_after(nullptr, bookmark);
    const ScopeExit end([&] {
      mutex_.assert_held();
      members_.erase(bookmark);
    });
    while (Member* next = bookmark.link.next) {
      members_.erase(bookmark);
      members_.insert_after(next, bookmark);
      const std::uint64_t file_id = next->file_id;
      if (file_id == 0) continue;
      const os::Unlock unlocked(mutex_);
      visit(file_id);
    }
  }

 private:
  os::Mutex mutex_{os::LockRank::changed_files};
  List<Member, &Member::link> members_ GUARDED_BY(mutex_);
};

}  // namespace pageio::detail
