// The only way in which pages change: a record goes to the log, and is then applied by the same
// code that recovery uses.
//
// A page's record is its whole image whenever the pool says that it needs one. Recovery starts each
// page from an image, and so never reads what the disk holds, which a power cut may have torn.
#pragma once

#include <pageio/pageio.hpp>

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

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

  static void redo(const pageio::File& file, const std::vector<std::string>& records);

 private:
  Log& log_;
};

}  // namespace kv
