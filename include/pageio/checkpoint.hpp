// The options of BufferPool::checkpoint. docs/reference/durability.md is their manual.
#pragma once

#include <pageio/error.hpp>

#include <cstdint>
#include <functional>
#include <optional>
#include <stop_token>

namespace pageio {

struct CheckpointProgress {
  std::uint64_t pages_total = 0;    // Those that it set out to write.
  std::uint64_t pages_done = 0;     // It has written them, or found that somebody else had.
  std::uint64_t bytes_written = 0;  // What it wrote itself, which is what the rate limits.
  std::uint64_t files_total = 0;    // Those that it must sync. 0 until the pages are done.
  std::uint64_t files_synced = 0;
};

struct CheckpointOptions {
  // The rate at which it writes pages. 0 means as fast as it can.
  std::uint64_t bytes_per_second = 0;

  // Writes only the pages that have a change with this LSN or a lower one, and syncs only the files
  // that have such changes. After a success, `oldest_dirty_lsn` has passed those changes, unless
  // they are among BufferPool::lost_changes.
  std::optional<Lsn> up_to_lsn{};

  // Ends it early with std::errc::operation_canceled, once its present slice is done. That may wait
  // for I/O, the log hook and other threads' exclusive latches, so hold none while you wait for its
  // end. A stopped checkpoint promises nothing and loses nothing.
  std::stop_token stop_token{};

  // Runs on the calling thread, which then holds no lock: at the start, after each slice of writes,
  // and before and after the syncs. An exception ends the checkpoint as a stop would, and is passed
  // on. If the checkpoint is awaited, see CompletionQueue::checkpoint.
  std::function<void(const CheckpointProgress&)> on_progress{};
};

}  // namespace pageio
