// What the pool knows of the engine's log: where its records end, and how far it is durable.
//
// An engine gives only the end of a record, and only after appending it. A checkpointer that asked
// in between, or that trimmed to that end, would remove the record. So the exclusive latch notes
// the end of the last record that the pool was told of, which no later record can begin before.
//
// An engine that empties its log may use its LSNs again. The pool would take them for durable, and
// write their pages too early. So an LSN that seemed durable before its page was even latched is
// not believed, and the hook is asked again. That also happens in redo, where it costs only a call.
// Without a hook, the engine's latest word then counts in place of its highest.
#pragma once

#include <algorithm>

#include "file/lsns.hpp"
#include "os/shard.hpp"

namespace pageio::detail {

// Thread-safe.
class LogState {
 public:
  // What was known before a record was appended.
  struct Before {
    Lsn last_record_end = 0;
    Lsn durable = 0;
  };

  explicit LogState(bool has_hook)
      : has_hook_(has_hook), is_in_use_(has_hook), is_told_(has_hook) {}

  // Whether the engine has shown in any way that it has a log.
  [[nodiscard]] bool is_in_use() const { return is_in_use_; }
  [[nodiscard]] bool has_records() const { return has_records_; }
  [[nodiscard]] Before now() const { return {last_record_end_, durable_}; }

  // Pages whose changes go no further than this may be written without a call of the hook. An
  // engine that neither has a hook nor says what is durable syncs each record by itself.
  [[nodiscard]] Lsn durable() const { return is_told_ ? durable_.load() : no_lsn; }

  void note_use() { set_once(is_in_use_); }

  void note_durable(Lsn lsn) {
    note_use();
    latest_word_ = lsn;
    if (lsn < durable_) {  // Threads have overtaken each other, or the log has been emptied.
      os::lower_to(last_record_end_, lsn);
      os::lower_to(checkpointed_end_, lsn);
    }
    os::raise_to(durable_, lsn);
    set_once(is_told_);
    // It is used only until a record's end is known, because it may lie within a record.
    if (Lsn none = 0; !has_records_) last_record_end_.compare_exchange_strong(none, lsn);
  }

  // Returns an LSN before which the record does not begin. Call it before its page can be written.
  Lsn note_record(Lsn end, Before before) {
    set_once(has_records_);
    if (end > 0 && end <= std::max(before.durable, before.last_record_end)) {
      const Lsn latest_word = latest_word_;
      if (has_hook_ || latest_word < end) os::lower_to(durable_, has_hook_ ? end - 1 : latest_word);
    }
    last_record_end_.store(end, std::memory_order_release);
    if (before.last_record_end < end) return before.last_record_end;
    // The record is older than the latch, or LSNs have gone back. An engine whose threads often do
    // the former could never trim its log if that gave 0.
    const Lsn older = checkpointed_end_;
    return older < end ? older : 0;
  }

  // `start` is what was known when it began.
  void note_checkpoint(Before start) { checkpointed_end_ = start.last_record_end; }

 private:
  // It writes only once, so that the cache line stays shared.
  static void set_once(os::Atomic<bool>& flag) {
    if (!flag) flag = true;
  }

  const bool has_hook_;
  os::Atomic<bool> is_in_use_;
  os::Atomic<bool> is_told_;  // Of how far the log is durable.
  os::Atomic<bool> has_records_{false};
  os::Atomic<Lsn> checkpointed_end_{0};
  alignas(os::cache_line_bytes) os::Atomic<Lsn> last_record_end_{0};
  os::Atomic<Lsn> durable_{0};
  os::Atomic<Lsn> latest_word_{0};
};

}  // namespace pageio::detail
