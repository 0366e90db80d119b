// Each contender has a file of its own in the page cache, so that none inherits another's dirty
// pages, and each has folios of the size that suits it: huge ones for mmap, and small ones for
// those who call pwrite, which is slow to put one page into a large folio.
#include "peers/threads/mixed.hpp"

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <deque>

#include "aiobench/base/units.hpp"
#include "aiobench/workloads/common/mixed_load.hpp"
#include "aiobench/workloads/common/page_contents.hpp"
#include "peers/threads/fixtures.hpp"
#include "peers/threads/page_access.hpp"

namespace peers {
namespace {

using aiobench::change_page;
using aiobench::digest_of;
using aiobench::MixedLoad;
using aiobench::Operation;

constexpr std::array mixed_thread_counts{1U, 2U, 4U, 8U, 16U, 32U, 64U};
constexpr unsigned operations_in_batch = 128;

// A store has `data`, `load_cache()`, and `perform(operation, thread)`, which returns the page's
// digest.

template <class Read>
struct PoolStore {
  PoolStore(const Bench& bench, std::uint64_t pages, std::uint64_t frames)
      : data(bench, pages),
        pooled(data, std::max(frames, min_frames),
               {.mode = pageio::OpenMode::read_write, .repair_torn_pages = false}) {
    load_cache();
    pooled.load();
  }

  void load_cache() const { data.load_in_small_folios(); }

  [[nodiscard]] std::uint64_t perform(Operation operation, std::size_t /*thread*/) const {
    if (!operation.writes) return Read{pooled.file}(operation.block, digest_of);
    pageio::WriteGuard page = pooled.file.write(operation.block).value();
    change_page(page.bytes());
    page.mark_dirty();
    return digest_of(page.bytes());
  }

  RandomFile data;
  PooledFile pooled;
};

// Threads that shared a descriptor would contend for its reference count, so each has its own.
struct SystemCallStore {
  SystemCallStore(const Bench& bench, std::uint64_t pages) : data(bench, pages) {
    while (files.size() < mixed_thread_counts.back()) files.emplace_back(data, O_RDWR);
  }

  void load_cache() const { data.load_in_small_folios(); }

  [[nodiscard]] std::uint64_t perform(Operation operation, std::size_t thread) const {
    const std::span page = buffers.view()[thread];
    files[thread].read(operation.block, page);
    if (operation.writes) {
      change_page(page);
      files[thread].write(operation.block, page);
    }
    return digest_of(page);
  }

  RandomFile data;
  std::deque<PlainFile> files;
  MappedPages buffers{mixed_thread_counts.back()};
};

struct MappedStore {
  MappedStore(const Bench& bench, std::uint64_t pages) : data(bench, pages), mapping(data) {}

  void load_cache() const { mapping.touch(); }

  [[nodiscard]] std::uint64_t perform(Operation operation, std::size_t /*thread*/) const {
    const std::span page = mapping.view()[operation.block];
    if (operation.writes) change_page(page);
    return digest_of(page);
  }

  RandomFile data;
  MappedPages mapping;
};

struct MixedContender {
  // All but the name must outlive it.
  template <class Store>
  MixedContender(const char* own_name, const Bench& bench, const MixedLoad& load,
                 const Store& store, const pageio::BufferPool* pool = nullptr)
      : name(own_name), trial([&bench, &load, &store, pool](unsigned threads) {
          const auto operate = [&](Lane& lane) {
            lane.word += store.perform(load.next(lane.random), lane.index);
          };
          return keeping_cached(
              bench, store.data, [&] { store.load_cache(); },
              bench.trial(threads, operations_in_batch, pool, operate));
        }) {}

  std::string name;
  std::function<Trial(unsigned threads)> trial;
  std::vector<Costs> costs;  // For each of `mixed_thread_counts`.
};

template <class Figure>
std::string table_of(std::span<const MixedContender> contenders, const char* title, Figure figure) {
  std::string text = fmt::format("{:<40}", title);
  for (const unsigned threads : mixed_thread_counts) text += fmt::format("{:>8}", threads);
  for (const MixedContender& contender : contenders) {
    text += fmt::format("\n  {:<38}", contender.name);
    for (const Cost& cost : contender.costs) text += fmt::format("{:>8.0f}", figure(cost));
  }
  return text + '\n';
}

}  // namespace

std::string compare_mixed_loads(const Bench& bench) {
  const ThreadSettings& settings = bench.settings;
  const std::uint64_t pages = settings.file_bytes / 4 / small_page_bytes;
  const MixedLoad load(pages, settings.skew, settings.write_ratio, /*seed=*/1);
  const PoolStore<Optimistic> optimistic(bench, pages, 2 * pages);
  const PoolStore<Latched> latched(bench, pages, 2 * pages);
  const PoolStore<Latched> small(bench, pages, pages / 8);
  const SystemCallStore system_calls(bench, pages);
  const MappedStore mapped(bench, pages);
  std::vector<MixedContender> contenders{
      {"pageio, optimistic", bench, load, optimistic, &optimistic.pooled.pool},
      {"pageio, latched", bench, load, latched, &latched.pooled.pool},
      {"pageio, latched, a pool of an eighth", bench, load, small, &small.pooled.pool},
      {"pread and pwrite", bench, load, system_calls},
      {"mmap", bench, load, mapped}};
  for (const unsigned threads : mixed_thread_counts) {
    std::vector<Trial> trials;
    trials.reserve(contenders.size());
    for (const MixedContender& contender : contenders) trials.push_back(contender.trial(threads));
    const std::vector<Costs> costs =
        bench.costs(fmt::format("the mixed load on {} threads", threads), trials);
    for (std::size_t index = 0; index < costs.size(); ++index)
      contenders[index].costs.push_back(costs[index]);
  }
  return fmt::format(
      "A mixed load on {} in the page cache: {} writes, and a Zipf skew of {}\n\n{}\n{}\n"
      "The pool holds the whole file, except in the row that says otherwise. Its writers always\n"
      "latch. pread and mmap take no latches, so their readers can see half a change, and their\n"
      "writers can undo each other's. Nobody syncs or verifies checksums.\n",
      aiobench::format_size(pages * small_page_bytes), aiobench::format_share(settings.write_ratio),
      settings.skew,
      table_of(contenders, "Thousand operations a second, on threads",
               [](const Cost& cost) { return 1e6 / cost.wall_ns; }),
      table_of(contenders, "CPU ns an operation, on threads",
               [](const Cost& cost) { return cost.cpu_ns; }));
}

}  // namespace peers
