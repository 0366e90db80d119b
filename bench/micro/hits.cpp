// Pages that are in the pool, beside plain reads of the same memory.
#include <algorithm>
#include <bit>
#include <set>

#include "aiobench/base/errors.hpp"
#include "aiobench/base/random.hpp"
#include "aiobench/workloads/common/rig.hpp"
#include "micro/suite.hpp"

namespace micro {
namespace {

using pageio::BlockNumber;

constexpr std::uint64_t wanted_pages = 65536;

struct WarmPool {
  // The pages fill the pool in some order. Visits are random, so plain reads need not know which.
  WarmPool() {
    std::set<const std::byte*> places;
    for (BlockNumber block = 0; block < pages; ++block) {
      const pageio::ReadGuard page = rig.file.read(block).value();
      places.insert(page.bytes().data());
    }
    memory = *places.begin();
    if (places.size() != pages || *places.rbegin() != memory + ((pages - 1) * page_bytes)) {
      aiobench::fail(
          "the pages do not fill one stretch of memory, so plain reads cannot find them");
    }
  }

  std::uint64_t pages = std::bit_floor(std::min(wanted_pages, data_file().bytes / page_bytes));
  aiobench::Rig rig = aiobench::Rig::open({.pool_bytes = pages * page_bytes}, data_file()).value();
  const std::byte* memory = nullptr;
};

const WarmPool& warm_pool() {
  static const WarmPool pool;
  return pool;
}

std::uint64_t word_at(const std::byte* page, std::uint64_t offset) {
  return *reinterpret_cast<const volatile std::uint64_t*>(page + offset);
}

// In a chain, each page says which is next, as in the descent of a tree. Otherwise the CPU can
// overlap the visits.
enum class Order : std::uint8_t { independent, chained };

// Reads one word at a random place in a random page.
template <Order VisitOrder, class Visit>
void visit_at_random(benchmark::State& state, Visit visit) {
  const std::uint64_t mask = warm_pool().pages - 1;
  const auto seed = aiobench::random_bits(0, static_cast<std::uint64_t>(state.thread_index()));
  std::uint64_t count = 0;
  std::uint64_t word = 0;
  for ([[maybe_unused]] auto iteration : state) {
    std::uint64_t bits = aiobench::random_bits(seed, count++);
    if constexpr (VisitOrder == Order::chained) bits ^= word;
    word = visit(bits & mask, (bits >> 32) % (page_bytes / sizeof word) * sizeof word);
  }
  count_pages(state, iterations(state), sizeof word);
}

template <Order VisitOrder>
void hit(benchmark::State& state) {
  const pageio::File& file = warm_pool().rig.file;
  visit_at_random<VisitOrder>(state, [&](BlockNumber block, std::uint64_t offset) {
    const pageio::ReadGuard page = file.read(block).value();
    return word_at(page.bytes().data(), offset);
  });
}

template <Order VisitOrder>
void plain_read(benchmark::State& state) {
  const std::byte* memory = warm_pool().memory;
  visit_at_random<VisitOrder>(state, [&](BlockNumber block, std::uint64_t offset) {
    return word_at(memory + (block * page_bytes), offset);
  });
}

// What a stream costs for each page, without touching the page.
void cached_stream(benchmark::State& state) {
  const WarmPool& pool = warm_pool();
  pageio::ReadStream stream =
      pool.rig.file.stream(pageio::BlockRange::between(0, pool.pages)).value();
  for ([[maybe_unused]] auto iteration : state) {
    while (auto pin = stream.next()) {
      const pageio::ReadGuard page = std::move(*pin).value().read();
      benchmark::DoNotOptimize(page.bytes().data());
    }
    stream.reset();
  }
  count_pages(state, iterations(state) * pool.pages);
}

}  // namespace

void register_hits() {
  const auto add = [](const char* name, void (*body)(benchmark::State&)) {
    benchmark::RegisterBenchmark(name, body)->Threads(1)->Threads(2)->Threads(8)->UseRealTime();
  };
  add("hit/independent", hit<Order::independent>);
  add("plain_read/independent", plain_read<Order::independent>);
  add("hit/chained", hit<Order::chained>);
  add("plain_read/chained", plain_read<Order::chained>);
  benchmark::RegisterBenchmark("cached_stream", cached_stream)->Unit(benchmark::kMicrosecond);
}

}  // namespace micro
