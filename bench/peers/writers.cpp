// Everybody who writes: a new file from start to end, and then scattered pages of it. Each time
// includes the sync.
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <random>
#include <ranges>

#include "aiobench/os/scratch_file.hpp"
#include "aiobench/workloads/common/page_contents.hpp"
#include "aiobench/workloads/common/pool_workload.hpp"
#include "aiobench/workloads/registry.hpp"
#include "peers/contenders.hpp"
#include "peers/fio.hpp"

namespace peers {
namespace {

using namespace aiobench;

// An eighth of the pages, in random order. No two are neighbours, so nobody can merge them.
BlockList scattered_blocks(std::uint64_t pages) {
  BlockList blocks(pages / 2);
  std::ranges::generate(blocks, [next = pageio::BlockNumber{0}]() mutable { return 2 * next++; });
  std::ranges::shuffle(blocks, std::mt19937_64(1));
  blocks.resize(pages / 8);
  return blocks;
}

// A file without a name would get no copies.
Times write_with_pageio(const std::filesystem::path& path, std::uint64_t pages, Config config,
                        bool repairs) {
  std::ofstream(path).close();
  config.workload = workload_named("load");
  const AccessPattern pattern = make_pattern(config, {pages, /*seed=*/1});
  config.pool_bytes = config.workload->pool_bytes(config, pattern);
  const auto open = [&] {
    Config chosen = config;
    chosen.repairs_torn_pages = repairs;
    return Rig::open(chosen, {.path = path}).value();
  };
  Rig rig = open();
  const Measurement load = measure(rig, config, pattern);
  if (!load.errors.empty()) throw pageio::BadResultAccess(load.errors[0]);

  rig.pool.close().value();
  config.pool_bytes = pages * page_bytes / 4;
  rig = open();
  for (const pageio::BlockNumber block : scattered_blocks(pages)) {
    const pageio::WriteGuard page = rig.file.overwrite(block).value();
    fill_page(page.bytes(), block + 1);
  }
  const Seconds workers_before = rig.pool.stats().workers.cpu_time;
  Cost checkpoint = cost_of([&] { rig.pool.checkpoint().value(); });
  checkpoint.cpu_ns += Cost::of({}, rig.pool.stats().workers.cpu_time - workers_before).cpu_ns;
  rig.pool.close().value();
  std::filesystem::remove(path);
  return {Cost::of(load.wall, load.cpu), checkpoint};
}

Times write_with_pwrite(const ScratchFile& scratch, std::uint64_t pages) {
  const auto write_and_sync = [&](const auto& blocks) {
    alignas(64) std::array<std::byte, page_bytes> page{};
    for (const pageio::BlockNumber block : blocks) {
      fill_page(page, block);
      const auto offset = static_cast<off_t>(block * page_bytes);
      if (std::cmp_not_equal(::pwrite(scratch.descriptor(), page.data(), page_bytes, offset),
                             page_bytes)) {
        fail_with_errno(scratch.path(), "write");
      }
    }
    if (::fsync(scratch.descriptor()) != 0) fail_with_errno(scratch.path(), "sync");
  };
  const BlockList scattered = scattered_blocks(pages);
  return {cost_of([&] { write_and_sync(std::views::iota(pageio::BlockNumber{0}, pages)); }),
          cost_of([&] { write_and_sync(scattered); })};
}

Times write_with_fio(const std::filesystem::path& directory, std::uint64_t pages,
                     FioSettings settings) {
  const auto run = [&](int depth, Command flags) {
    flags.insert(flags.end(), {"--filename=written", "--end_fsync=1",
                               fmt::format("--size={}", pages * page_bytes)});
    return time_fio(directory, depth, flags);
  };
  const Times times{
      run(settings.sequential_depth,
          {"--rw=write", fmt::format("--bs={}k", settings.sequential_kib)}),
      run(settings.random_depth,
          {"--rw=randwrite", "--bs=8k", fmt::format("--io_size={}", pages / 8 * page_bytes)})};
  std::filesystem::remove(directory / "written");
  return times;
}

}  // namespace

std::vector<Contender> make_writers(const std::filesystem::path& directory, std::uint64_t pages) {
  using pageio::Method;
  std::vector<Contender> all;
  for (const bool direct : {false, true}) {
    for (const Method method : {Method::sync, Method::worker, Method::io_uring}) {
      const Config config{.method = method, .direct = direct};
      for (const bool repairs : {false, true}) {
        all.push_back(
            {direct ? Family::pageio_direct : Family::pageio,
             fmt::format("pageio, {}{}{}", to_string(method), direct ? ", direct" : "",
                         repairs ? "" : ", no repair"),
             [=] { return write_with_pageio(directory / "written", pages, config, repairs); }});
      }
    }
  }
  for (const FioSettings settings : fio_settings) {
    all.push_back(
        {Family::fio, settings.name(), [=] { return write_with_fio(directory, pages, settings); }});
  }
  all.push_back({Family::plain, "pwrite loop",
                 [=] { return write_with_pwrite(ScratchFile(directory), pages); }});
  return all;
}

}  // namespace peers
