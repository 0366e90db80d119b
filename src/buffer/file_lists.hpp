// Which of one partition's frames hold each file's pages.
//
// A file has lists here only while it has a page in the partition, so a file that is not in use
// costs nothing, and there is never need of more lists than there are frames.
#pragma once

#include <cstdint>
#include <span>
#include <utility>

#include "base/index_list.hpp"

namespace pageio::detail {

// Not thread-safe. It does not allocate.
class FileLists {
 public:
  // Frames join at the front, so a walk meets none that came after its start, and always ends.
  struct Lists {
    IndexList all;
    IndexList dirty;  // Those that are dirty or being written.
    std::uint64_t file_id;
    Lists* next;  // In its bucket, or among the free ones.
  };

  struct Memory {
    std::span<Lists> lists;     // One for each frame that the partition may have.
    std::span<Lists*> buckets;  // All null, and a power of two of them.
    std::span<Link> all_links;
    std::span<Link> dirty_links;
  };

  explicit FileLists(const Memory& memory) : memory_(memory) {}

  // Null if the file has no page here.
  [[nodiscard]] Lists* find(std::uint64_t file_id) const { return *link_to(file_id); }

  void add(std::uint64_t file_id, std::uint32_t frame) {
    Lists*& lists = *link_to(file_id);
    if (lists == nullptr) {
      lists = free_ != nullptr ? std::exchange(free_, free_->next) : &memory_.lists[touched_++];
      *lists = {IndexList(memory_.all_links), IndexList(memory_.dirty_links), file_id, nullptr};
    }
    lists->all.push_front(frame);
  }

  // The frame must have left the dirty list.
  void remove(std::uint64_t file_id, std::uint32_t frame) {
    Lists** link = link_to(file_id);
    Lists& lists = **link;
    lists.all.erase(frame);
    if (lists.all.empty()) *link = std::exchange(lists.next, std::exchange(free_, &lists));
  }

 private:
  [[nodiscard]] Lists** link_to(std::uint64_t file_id) const {
    Lists** link = &memory_.buckets[file_id & (memory_.buckets.size() - 1)];
    while (*link != nullptr && (*link)->file_id != file_id) link = &(*link)->next;
    return link;
  }

  Memory memory_;
  Lists* free_ = nullptr;
  std::uint32_t touched_ = 0;
};

}  // namespace pageio::detail
