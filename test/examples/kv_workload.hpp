// Writers for the kv store whose puts follow from their numbers, so that whatever a crash leaves
// can be compared with what was acknowledged.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <map>
#include <string>

#include "kv/store.hpp"

namespace pageio::test {

using Pairs = std::map<std::string, std::string>;

inline Pairs pairs_in(const kv::Store& store, const kv::KeyRange& range = {}) {
  Pairs pairs;
  store.scan(range, [&](std::string_view key, std::string_view value) {
    EXPECT_TRUE(pairs.empty() || pairs.rbegin()->first < key) << key;
    pairs.emplace(key, value);
  });
  return pairs;
}

// It may live in memory that a parent shares with the child that it kills.
struct KvWriter {
  // Long keys make a deep tree out of few. Some come again, with another value.
  [[nodiscard]] std::pair<std::string, std::string> pair(std::uint64_t n) const {
    const std::uint64_t mixed = (n * 0x9E3779B97F4A7C15) >> 32;
    return {name + std::to_string(mixed % key_count) + std::string(200, 'k'),
            std::to_string(n) + ' ' + std::string((mixed >> 16) % 600, 'v')};
  }

  void step(kv::Store& store) {
    const std::uint64_t n = started++;
    const auto [key, value] = pair(n);
    store.put(key, value);
    if (n % 3 != 0) return;
    store.commit();
    acknowledged = n + 1;
  }

  // The store must hold exactly its first puts, and at least those acknowledged. It goes on there.
  testing::AssertionResult resume(const kv::Store& store) {
    const Pairs found = pairs_in(store, {std::string{name}, std::string{name, '\x7F'}});
    std::uint64_t count = 0;
    for (const auto& [key, value] : found)
      count = std::max<std::uint64_t>(count, stoull(value) + 1);
    if (count < acknowledged || count > started) {
      return testing::AssertionFailure() << "the store has " << count << " puts, of " << started
                                         << " started and " << acknowledged << " acknowledged";
    }
    Pairs model;
    for (std::uint64_t n = count; n-- > 0 && model.size() < key_count;) model.insert(pair(n));
    if (found != model)
      return testing::AssertionFailure() << "the first " << count << " puts differ";
    started = acknowledged = count;
    return testing::AssertionSuccess();
  }

  char name = 'a';
  std::uint64_t key_count = 200;
  std::atomic<std::uint64_t> started{0};
  std::atomic<std::uint64_t> acknowledged{0};
};

inline kv::Options small_kv(IoOptions io) {
  return {.create = true,
          .io = std::move(io),
          .pool_bytes = 32 * kv::page_bytes,
          .checkpoint_after_bytes = 64 << 10};
}

}  // namespace pageio::test
