#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <functional>
#include <vector>

namespace pageio::detail {

// Hands out the lowest free number, so that numbers taken in a row tend to be neighbours. It
// needs two bits for each, and only `grow_to` allocates. Not thread-safe.
class LowestFirst {
 public:
  [[nodiscard]] std::uint64_t size() const { return size_; }
  [[nodiscard]] std::uint64_t free_count() const { return free_count_; }

  // The new numbers are free.
  void grow_to(std::uint64_t size) {
    words_.resize((size + 63) / 64);
    heap_.reserve(words_.capacity());
    while (size_ < size) give(size_++);
  }

  // One more than the highest number that is taken, or 0.
  [[nodiscard]] std::uint64_t end_of_taken() const {
    for (std::uint64_t first = (size_ + 63) / 64 * 64; first > 0;) {
      first -= 64;
      const std::uint64_t taken = ~words_[first / 64] & lowest_bits(size_ - first);
      if (taken != 0) return first + 64 - static_cast<unsigned>(std::countl_zero(taken));
    }
    return 0;
  }

  // The numbers from `size` on must be free.
  void shrink_to(std::uint64_t size) noexcept {
    for (std::uint64_t word = size / 64; word < words_.size(); ++word) {
      words_[word] &= lowest_bits(size - std::min(size, 64 * word));
    }
    std::erase_if(heap_, [&](std::uint64_t word) { return words_[word] == 0; });
    std::ranges::make_heap(heap_, std::greater());
    free_count_ -= size_ - size;
    size_ = size;
  }

  // One must be free.
  std::uint64_t take() {
    std::uint64_t& word = words_[heap_.front()];
    const std::uint64_t number =
        (64 * heap_.front()) + static_cast<unsigned>(std::countr_zero(word));
    word &= word - 1;
    if (word == 0) {
      std::ranges::pop_heap(heap_, std::greater());
      heap_.pop_back();
    }
    --free_count_;
    return number;
  }

  void give(std::uint64_t number) noexcept {
    std::uint64_t& word = words_[number / 64];
    if (word == 0) {
      heap_.push_back(number / 64);
      std::ranges::push_heap(heap_, std::greater());
    }
    word |= std::uint64_t{1} << (number % 64);
    ++free_count_;
  }

 private:
  static std::uint64_t lowest_bits(std::uint64_t count) {
    return count >= 64 ? ~std::uint64_t{0} : (std::uint64_t{1} << count) - 1;
  }

  std::vector<std::uint64_t> words_;  // A bit is set for each free number.
  std::vector<std::uint64_t> heap_;   // The words that are not 0.
  std::uint64_t size_ = 0;
  std::uint64_t free_count_ = 0;
};

}  // namespace pageio::detail
