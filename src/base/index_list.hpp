// Doubly linked lists of array indexes. The links live in an array of the owner's, so that a list
// allocates nothing, and lists that never share a member can share one array.
#pragma once

#include <cstdint>
#include <limits>
#include <span>

namespace pageio::detail {

inline constexpr std::uint32_t no_index = std::numeric_limits<std::uint32_t>::max();

struct Link {
  std::uint32_t previous;
  std::uint32_t next;
};

// Not thread-safe.
class IndexList {
 public:
  // A place in the list, which stays good while members come and go.
  struct Bookmark {
    std::uint32_t index = no_index;
    Bookmark* other = nullptr;
  };

  IndexList() = default;
  explicit IndexList(std::span<Link> links) : links_(links.data()) {}

  [[nodiscard]] bool empty() const { return size_ == 0; }
  [[nodiscard]] std::uint32_t size() const { return size_; }

  // These give no_index at the end.
  [[nodiscard]] std::uint32_t front() const { return front_; }
  [[nodiscard]] std::uint32_t back() const { return back_; }
  [[nodiscard]] std::uint32_t next(std::uint32_t index) const { return links_[index].next; }

  void push_back(std::uint32_t index) { insert(index, {.previous = back_, .next = no_index}); }
  void push_front(std::uint32_t index) { insert(index, {.previous = no_index, .next = front_}); }
  void insert_after(std::uint32_t member, std::uint32_t index) {
    insert(index, {.previous = member, .next = next(member)});
  }

  // A bookmark at `index` moves on to the next member.
  void erase(std::uint32_t index) {
    const Link link = links_[index];
    for (Bookmark* bookmark = bookmarks_; bookmark != nullptr; bookmark = bookmark->other) {
      if (bookmark->index == index) bookmark->index = link.next;
    }
    after(link.previous) = link.next;
    before(link.next) = link.previous;
    --size_;
  }

  std::uint32_t pop_front() {
    const std::uint32_t index = front_;
    erase(index);
    return index;
  }

  // Puts the bookmark at the front. It must not move or end until it has been removed.
  void add(Bookmark& bookmark) {
    bookmark = {.index = front_, .other = bookmarks_};
    bookmarks_ = &bookmark;
  }
  // It does nothing if the bookmark is another list's.
  void remove(const Bookmark& bookmark) {
    Bookmark** link = &bookmarks_;
    while (*link != nullptr && *link != &bookmark) link = &(*link)->other;
    if (*link != nullptr) *link = bookmark.other;
  }

 private:
  std::uint32_t& after(std::uint32_t i) { return i == no_index ? front_ : links_[i].next; }
  std::uint32_t& before(std::uint32_t i) { return i == no_index ? back_ : links_[i].previous; }

  void insert(std::uint32_t index, Link link) {
    links_[index] = link;
    after(link.previous) = index;
    before(link.next) = index;
    ++size_;
  }

  Link* links_ = nullptr;
  Bookmark* bookmarks_ = nullptr;
  std::uint32_t front_ = no_index;
  std::uint32_t back_ = no_index;
  std::uint32_t size_ = 0;
};

}  // namespace pageio::detail
