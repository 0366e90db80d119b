// Reads the pages that release 0.1 stored with each checksum.
//
// Byte i of each is i mod 251, but for the checksum. The last of a file's three was never written.
#include <pageio/pageio.hpp>

#include <filesystem>
#include <iostream>

namespace {

bool is_whole(const pageio::BufferPool& pool, const std::filesystem::path& path,
              pageio::Checksum checksum) {
  const pageio::File file = pool.open_file(path, {.checksum = checksum}).value();
  bool whole = file.block_count() == 3;
  for (pageio::BlockNumber block = 0; block < 3; ++block) {
    const pageio::ReadGuard page = file.read(block).value();
    for (std::size_t i = checksum.offset() + checksum.field_bytes(); i < page.bytes().size(); ++i) {
      whole &= std::to_integer<std::size_t>(page.bytes()[i]) == (block < 2 ? i % 251 : 0);
    }
  }
  if (!whole) std::cerr << path << " has other bytes than were stored\n";
  return whole;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) return 2;
  const std::filesystem::path stored = argv[1];
  const auto pool = pageio::BufferPool::open().value();
  const bool whole = is_whole(pool, stored / "crc32c.dat", pageio::Checksum::crc32c(16, 7)) &&
                     is_whole(pool, stored / "postgres.dat", pageio::Checksum::postgres());
  return whole ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
