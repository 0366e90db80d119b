// The only way in which pages change: a record goes to the log, and is then applied by the same
// code that recovery uses.
//
// A page's first record in each log file is its whole image. Recovery therefore never needs what
// the disk holds for that page, which a power cut may have torn.
#pragma once

#include <pageio/pageio.hpp>

#include <initializer_list>
#include <mutex>
#include <string_view>
#include <unordered_set>

#include "log.hpp"
#include "node.hpp"

namespace kv {

// Thread-safe.
class Journal {
 public:
  struct Replacement {
    pageio::WriteGuard& page;
    const Node& node;
  };

  explicit Journal(Log& log) : log_(log) {}

  // After a crash, either all of the pages have changed or none.
  void replace(std::initializer_list<Replacement> changes);

  // The leaf must have room.
  void put(pageio::WriteGuard& leaf, std::string_view key, std::string_view value);

  // The start of a checkpoint. Once the pool's is done, no earlier record is needed.
  void switch_files();

  static void redo(const pageio::File& file, std::string_view record);

 private:
  Log& log_;
  std::mutex mutex_;  // Keeps `imaged_` in step with the log.
  std::unordered_set<BlockNumber> imaged_;
};

}  // namespace kv
