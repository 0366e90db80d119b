// A key-value store on pageio's public API. README.md is a tour of it.
#pragma once

#include <pageio/pageio.hpp>

#include <atomic>
#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "check.hpp"
#include "journal.hpp"
#include "log.hpp"
#include "tree.hpp"

namespace kv {

struct Options {
  bool create = false;  // If the store does not exist.
  pageio::IoOptions io{};
  bool direct = false;
  bool background_writer = true;
  bool page_images = true;  // If false, a double-write file protects the pages instead of the log.
  std::size_t pool_bytes = std::size_t{64} << 20;
  Lsn checkpoint_after_bytes = Lsn{16} << 20;  // Of log.
};

// Thread-safe, except as noted. Failures are exceptions. Destroying a store is like a crash.
class Store {
 public:
  // Recovers, if the last run did not close.
  Store(const std::filesystem::path& path, const Options& options);

  [[nodiscard]] std::optional<std::string> get(std::string_view key) const {
    return tree_.get(key);
  }
  void scan(const KeyRange& range, const Visitor& visit) const { tree_.scan(range, visit); }

  // Others see it at once, and it is durable after the next commit.
  void put(std::string_view key, std::string_view value);
  void commit() { log_.flush(log_.end()); }

  // Shortens the log, while others go on. Puts call it when it is due.
  void checkpoint();

  // Nobody else may use the store during these.
  [[nodiscard]] Summary check() const { return check_tree(file_); }
  void close();

 private:
  Store(const std::filesystem::path& path, const Options& options, pageio::FileOptions files);

  const Lsn checkpoint_after_bytes_;
  Log log_;  // Before the pool, whose hook uses it.
  pageio::BufferPool pool_;
  pageio::File file_;
  Journal journal_;
  Tree tree_{file_, journal_};

  std::atomic<Lsn> next_chore_{checkpoint_after_bytes_ / 2};
};

}  // namespace kv
