// Files for tests, made and read without the pool.
#pragma once

#include <pageio/checksum.hpp>

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace pageio::test {

using Bytes = std::vector<std::byte>;

class TempDir {
 public:
  TempDir();
  explicit TempDir(const std::filesystem::path& parent);
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;
  ~TempDir();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  std::filesystem::path operator/(const std::filesystem::path& name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

// For tests that make thousands of files, or sync thousands of times, and do not test the device.
inline constexpr const char* in_memory = "/dev/shm";

Bytes random_bytes(std::size_t size, std::uint64_t seed);

// Random pages with valid checksums.
void make_pages(const std::filesystem::path& path, std::uint64_t pages, std::size_t page_bytes,
                Checksum checksum, BlockNumber first_block = 0);

Bytes pread_bytes(const std::filesystem::path& path, std::uint64_t offset, std::size_t size);
void pwrite_bytes(const std::filesystem::path& path, std::uint64_t offset, const Bytes& bytes);

// Doing it twice mends it.
void flip_bit(const std::filesystem::path& path, std::uint64_t offset);

void evict_from_page_cache(const std::filesystem::path& path);

std::string read_text(const std::filesystem::path& path);
void write_text(const std::filesystem::path& path, const std::string& text);

}  // namespace pageio::test
