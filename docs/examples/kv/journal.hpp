// The only way in which pages change: a record goes to the log, and is then applied by the same
// code that recovery uses.
//
// A page's record is its whole image whenever the pool says that it needs one. Recovery starts each
// page from an image, and so never reads what the disk holds, which a power cut may have torn.
// With a double-write file no page is torn, so only splits log images.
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

  Journal(Log& log, bool page_images) : log_(log), page_images_(page_images) {}

  // After a crash, either all of the pages have changed or none.
  void replace(std::initializer_list<Replacement> changes);

  // The leaf must have room.
  void put(pageio::WriteGuard& leaf, std::string_view key, std::string_view value);

  static void redo(const pageio::File& file, const std::vector<std::string>& records);

 private:
  Log& log_;
  const bool page_images_;
};

}  // namespace kv
