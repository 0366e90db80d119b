#include "peers/crowd.hpp"

#include <fmt/format.h>

#include <pageio/pageio.hpp>

#include <algorithm>
#include <array>
#include <random>
#include <thread>

#include "aiobench/os/interrupt.hpp"
#include "aiobench/os/page_cache.hpp"
#include "aiobench/workloads/common/page_contents.hpp"
#include "peers/contenders.hpp"

namespace peers {
namespace {

using pageio::BlockNumber;
using CrowdClock = std::chrono::steady_clock;

enum class Bulk : std::uint8_t { none, sequential, index, checkpoint, checkpoint_with_repair };
constexpr std::array bulk_names{"", "a sequential scan", "an index scan", "a checkpoint, no repair",
                                "a checkpoint"};

struct CrowdSetting {
  pageio::Method method;
  bool direct;
  Bulk bulk;
};

struct CrowdTimes {
  double seconds = 0;  // Of the bulk work.
  double p95 = 0;
  double p99 = 0;
};

// Every eighth block in random order, so that no two share a request.
std::vector<BlockNumber> far_apart_blocks(std::uint64_t pages, std::uint64_t seed) {
  std::vector<BlockNumber> blocks;
  for (BlockNumber block = 0; block < pages; block += 8) blocks.push_back(block);
  std::ranges::shuffle(blocks, std::mt19937_64(seed));
  return blocks;
}

CrowdTimes time_crowd(const std::filesystem::path& folder, std::uint64_t pages,
                      const CrowdSetting& setting, bool has_look_ups) {
  aiobench::check_interrupted();
  auto pool = pageio::BufferPool::open({.pool_bytes = pages * page_bytes / 2,
                                        .io = {.method = setting.method},
                                        .prefault = true})
                  .value();
  const auto open_cold = [&](const char* name) {
    aiobench::PageCache(folder / name).evict();
    return pool
        .open_file(folder / name,
                   {.mode = pageio::OpenMode::read_write,
                    .direct = setting.direct,
                    .checksum = pageio::Checksum::crc32c(0),
                    .repair_torn_pages = setting.bulk == Bulk::checkpoint_with_repair})
        .value();
  };
  const pageio::File table = open_cold("table");
  const pageio::File index = open_cold("index");
  const std::vector<BlockNumber> blocks = far_apart_blocks(pages, 1);
  if (setting.bulk >= Bulk::checkpoint) {
    for (const BlockNumber block : blocks)
      aiobench::fill_page(table.overwrite(block)->bytes(), block + 1);
  }

  std::vector<double> waits;
  const auto seconds_since = [](CrowdClock::time_point start) {
    return std::chrono::duration<double>(CrowdClock::now() - start).count();
  };
  std::jthread look_ups(
      [&, keys = far_apart_blocks(has_look_ups ? pages : 0, 2)](const std::stop_token& stop) {
        for (auto key = keys.begin();
             key != keys.end() && (waits.empty() || !stop.stop_requested()); ++key) {
          const CrowdClock::time_point asked = CrowdClock::now();
          if (!index.read(*key)) return;
          waits.push_back(seconds_since(asked));
        }
      });
  const auto drain = [](pageio::ReadStream stream) {
    while (const auto page = stream.next()) page->value();
  };
  const CrowdClock::time_point start = CrowdClock::now();
  switch (setting.bulk) {
    case Bulk::none: std::this_thread::sleep_for(std::chrono::milliseconds(200)); break;
    case Bulk::sequential:
      drain(table.stream(pageio::BlockRange::between(0, pages)).value());
      break;
    case Bulk::index: drain(table.stream(blocks).value()); break;
    case Bulk::checkpoint:
    case Bulk::checkpoint_with_repair: pool.checkpoint().value(); break;
  }
  const double seconds = seconds_since(start);
  look_ups = {};
  pool.close().value();
  if (waits.empty()) return {.seconds = seconds};
  std::ranges::sort(waits);
  return {seconds, waits[waits.size() * 95 / 100], waits[waits.size() * 99 / 100]};
}

void make_crowd_file(const std::filesystem::path& path, std::uint64_t pages) {
  auto pool = pageio::BufferPool::open({}).value();
  const auto file = pool.open_file(path, {.mode = pageio::OpenMode::create_new,
                                          .checksum = pageio::Checksum::crc32c(0)})
                        .value();
  file.extend(pages).value();
  for (BlockNumber block = 0; block < pages; ++block)
    aiobench::fill_page(file.overwrite(block)->bytes(), block);
  pool.close().value();
}

}  // namespace

std::string compare_crowds(const std::filesystem::path& folder, std::uint64_t bytes,
                           unsigned rounds) {
  const std::uint64_t pages = bytes / page_bytes;
  for (const char* name : {"table", "index"}) make_crowd_file(folder / name, pages);
  std::string table = fmt::format(
      "Look-ups beside bulk work on {} MiB. Medians of {} rounds. The look-ups' times are "
      "multiples\n"
      "of an idle disk's, and the speed is that of the bulk work beside them, as a share of its "
      "own.\n\n"
      "{:<44}{:>10}{:>8}{:>8}{:>8}\n",
      bytes >> 20, rounds, "", "alone, ms", "speed", "p95", "p99");
  for (const pageio::Method method : {pageio::Method::io_uring, pageio::Method::worker}) {
    for (const bool direct : {true, false}) {
      for (const Bulk bulk :
           {Bulk::sequential, Bulk::index, Bulk::checkpoint, Bulk::checkpoint_with_repair}) {
        std::array<std::vector<double>, 4> columns;
        for (unsigned round = 0; round < rounds; ++round) {
          const CrowdTimes alone = time_crowd(folder, pages, {method, direct, bulk}, false);
          const CrowdTimes idle = time_crowd(folder, pages, {method, direct, Bulk::none}, true);
          const CrowdTimes both = time_crowd(folder, pages, {method, direct, bulk}, true);
          columns[0].push_back(1000 * alone.seconds);
          columns[1].push_back(100 * alone.seconds / both.seconds);
          columns[2].push_back(both.p95 / idle.p95);
          columns[3].push_back(both.p99 / idle.p99);
          // The next run is alone, and must not inherit the limit.
          while (pageio::BufferPool::open({.pool_bytes = 1 << 20})
                     ->open_file(folder / "index")
                     ->stats()
                     .device.bulk_depth > 0)
            std::this_thread::sleep_for(std::chrono::milliseconds(50));
        }
        for (auto& column : columns) std::ranges::sort(column);
        table += fmt::format("{:<44}{:>10.0f}{:>7.0f}%{:>8.1f}{:>8.1f}\n",
                             fmt::format("{}{}, {}", to_string(method), direct ? ", direct" : "",
                                         bulk_names.at(static_cast<std::size_t>(bulk))),
                             columns[0][rounds / 2], columns[1][rounds / 2], columns[2][rounds / 2],
                             columns[3][rounds / 2]);
      }
    }
  }
  return table;
}

}  // namespace peers
