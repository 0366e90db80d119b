#include "aiobench/workloads/common/page_contents.hpp"

#include <endian.h>

#include <array>
#include <cstring>

#include "aiobench/base/random.hpp"

namespace aiobench {

void set_word(std::span<std::byte> page, std::size_t at, std::uint64_t word) {
  word = htole64(word);
  std::memcpy(&page[at], &word, sizeof word);
}

std::uint64_t digest_of(std::span<const std::byte> page) {
  std::uint64_t sum = 0;
  for (std::size_t at = 0; at < page.size(); at += sector_bytes) sum += word_at(page, at);
  return sum;
}

void change_page(std::span<std::byte> page) {
  const std::size_t at = page.size() - sector_bytes;
  set_word(page, at, word_at(page, at) + 1);
}

void fill_page(std::span<std::byte> page, pageio::BlockNumber block) {
  static const auto noise = [] {
    std::array<std::uint64_t, pageio::max_page_bytes / 8> words{};
    for (std::size_t i = 0; i < words.size(); ++i) words[i] = random_bits(0, i);
    return words;
  }();
  std::memcpy(page.data(), noise.data(), page.size());
  for (std::size_t at = 0; at < page.size(); at += sector_bytes) {
    set_word(page, at, random_bits(block, at));
  }
}

}  // namespace aiobench
