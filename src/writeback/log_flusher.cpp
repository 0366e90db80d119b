#include "writeback/log_flusher.hpp"

#include "base/errors.hpp"

namespace pageio::detail {
namespace {

constexpr const char* flush_the_log = "flush the log";

}  // namespace

bool LogFlusher::make_durable(Lsn lsn) {
  if (lsn <= state_.durable()) return true;
  if (!hook_) return false;
  const os::Lock lock(mutex_);
  if (lsn <= state_.durable()) return true;  // The call that we waited for went far enough.
  // An exception would unwind through pages that others are waiting for, or end a library thread.
  const Result<Lsn> durable = or_out_of_memory([&] { return ask(lsn); });
  if (durable) {
    state_.note_durable(*durable);
  } else {
    last_failure_ = durable.error();
  }
  return durable.has_value();
}

Result<Lsn> LogFlusher::ask(Lsn lsn) const {
  Result<Lsn> durable =
      or_what_it_threw(Errc::log_failed, flush_the_log, "the log hook", [&] { return hook_(lsn); });
  if (!durable || *durable >= lsn) return durable;
  return explained(Errc::log_failed, flush_the_log, "the log hook was asked for LSN ", lsn,
                   " and answered ", *durable);
}

Error LogFlusher::last_failure() const {
  if (!hook_) {
    return explained(Errc::log_failed, flush_the_log, "the log is durable only up to LSN ",
                     state_.durable(),
                     ", and a later change must reach the disk: set PoolOptions::flush_log, or "
                     "flush the log and call note_log_durable first");
  }
  const os::Lock lock(mutex_);
  return last_failure_;
}

}  // namespace pageio::detail
