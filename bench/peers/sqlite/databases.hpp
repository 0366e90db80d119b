// The two databases of the comparison. They have the same rows, in pages of 4 KiB:
//
//   orders(id, customer, amount, note)  Half of the file, with an index on the random customer.
//   events(id, key, payload)            A fifth, with an index on the random key.
//   documents(id, body)                 The rest, in blobs of 12 to 28 KB.
//
// In the aged one the tables grew together and some rows were deleted, so the pages of each lie
// among those of the others. The fresh one is its VACUUM INTO, in which each table is contiguous.
#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "aiobench/base/random.hpp"

namespace peers::sqlite {

inline constexpr std::array<std::string_view, 2> database_names{"aged", "fresh"};

// Customers and the keys of events are spread evenly below this.
inline constexpr std::uint64_t key_limit = std::uint64_t{1} << 31;

struct Database {
  std::string name;
  std::filesystem::path path;
  std::uint64_t last_order = 0;  // Ids run from 1 to this, but for those that were deleted.
};

// Makes those that are not in `folder` already, at about `bytes` each. The same size always gives
// the same rows.
std::vector<Database> provide_databases(const std::filesystem::path& folder, std::uint64_t bytes);

// Seeded values for rows.
class Values : public aiobench::RandomSequence {
 public:
  explicit Values(std::uint64_t seed);

  std::uint64_t key() { return below(key_limit); }
  std::span<const char> note() { return bytes(180, 340); }
  std::span<const char> payload() { return bytes(60, 140); }
  std::span<const char> body() { return bytes(12'000, 28'000); }

 private:
  std::span<const char> bytes(std::size_t least, std::size_t most);

  std::vector<char> noise_;
};

}  // namespace peers::sqlite
