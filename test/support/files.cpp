#include "support/files.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <functional>
#include <random>
#include <sstream>
#include <stdexcept>
#include <utility>

#include "os/descriptor.hpp"

namespace pageio::test {
namespace {

os::Descriptor open_or_throw(const std::filesystem::path& path, int flags) {
  return os::Descriptor::adopt(::open(path.c_str(), flags | O_CLOEXEC, 0644), "open", path).value();
}

}  // namespace

TempDir::TempDir() : TempDir(std::filesystem::temp_directory_path()) {}

TempDir::TempDir(const std::filesystem::path& parent) {
  std::string name = parent / "pageio-XXXXXX";
  if (::mkdtemp(name.data()) == nullptr) throw std::runtime_error("cannot make " + name);
  path_ = name;
}

TempDir::~TempDir() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

Bytes random_bytes(std::size_t size, std::uint64_t seed) {
  std::vector<std::uint64_t> words((size / 8) + 1);
  std::ranges::generate(words, std::mt19937_64(seed));
  Bytes bytes(size);
  if (size > 0) std::memcpy(bytes.data(), words.data(), size);
  return bytes;
}

void make_pages(const std::filesystem::path& path, std::uint64_t pages, std::size_t page_bytes,
                Checksum checksum, BlockNumber first_block) {
  Bytes bytes = random_bytes(pages * page_bytes, std::hash<std::string>()(path.filename()));
  for (BlockNumber block = 0; block < pages; ++block) {
    checksum.stamp(std::span(bytes).subspan(block * page_bytes, page_bytes), first_block + block);
  }
  pwrite_bytes(path, 0, bytes);
}

Bytes pread_bytes(const std::filesystem::path& path, std::uint64_t offset, std::size_t size) {
  Bytes bytes(size);
  const ssize_t count =
      ::pread(open_or_throw(path, O_RDONLY).get(), bytes.data(), size, static_cast<off_t>(offset));
  if (!std::cmp_equal(count, size)) throw std::runtime_error("short read of " + path.string());
  return bytes;
}

void pwrite_bytes(const std::filesystem::path& path, std::uint64_t offset, const Bytes& bytes) {
  const ssize_t count = ::pwrite(open_or_throw(path, O_WRONLY | O_CREAT).get(), bytes.data(),
                                 bytes.size(), static_cast<off_t>(offset));
  if (!std::cmp_equal(count, bytes.size()))
    throw std::runtime_error("cannot write " + path.string());
}

void flip_bit(const std::filesystem::path& path, std::uint64_t offset) {
  pwrite_bytes(path, offset, {pread_bytes(path, offset, 1)[0] ^ std::byte{0x10}});
}

void evict_from_page_cache(const std::filesystem::path& path) {
  const os::Descriptor file = open_or_throw(path, O_RDONLY);
  ::fdatasync(file.get());
  ::posix_fadvise(file.get(), 0, 0, POSIX_FADV_DONTNEED);
}

std::string read_text(const std::filesystem::path& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

void write_text(const std::filesystem::path& path, const std::string& text) {
  std::filesystem::create_directories(path.parent_path());
  std::ofstream(path) << text;
}

}  // namespace pageio::test
