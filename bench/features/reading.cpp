// Pages that are not in the pool: misses, streams and prefetches. They come from the page cache,
// or with direct I/O from the device.
#include <bit>

#include "features/interfaces.hpp"

namespace features {
namespace {

constexpr std::uint64_t file_bytes = 256 * mib;
constexpr Shape small_pages{16, kib};
constexpr Shape large_pages{512, 64 * kib};
constexpr Shape modest{2048};

// Times `read(pool, turn, the file's pages)`, once the pool is full.
template <class Read>
void add_reads(const std::string& name, std::int64_t turns, Shape shape, Access access, Read read) {
  add_for_all(name, turns, shape, [=](State& state, auto open) {
    auto pool = open();
    pool.open(file_of(file_bytes), access);
    const std::uint64_t pages = file_bytes / shape.page_bytes;
    pool.scan_range(pages - shape.frames, pages);
    time(state, [&](std::uint64_t turn) { read(pool, turn, pages); });
  });
}

void add_misses() {
  const auto miss = [](auto& pool, std::uint64_t turn, std::uint64_t pages) {
    pool.read(scattered(turn, pages));
  };
  add_reads("miss/1k_pages", 100'000, small_pages, Access::read, miss);
  add_reads("miss/8k_pages", 30'000, modest, Access::read, miss);
  add_reads("miss/64k_pages", 4000, large_pages, Access::read, miss);
  add_reads("miss/direct", 500, modest, Access::direct, miss);
  add_for_all("miss/10000_files", 30'000, modest, [](State& state, auto open) {
    auto pool = open();
    for (std::size_t file = 1; file <= 10000; ++file) pool.open(file_of(8 * kib, file));
    const auto read = [&](std::uint64_t turn) { pool.read(0, turn % 10000); };
    for (std::uint64_t turn = 0; turn < 10000; ++turn) read(turn);
    time(state, read);
  });
}

// Each turn is a new stream, of `count` blocks.
void add_streams(const std::string& input, std::int64_t turns, std::size_t count, Shape shape,
                 Access access) {
  add_reads("stream_range/" + input, turns, shape, access,
            [=](auto& pool, std::uint64_t turn, std::uint64_t pages) {
              const std::uint64_t stride = std::bit_ceil(count);
              const BlockNumber first = stride * scattered(turn, pages / stride);
              pool.scan_range(first, first + count);
            });
  add_reads("stream_list/" + input, turns, shape, access,
            [=](auto& pool, std::uint64_t turn, std::uint64_t pages) {
              pool.scan_list(scattered_blocks(turn * count, count, pages));
            });
  add_reads("stream_callback/" + input, turns, shape, access,
            [=](auto& pool, std::uint64_t turn, std::uint64_t pages) {
              pool.scan_callback(scattered_blocks(turn * count, count, pages));
            });
}

void add_prefetches(const std::string& input, std::int64_t turns, std::size_t count,
                    Access access) {
  add_reads("prefetch/" + input, turns, modest, access,
            [=](auto& pool, std::uint64_t turn, std::uint64_t pages) {
              pool.read_batch(scattered_blocks(turn * count, count, pages));
            });
}

const Rows reading_rows([] {
  add_misses();
  add_streams("3_blocks", 5000, 3, modest, Access::read);
  add_streams("3_blocks_direct", 200, 3, modest, Access::direct);
  add_streams("1k_pages", 4, 16384, {16384, kib}, Access::read);
  add_streams("8k_pages", 8, 4096, modest, Access::read);
  add_streams("64k_pages", 8, 1024, large_pages, Access::read);
  add_streams("16_frames", 8, 4096, {16}, Access::read);
  add_streams("8k_pages_direct", 2, 4096, modest, Access::direct);
  add_prefetches("3_blocks", 5000, 3, Access::read);
  add_prefetches("3_blocks_direct", 200, 3, Access::direct);
  add_prefetches("256_blocks", 100, 256, Access::read);
  add_prefetches("256_blocks_direct", 20, 256, Access::direct);
});

}  // namespace
}  // namespace features
