// The blocks that a stream has been given and has not yet handed over.
#pragma once

#include <bit>
#include <cstdint>
#include <memory>
#include <vector>

#include "buffer/frame.hpp"
#include "file/open_file.hpp"

namespace pageio::detail {

using Position = std::uint64_t;  // Counts blocks from the start of a run.

struct Entry {
  enum class Stage : std::uint8_t {
    passive,  // The stream does not read it: it is present, somebody's reading it, or it must fail.
    planned,
    started,
    delivered,  // Out of turn, by an unordered stream.
  };

  // Copies the pointer only if it differs, since files are shared among threads.
  void set(const std::shared_ptr<OpenFile>& owner, BlockNumber number, std::uint64_t item_tag) {
    if (file != owner) file = owner;
    block = number;
    tag = item_tag;
    stage = Stage::passive;
    frame = nullptr;
    lead_units = 0;
  }

  std::shared_ptr<OpenFile> file;
  BlockNumber block = 0;
  std::uint64_t tag = 0;
  IoWaitRef wait_ref{};    // Once started.
  Frame* frame = nullptr;  // Where its read went. By now the frame may hold another page.
  Stage stage = Stage::passive;
  // For the earliest entry of a request, which counts as in flight until then: its Device units.
  std::uint16_t lead_units = 0;
};

// A ring. It allocates once, and constructs entries only as it first reaches them.
class Window {
 public:
  explicit Window(std::uint32_t capacity) : mask_(std::bit_ceil(capacity) - 1) {
    entries_.reserve(mask_ + 1);
  }

  [[nodiscard]] Position head() const { return head_; }
  [[nodiscard]] Position tail() const { return tail_; }
  [[nodiscard]] std::uint32_t size() const { return static_cast<std::uint32_t>(tail_ - head_); }
  [[nodiscard]] bool empty() const { return head_ == tail_; }

  Entry& operator[](Position position) { return entries_[position & mask_]; }
  Entry& front() { return (*this)[head_]; }

  // The entry that `push` will add.
  Entry& spare() {
    return (tail_ & mask_) == entries_.size() ? entries_.emplace_back() : (*this)[tail_];
  }
  void push() { ++tail_; }
  void pop() { ++head_; }
  void clear() { head_ = tail_ = 0; }

 private:
  std::vector<Entry> entries_;
  Position mask_;
  Position head_ = 0;
  Position tail_ = 0;
};

}  // namespace pageio::detail
