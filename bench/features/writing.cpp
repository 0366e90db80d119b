// Changes to files: their size, and pages until they are durable.
#include "features/interfaces.hpp"

namespace features {
namespace {

constexpr std::uint64_t written_bytes = 128 * mib;

template <class Pool>
void create_in(Pool& pool) {
  remove(scratch_path("grown"));
  pool.open(scratch_path("grown"), Access::create);
}

void add_sizes(const std::string& input, std::int64_t turns, std::uint64_t pages) {
  add_for_all("extend/" + input, turns, {}, [=](State& state, auto open) {
    auto pool = open();
    create_in(pool);
    time(state, [&](std::uint64_t) { pool.extend(pages); });
  });
  add_for_all("truncate/" + input, turns, {}, [=](State& state, auto open) {
    auto pool = open();
    create_in(pool);
    time(state, [&] { pool.extend(pages); }, [&](std::uint64_t) { pool.truncate(0); });
  });
  add_for_all("truncate_written/" + input, turns / 20, {}, [=](State& state, auto open) {
    auto pool = open();
    create_in(pool);
    const auto fill = [&] {
      pool.extend(pages);
      for (BlockNumber block = 0; block < pages; ++block) pool.overwrite(block, 1);
      pool.flush();
    };
    time(state, fill, [&](std::uint64_t) { pool.truncate(0); });
  });
}

void add_load(const std::string& input, Shape shape, std::uint64_t bytes) {
  add_for_all("load/" + input, 2, shape, [=](State& state, auto open) {
    auto pool = open();
    create_in(pool);
    const auto empty = [&] {
      pool.truncate(0);
      pool.flush();
    };
    time(state, empty, [&](std::uint64_t turn) {
      pool.extend(bytes / shape.page_bytes);
      for (BlockNumber block = 0; block < bytes / shape.page_bytes; ++block)
        pool.overwrite(block, filler_of(turn));
      pool.flush();
    });
  });
}

// Scattered pages of a durable file are overwritten, and made durable.
void add_flush(const std::string& input, std::int64_t turns, Shape shape, std::size_t pages) {
  add_for_all("flush/" + input, turns, shape, [=](State& state, auto open) {
    auto pool = open();
    pool.open(file_of(written_bytes), Access::write);
    time(state, [&](std::uint64_t turn) {
      for (const BlockNumber block :
           scattered_blocks(turn * pages, pages, written_bytes / shape.page_bytes))
        pool.overwrite(block, filler_of(turn));
      pool.flush();
    });
  });
}

// One page of each of the `changed` files is dirty.
void add_checkpoint(const std::string& input, std::int64_t turns, std::size_t files,
                    std::size_t changed) {
  add_for_all("checkpoint/" + input, turns, {}, [=](State& state, auto open) {
    auto pool = open();
    for (std::size_t file = 1; file <= files; ++file)
      pool.open(file_of(8 * kib, file), Access::write);
    time(state, [&](std::uint64_t turn) {
      for (std::size_t file = 0; file < changed; ++file) pool.overwrite(0, filler_of(turn), file);
      pool.checkpoint();
    });
  });
}

const Rows writing_rows([] {
  add_sizes("1_page", 2000, 1);
  add_sizes("1000_pages", 100, 1000);
  add_load("1k_pages", {16384, kib}, 64 * mib);
  add_load("8k_pages", {2048}, 64 * mib);
  add_load("64k_pages", {256, 64 * kib}, 64 * mib);
  add_load("16_frames", {16}, 16 * mib);
  add_flush("1_page", 100, {}, 1);
  add_flush("100_pages", 10, {}, 100);
  add_flush("4000_pages", 2, {}, 4000);
  add_flush("1k_pages", 2, {16384, kib}, 4000);
  add_flush("64k_pages", 2, {2048, 64 * kib}, 500);
  add_flush("16_frames", 2, {16}, 1000);
  add_checkpoint("idle_10000_files", 10000, 10000, 0);
  add_checkpoint("1_file", 100, 1, 1);
  add_checkpoint("1_of_10000_files", 100, 10000, 1);
  add_checkpoint("1000_files", 2, 1000, 1000);
  add_checkpoint("10000_files", 1, 10000, 10000);
});

}  // namespace
}  // namespace features
