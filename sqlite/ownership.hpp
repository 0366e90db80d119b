// Keeps every other user of SQLite out of a database, with a write lock on SQLite's own lock bytes.
//
// It is an OFD lock, which belongs to an open file and not to the process. So it also keeps out a
// stock connection in this process, and no closing of another descriptor can drop it. No ring or
// worker ever gets this descriptor, or the lock could outlast its closing.
//
// Closing any descriptor of a file drops all of the process's POSIX locks on it, which are a stock
// connection's only protection. So this one is closed only while it keeps such connections out, and
// it is the closing that gives up the lock.
#pragma once

#include <sys/types.h>

#include <utility>

namespace pageio_sqlite {

using FileIdentity = std::pair<dev_t, ino_t>;

// Not thread-safe. Its destructor closes nothing.
class Ownership {
 public:
  explicit Ownership(FileIdentity identity) : identity_(std::move(identity)) {}

  // No fork may come in between, or the child would keep a descriptor that it knows nothing of.
  void open(const char* path);

  // Returns 0, EAGAIN if somebody else has a lock, or another errno. It waits only for what an
  // earlier owner has left, and at most a second.
  int try_acquire();
  void give_up();
  [[nodiscard]] bool is_acquired() const { return is_acquired_; }
  [[nodiscard]] int descriptor() const { return descriptor_; }

  // Another descriptor of the file, or -1. Close it while the lock is held.
  [[nodiscard]] int open_for_reading(const char* path) const;

  // False if somebody else has a lock, so that the descriptor must stay open.
  bool try_close();

  // Closes it whoever has locks. A forked child has none to lose, and must not prolong ours.
  void close_at_once();

 private:
  const FileIdentity identity_;
  int descriptor_ = -1;
  bool is_acquired_ = false;
};

}  // namespace pageio_sqlite
