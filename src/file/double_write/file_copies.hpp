// What an open file has to do with torn pages.
#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <set>
#include <vector>

#include "base/list.hpp"
#include "file/double_write/context.hpp"
#include "file/double_write/format.hpp"
#include "os/file.hpp"

namespace pageio::detail::double_write {

class Pipeline;

// A page that the file may hold in a torn state: its write failed, or recovery left it in doubt.
// No sync makes it whole, so its entries must outlive their records, until a write of it succeeds.
struct SuspectPage {
  std::vector<Entry> entries;
  std::vector<std::byte> copy{};  // Of the last write that failed, whose entry is the last.
};

struct FileCopies {
  FileCopies(const IoTarget& its_target, os::Atomic<bool>& its_sync_failed)
      : target(its_target), sync_failed(its_sync_failed) {}

  // These three are thread-safe, and do not block.
  void note_write(const PageWrite& write, std::span<const std::byte> page, bool succeeded) noexcept;
  void forget_suspects_from(BlockNumber first);
  enum class Suspicion : std::uint8_t { none, failed_write, doubt };
  [[nodiscard]] Suspicion suspicion_of(BlockNumber block);

  // Before a sync, which may make first writes durable. The caller has the pipeline's mutex.
  void end_announcement() {
    announced_first = written_end;
    announced_end = 0;
  }

  // What recovery has found. A page that the reader's checksum rejects needs no sums.
  void note_repair(BlockNumber block);
  void note_doubt(BlockNumber block, std::vector<std::uint32_t> sums);

  // They are the open file's, and gone once `has_left`.
  const IoTarget& target;
  os::Atomic<bool>& sync_failed;

  // These do not change after the opening.
  Home home{};
  os::FileIdentity identity;
  bool shows_holes = false;  // Its descriptor may be asked where the file has no data.
  std::set<BlockNumber> repaired;
  std::set<BlockNumber> doubtful;
  std::shared_ptr<Pipeline> pipeline;  // Null unless its writes are protected.
  IoError refusal;                     // Of all its writes, if recovery could not be recorded.

  os::SmallMutex suspects_mutex{os::LockRank::suspect_pages};
  std::map<BlockNumber, SuspectPage> suspects GUARDED_BY(suspects_mutex);
  os::Atomic<bool> has_suspects{false};

  // It counts writes and resizes, so that a checkpoint can skip a file that the pipeline has
  // synced.
  os::Atomic<std::uint64_t> changes{1};
  os::Atomic<std::uint64_t> synced_changes{0};

  // The pipeline's mutex guards the rest. The first five are numbers of records.
  std::uint64_t end = 0;      // All its entries lie before this.
  std::uint64_t synced = 0;   // The writes of earlier records are durable.
  std::uint64_t retired = 0;  // Earlier entries are retired, or `as_retiring` will see to it.
  std::uint64_t retired_in_record = 0;  // As the record that is being appended has it.
  std::uint64_t announced_in = 0;       // Its last announcement, until it is durably retired.
  BlockNumber written_end = 0;          // Later blocks have never been written.
  BlockNumber announced_first = 0;      // Their first writes need no entry.
  BlockNumber announced_end = 0;
  std::uint64_t first_writes = 0;  // Since the last announcement.
  bool is_being_synced = false;
  bool has_left = false;  // It is closed, and recovery will need its entries.
  ListLink<FileCopies> as_retiring;
  ListLink<FileCopies> as_unsynced;
};

// Syncs up to `Io::max_syncs_at_once` files together, and returns the first failure.
IoError sync_files(Io& io, std::span<FileCopies* const> files);

}  // namespace pageio::detail::double_write
