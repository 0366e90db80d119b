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
#include <map>
#include <mutex>
#include <random>
#include <set>
#include <shared_mutex>
#include <vector>

#include "support/tap.hpp"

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

  // The rest is for histories on one thread, over a disk with faults.

  // Does what an engine would: rewrites a damaged page, or reopens a file whose sync failed and
  // redoes the changes from the oldest dirty LSN on.
  void recover(const Error& error);

  // No checksum reveals that these pages are stale.
  void excuse_lost_write(const std::filesystem::path& path, std::uint64_t offset,
                         std::uint64_t bytes);

  // Makes everything durable, and reads it all back.
  void scrub();

  // Destroys the pool, calls `restore_power`, and checks all that the pool had called durable.
  void verify_after_power_cut(const std::function<void()>& restore_power);

  [[nodiscard]] const BufferPool& pool() const { return pool_; }
  [[nodiscard]] const File& shared_file() const { return tables_[0].file; }

 private:
  using Version = std::uint64_t;  // 0 is a page of zeros.
  using Random = std::mt19937_64;

  struct Table {
    std::uint64_t number = 0;
    std::shared_mutex reopening;
    File file;
    std::deque<std::atomic<Version>> versions;
    std::atomic<bool> size_is_durable{false};  // And its name. It holds only for one thread.
  };

  struct PageName {
    std::uint64_t table;
    BlockNumber block;

    friend auto operator<=>(const PageName&, const PageName&) = default;
  };

  [[nodiscard]] std::filesystem::path path_of(const Table& table) const;
  Table& table_at(const std::filesystem::path& path);
  void open(Table& table);
  void verify(const Table& table, BlockNumber block, std::span<const std::byte> page) const;
  void verify_stored(const Table& table, BlockNumber block) const;
  void rewrite(Table& table, BlockNumber block);
  void change(Table& table, WriteGuard page, bool was_read);
  void use_pages(Table& table, Random& random);
  void scan(const Table& table, Random& random) const;
  void manage(Table& table, Random& random);
  void look_into(Table& table, Random& random) const;
  void checkpoint();
  void watch_requests();
  void throw_what_was_seen();

  const HistoryOptions options_;
  std::deque<Random> randoms_;
  std::atomic<Lsn> log_end_{0};  // It also numbers the versions.
  std::atomic<Lsn> log_durable_{0};

  std::set<PageName> lost_;

  std::mutex disk_mutex_;  // Guards what the tap has seen.
  std::map<PageName, Version> writing_;
  std::map<PageName, Version> written_;
  std::vector<Version> checkpointed_;  // Of the shared file.
  const char* broken_rule_ = nullptr;

  Tap tap_;
  BufferPool pool_;
  std::deque<Table> tables_;
};

}  // namespace pageio::test
