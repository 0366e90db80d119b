// Seeded random calls on a pool, checked against a model: a version number for each page.
//
// All threads work on one shared file, whose model is guarded by the pages' own latches. Each also
// has a file of its own, which it resizes, closes and reopens while the others look into it.
#pragma once

#include <pageio/pageio.hpp>

#include <atomic>
#include <cstdint>
#include <deque>
#include <filesystem>
#include <functional>
#include <optional>
#include <random>
#include <set>
#include <shared_mutex>
#include <vector>

#include "support/request_watch.hpp"

namespace pageio::test {

struct HistoryOptions {
  std::filesystem::path directory;
  IoOptions io{};
  bool direct = false;
  bool background_writer = false;
  std::size_t frames = 16;
  BlockNumber pages = 48;  // Of the shared file. The others have at most half as many.
  std::size_t threads = 1;
  std::uint64_t seed = 1;
  std::size_t max_frames = 0;  // If it is set, the pool is resized between `frames` and this.
  std::uint64_t double_write_bytes = PoolOptions().double_write_bytes;  // 0 turns repair off.
  bool checksums = true;
  std::function<Result<void>()> flush_log{};  // Makes the log hook take time, or fail.
};

// A disagreement with the model or an invariant throws std::logic_error. A call that fails throws
// BadResultAccess, and the history can go on.
class History {
 public:
  static constexpr std::size_t page_bytes = 4096;

  explicit History(const HistoryOptions& options);

  // Opens the files, or those that a failure left closed. Not thread-safe.
  void open_files();

  // Does one thing. Each thread passes its own number.
  void step(std::size_t thread);

  // Closes the pool, and compares the files with the model. Not thread-safe.
  void finish();

  // Checks that `oldest_dirty_lsn` has passed no change to the shared file that is not durable.
  void check_oldest_lsn();

  // These are for callers who get at pages in other ways. Table 0 is the shared file, and each
  // thread's own comes after it. `visit` may keep streams of the file, but not the handle.
  void with_file(std::size_t table, const std::function<void(const File&)>& visit);
  void verify_page(std::size_t table, const ReadGuard& page) const;
  void change_shared_page(WriteGuard page) { change(tables_[0], std::move(page), true); }

  // The rest is for a disk with faults. None of it is thread-safe.

  // Does what an engine would: rewrites a damaged page, or reopens a file whose sync failed and
  // redoes the changes from the oldest dirty LSN on.
  void recover(const Error& error);

  // The same without knowing what failed: it recovers each file that cannot be closed.
  void recover_files();

  // No checksum reveals that these pages are stale.
  void excuse_lost_write(const std::filesystem::path& path, std::uint64_t offset,
                         std::uint64_t bytes);

  // Makes everything durable, and reads it all back.
  void scrub();

  // Destroys the pool, calls `restore_power`, and checks all that the pool had called durable. With
  // repair, it also requires that opening the files leaves no page torn.
  void verify_after_power_cut(const std::function<void()>& restore_power);

  [[nodiscard]] const BufferPool& pool() const { return pool_; }
  [[nodiscard]] const File& shared_file() const { return tables_[0].file; }

 private:
  using Version = std::uint64_t;  // 0 is a page of zeros.
  using Random = std::mt19937_64;

  struct Table {
    [[nodiscard]] bool size_is_durable() const { return durable_epoch == size_epoch; }

    std::uint64_t number = 0;
#ifdef PAGEIO_SIMULATION
    os::SharedMutex reopening{os::LockRank::unranked};
#else
    std::shared_mutex reopening;
#endif
    File file;
    std::deque<std::atomic<Version>> versions;
    // It rises with each call that may change the size, and is odd until that has succeeded.
    std::atomic<std::uint64_t> size_epoch{2};
    // The size, and the name, were durable as of this.
    std::atomic<std::uint64_t> durable_epoch{0};
  };

  [[nodiscard]] std::filesystem::path path_of(const Table& table) const;
  Table& table_at(const std::filesystem::path& path);
  [[nodiscard]] PoolOptions pool_options();
  [[nodiscard]] FileOptions file_options(const Table& table) const;
  void open(Table& table);
  void repair_and_require_whole_pages();
  void verify(const Table& table, BlockNumber block, std::span<const std::byte> page) const;
  void verify_stored(const Table& table, BlockNumber block) const;
  void rewrite(Table& table, BlockNumber block);
  void change(Table& table, WriteGuard page, bool was_read);
  static std::optional<Version> look_optimistically(std::uint64_t table,
                                                    const OptimisticRead& page);
  void use_pages(Table& table, Random& random);
  static std::vector<BlockNumber> some_blocks(const Table& table, Random& random);
  void scan(const Table& table, Random& random) const;
  void manage(Table& table, Random& random);
  void look_into(std::size_t table, Random& random);
  void checkpoint(const CheckpointOptions& options = {});
  void checkpoint_in_any_way(Random& random);
  static void in_new_epoch(Table& table, const std::function<void()>& call);
  void reopen_and_redo(Table& table);
  Result<Lsn> flush_log(Lsn lsn);

  const HistoryOptions options_;
  std::deque<Random> randoms_;
  std::atomic<Lsn> log_end_{0};  // It also numbers the versions.
  std::set<PageName> lost_;

  os::Mutex checkpointed_mutex_{os::LockRank::unranked};
  std::vector<Version> checkpointed_ GUARDED_BY(checkpointed_mutex_);  // Of the shared file.

  RequestWatch watch_{page_bytes, options_.pages, options_.double_write_bytes > 0};
  BufferPool pool_;
  std::deque<Table> tables_;
};

}  // namespace pageio::test
