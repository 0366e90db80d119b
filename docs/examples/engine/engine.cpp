// Writes a page and reads it back, with each method, and says how that went.
#include <pageio/pageio.hpp>

#include <iostream>

namespace {

using namespace pageio;

Result<int> count_runs(Method method) {
  Result<BufferPool> pool = BufferPool::open({.pool_bytes = 1 << 20, .io = {.method = method}});
  if (!pool) return pool.error();
  const FileOptions options{.mode = OpenMode::create, .checksum = Checksum::crc32c(/*offset=*/0)};
  const File file = pool->open_file("engine.dat", options).value();
  file.grow_to(1).value();

  WriteGuard page = file.write(0).value();
  const int runs = std::to_integer<int>(page.bytes()[100]) + 1;
  page.bytes()[100] = static_cast<std::byte>(runs);
  page.mark_dirty();
  page.release();

  pool->close().value();  // Without this or a checkpoint, the change would be dropped.
  return runs;
}

}  // namespace

int main() try {
  for (const Method method : {Method::sync, Method::worker, Method::io_uring}) {
    const Result<int> runs = count_runs(method);
    std::cout << to_string(method) << ": "
              << (runs ? "run " + std::to_string(*runs) : runs.error().message()) << '\n';
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
