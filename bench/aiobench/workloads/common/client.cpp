#include "aiobench/workloads/common/client.hpp"

#include <endian.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "aiobench/base/random.hpp"

namespace aiobench {
namespace {

using pageio::BlockNumber;

constexpr std::size_t sector_bytes = 512;

// Extending a file waits for the direct writes in flight, so it should be seldom.
constexpr std::uint64_t load_extent_bytes = std::uint64_t{64} << 20;

std::uint64_t word_at(std::span<const std::byte> page, std::size_t at) {
  std::uint64_t word = 0;
  std::memcpy(&word, &page[at], sizeof word);
  return le64toh(word);
}

void set_word(std::span<std::byte> page, std::size_t at, std::uint64_t word) {
  word = htole64(word);
  std::memcpy(&page[at], &word, sizeof word);
}

pageio::ReadStream open_stream(const pageio::File& file, const Config& config,
                               const Visits& visits) {
  pageio::StreamOptions options{.combine_limit_bytes = config.combine_limit_bytes,
                                .max_gap_bytes = config.max_gap_bytes,
                                .ordered = config.ordered};
  options.io_concurrency = config.io_concurrency.value_or(options.io_concurrency);
  return std::visit([&](const auto& blocks) { return file.stream(blocks, options).value(); },
                    visits);
}

}  // namespace

std::uint64_t digest_of(std::span<const std::byte> page) {
  std::uint64_t sum = 0;
  for (std::size_t at = 0; at < page.size(); at += sector_bytes) sum += word_at(page, at);
  return sum;
}

void fill_page(std::span<std::byte> page, BlockNumber block) {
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

void spin_for(std::chrono::nanoseconds work) {
  if (work.count() == 0) return;
  const auto end = std::chrono::steady_clock::now() + work;
  while (std::chrono::steady_clock::now() < end) {
  }
}

Client::Client(const pageio::File& file, const Config& config, const Visits& visits)
    : file_(file), config_(config), visits_(visits) {
  if (config.scan == Scan::load) return;
  if (config.cache == Cache::warm) warming_ = open_stream(file, config, visits);
  stream_ = open_stream(file, config, visits);
}

void Client::warm_up() {
  while (warming_.next()) {
  }
}

void Client::run() try {
  config_.scan == Scan::load ? load() : scan();
} catch (const pageio::BadResultAccess& failure) {
  errors_.push_back(failure.error());
}

void Client::scan() {
  while (std::optional<pageio::Result<pageio::Pin>> pin = stream_.next()) {
    if (!*pin) {
      // Damage concerns one page. Anything else would only repeat itself.
      const std::error_code code = errors_.emplace_back(pin->error()).code();
      if (code != pageio::Errc::corrupt_page && code != std::errc::io_error) break;
    } else if (config_.scan == Scan::update) {
      change(std::move(**pin).write().value());
    } else {
      const pageio::ReadGuard page = std::move(**pin).read();
      visit(page.bytes());
    }
  }
}

void Client::load() {
  const auto share = std::get<pageio::BlockRange>(visits_);
  for (std::uint64_t left = share.end() - share.first(); left > 0;) {
    const std::uint64_t count = std::min(left, load_extent_bytes / config_.block_bytes);
    const BlockNumber first = file_.extend(count).value();
    for (BlockNumber block = first; block < first + count; ++block) {
      const pageio::WriteGuard page = file_.overwrite(block).value();
      fill_page(page.bytes(), block);
      visit(page.bytes());
    }
    left -= count;
  }
}

void Client::change(pageio::WriteGuard page) {
  const std::size_t at = page.bytes().size() - sector_bytes;
  set_word(page.bytes(), at, word_at(page.bytes(), at) + 1);
  page.mark_dirty();
  set_word(page.bytes(), 0, 0);  // A checksum there depends on when the page was last read.
  visit(page.bytes());
}

void Client::visit(std::span<const std::byte> page) {
  digest_ += digest_of(page);
  spin_for(config_.work);
}

}  // namespace aiobench
