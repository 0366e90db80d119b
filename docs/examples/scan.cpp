// Writes a hundred pages to the file that the argument names, and scans them.
#include <pageio/pageio.hpp>

#include <iostream>

using namespace pageio;

namespace {

void fill(const std::filesystem::path& path) {
  std::filesystem::remove(path);
  BufferPool pool = BufferPool::open().value();
  const File file =
      pool.open_file(path, {.mode = OpenMode::create, .checksum = Checksum::crc32c(0)}).value();
  for (BlockNumber block = file.extend(100).value(); block < file.block_count(); ++block) {
    WriteGuard page = file.write(block).value();
    page.bytes()[100] = static_cast<std::byte>(block);
    page.mark_dirty();
  }
  pool.close().value();
}

int scan(const std::filesystem::path& path) {
  BufferPool pool = BufferPool::open({.pool_bytes = 256 << 20}).value();
  File file = pool.open_file(path, {.checksum = Checksum::crc32c(/*offset=*/0)}).value();
  ReadStream pages = file.stream(BlockRange::between(0, file.block_count())).value();
  int sum = 0;
  while (std::optional<Result<Pin>> pin = pages.next()) {  // Each page has been verified.
    const ReadGuard page = std::move(*pin).value().read();
    sum += std::to_integer<int>(page.bytes()[100]);
  }
  file.close().value();
  pool.close().value();
  return sum;
}

}  // namespace

int main(int argc, char** argv) try {
  const std::filesystem::path path = argc > 1 ? argv[1] : "orders.dat";
  fill(path);
  std::cout << "sum " << scan(path) << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
