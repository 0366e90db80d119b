// What a WriteGuard costs, on pages that are in the pool.
#include <unistd.h>

#include <pageio/pageio.hpp>

#include "micro/suite.hpp"

namespace micro {
namespace {

using pageio::BlockNumber;

// Every page is clean. There are too many for the CPU's caches, unless a benchmark keeps to a few.
struct CleanPool {
  static constexpr BlockNumber pages = 32768;
  static constexpr BlockNumber few_pages = 16;

  CleanPool() {
    const std::filesystem::path path =
        data_file().path.string() + ".changes-" + std::to_string(::getpid());
    file = pool.open_file(path, {.mode = pageio::OpenMode::create_new}).value();
    remove(path);
    file.extend(pages).value();
    for (BlockNumber block = 0; block < pages; ++block) file.pin(block).value();
  }
  CleanPool(const CleanPool&) = delete;
  CleanPool& operator=(const CleanPool&) = delete;
  ~CleanPool() { (void)file.discard(); }

  // Every block comes once in each round.
  void change(BlockNumber turn) const {
    pageio::WriteGuard page = file.write(turn * 2654435761U % pages).value();
    page.bytes()[100] = static_cast<std::byte>(turn);
    page.mark_dirty();
  }

  pageio::BufferPool pool = pageio::BufferPool::open({.pool_bytes = pages * page_bytes}).value();
  pageio::File file;
};

void change_clean_page(benchmark::State& state) {
  const CleanPool rig;
  for (BlockNumber turn = 0; state.KeepRunning(); ++turn) rig.change(turn);
}

void change_dirty_page(benchmark::State& state) {
  const CleanPool rig;
  for (BlockNumber turn = 0; turn < CleanPool::pages; ++turn) rig.change(turn);
  for (BlockNumber turn = 0; state.KeepRunning(); ++turn) rig.change(turn);
}

void change_nothing(benchmark::State& state) {
  const CleanPool rig;
  for (BlockNumber turn = 0; state.KeepRunning(); ++turn)
    rig.file.write(turn % CleanPool::few_pages).value();
}

void overwrite_cached_page(benchmark::State& state) {
  const CleanPool rig;
  for (BlockNumber turn = 0; state.KeepRunning(); ++turn)
    rig.file.overwrite(turn % CleanPool::few_pages).value();
}

}  // namespace

void register_changes() {
  benchmark::RegisterBenchmark("change/clean_page", change_clean_page)
      ->Iterations(CleanPool::pages);
  benchmark::RegisterBenchmark("change/dirty_page", change_dirty_page);
  benchmark::RegisterBenchmark("change/nothing", change_nothing);
  benchmark::RegisterBenchmark("change/overwrite", overwrite_cached_page);
}

}  // namespace micro
