// Invariant 8: no page is written before the log is durable up to its LSN.
#pragma once

#include <pageio/buffer_pool.hpp>

#include <utility>

#include "buffer/log_state.hpp"
#include "os/lock.hpp"

namespace pageio::detail {

// Stands before the engine's hook. Thread-safe.
class LogFlusher {
 public:
  LogFlusher(LogState& state, LogHook hook) : state_(state), hook_(std::move(hook)) {}

  [[nodiscard]] bool has_hook() const { return static_cast<bool>(hook_); }

  // False if the log could not be made durable up to `lsn`. Runs the caller's code, and may block.
  bool make_durable(Lsn lsn);

  [[nodiscard]] Error last_failure() const;

 private:
  Result<Lsn> ask(Lsn lsn) const;

  LogState& state_;
  const LogHook hook_;
  mutable os::Mutex mutex_{os::LockRank::log_flusher};
  Error last_failure_ GUARDED_BY(mutex_){Errc::log_failed};
};

}  // namespace pageio::detail
