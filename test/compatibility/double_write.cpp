// Repairs a folder that crashed with a double-write file. Each format's sample has the same story.
//
// The table has six pages of 1 KiB, and byte 100 of each says how often it was written. Pages 1, 2,
// 3 and 5 fail their checksums. Page 1 has two copies, page 2's was retired by a sync, page 3 has
// one, and page 5 was in its first write.
#include <pageio/pageio.hpp>

#include <filesystem>
#include <iostream>

int main(int argc, char** argv) try {
  namespace fs = std::filesystem;
  if (argc != 2) return 2;
  const fs::path folder = fs::path(argv[1]).filename() += ".tmp";
  fs::remove_all(folder);
  fs::copy(argv[1], folder, fs::copy_options::recursive);
  const auto pool =
      pageio::BufferPool::open(
          {.pool_bytes = 1 << 20, .page_bytes = 1024, .double_write_path = folder / "copies"})
          .value();
  const auto file =
      pool.open_file(folder / "data/table", {.mode = pageio::OpenMode::read_write,
                                             .checksum = pageio::Checksum::crc32c(0, 7)})
          .value();
  for (pageio::BlockNumber block = 0; block < file.block_count(); ++block) {
    const auto page = file.read(block);
    std::cout << (page ? std::to_string(std::to_integer<int>(page->bytes()[100])) : "damaged")
              << ';';
  }
  fs::remove_all(folder);
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
