// The files that a checkpoint must look at: those with a change that may not be durable. So an idle
// checkpoint costs nothing, however many files are open.
//
// A file joins after it has changed, and leaves after a sync if nothing has changed since. Whoever
// changes it records the change and then looks at `is_listed`, without the mutex. Whoever takes it
// off clears that flag and then looks for changes. So one of the two always sees the other.
#pragma once

#include <cstdint>
#include <utility>

#include "os/lock.hpp"

namespace pageio::detail {

// Thread-safe. It does not allocate.
class ChangedFiles {
 public:
  // Each file has one.
  struct Member {
    const std::uint64_t file_id;
    os::Atomic<bool> is_listed{false};
    Member* next = nullptr;
    Member** link_to_this = nullptr;
  };

  void add(Member& member) {
    if (member.is_listed) return;
    const os::Lock lock(mutex_);
    if (member.is_listed.exchange(true)) return;
    link(member, first_);
  }

  template <class HasChanges>
  void remove_unless(Member& member, HasChanges has_changes) {
    const os::Lock lock(mutex_);
    if (!member.is_listed.exchange(false)) return;
    if (has_changes()) {
      member.is_listed = true;
      return;
    }
    unlink(member);
  }

  // Calls `visit(file_id)`, without the mutex, for each file that is listed throughout the call,
  // and perhaps for others.
  template <class Visit>
  void for_each(Visit visit) {
    Bookmark bookmark(*this);
    while (const std::uint64_t file_id = bookmark.advance()) visit(file_id);
  }

 private:
  // It stands in the list as a member whose id is 0, which is no file's.
  class Bookmark {
   public:
    explicit Bookmark(ChangedFiles& list) : list_(list) {
      const os::Lock lock(list_.mutex_);
      link(member_, list_.first_);
    }
    Bookmark(const Bookmark&) = delete;
    Bookmark& operator=(const Bookmark&) = delete;
    ~Bookmark() {
      const os::Lock lock(list_.mutex_);
      unlink(member_);
    }

    // Passes the next file, and gives its id; or 0 at the end.
    std::uint64_t advance() {
      const os::Lock lock(list_.mutex_);
      Member* file = member_.next;
      while (file != nullptr && file->file_id == 0) file = file->next;
      if (file == nullptr) return 0;
      unlink(member_);
      link(member_, file->next);
      return file->file_id;
    }

   private:
    ChangedFiles& list_;
    Member member_{0};
  };

  static void link(Member& member, Member*& place) {
    member.next = std::exchange(place, &member);
    member.link_to_this = &place;
    if (member.next != nullptr) member.next->link_to_this = &member.next;
  }

  static void unlink(const Member& member) {
    *member.link_to_this = member.next;
    if (member.next != nullptr) member.next->link_to_this = member.link_to_this;
  }

  os::Mutex mutex_{os::LockRank::changed_files};
  Member* first_ GUARDED_BY(mutex_) = nullptr;
};

}  // namespace pageio::detail
