// Invariant 8: no page is written before the log is durable up to its LSN.
#pragma once

#include <pageio/buffer_pool.hpp>

#include <utility>

#include "file/lsns.hpp"
#include "os/lock.hpp"

namespace pageio::detail {

// Stands before the engine's hook. Thread-safe.
class LogFlusher {
 public:
  explicit LogFlusher(LogHook hook) : hook_(std::move(hook)) {}

  // False if the log could not be made durable up to `lsn`. Runs the caller's code, and may block.
  bool make_durable(Lsn lsn);

  // Pages whose changes go no further than this need no call of the hook.
  [[nodiscard]] Lsn durable() const { return hook_ ? durable_.load() : no_lsn; }
  void note_durable(Lsn lsn) noexcept { os::raise_to(durable_, lsn); }

  [[nodiscard]] Error last_failure() const;

 private:
  Result<Lsn> ask(Lsn lsn) const;

  const LogHook hook_;
  os::Atomic<Lsn> durable_{0};
  mutable os::Mutex mutex_{os::LockRank::log_flusher};
  Error last_failure_ GUARDED_BY(mutex_){Errc::log_failed};
};

}  // namespace pageio::detail
