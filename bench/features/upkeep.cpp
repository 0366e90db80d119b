// Resizing a pool, and asking it how it is doing.
#include "features/interfaces.hpp"

namespace features {
namespace {

// A full pool shrinks to a half, and grows again.
void add_resize(const std::string& input, std::int64_t turns, Shape shape) {
  add_for_all("resize/" + input, turns, shape, [=](State& state, auto open) {
    auto pool = open();
    pool.open(file_of(256 * mib));
    time(
        state, [&] { read_in(pool, shape.frames); },
        [&](std::uint64_t) {
          pool.resize(shape.bytes() / 2);
          pool.resize(shape.bytes());
        });
  });
}

// The floor copies the figures, of which the two histograms of latencies are the most.
void take_statistics(Floor& /*pool*/) {
  static pageio::PoolStats figures;
  benchmark::DoNotOptimize(figures);
  pageio::PoolStats copy = figures;
  benchmark::DoNotOptimize(copy);
}

void take_statistics(Cpp& pool) { benchmark::DoNotOptimize(pool.pool.stats()); }

void take_statistics(C& pool) {
  auto figures = sized<pageio_stats>();
  succeed(pageio_pool_stats(pool.pool, &figures));
}

template <class... Interfaces, class Ask>
void add_question(const std::string& feature, Ask ask) {
  for (const std::size_t files : {1U, 10000U}) {
    add_rows<Interfaces...>(feature + (files == 1 ? "/1_file" : "/10000_files"), 1000, {},
                            [=](State& state, auto open) {
                              auto pool = open();
                              for (std::size_t file = 0; file < files; ++file) {
                                pool.open(file_of(8 * kib, 1 + file));
                                pool.read(0, file);
                              }
                              time(state, [&](std::uint64_t) { ask(pool); });
                            });
  }
}

const Rows upkeep_rows([] {
  add_resize("32_frames", 100, {32});
  add_resize("default", 3, {});
  add_resize("256k_frames", 2, {256 * kib, kib});
  add_question<Floor, Cpp, C>("pool_stats", [](auto& pool) { take_statistics(pool); });
  add_question<Floor>("file_stats", [](Floor& pool) { take_statistics(pool); });
  add_question<Cpp>("file_stats",
                    [](Cpp& pool) { benchmark::DoNotOptimize(pool.files[0].stats()); });
  add_question<Cpp>("requests_in_flight",
                    [](Cpp& pool) { benchmark::DoNotOptimize(pool.pool.requests_in_flight()); });
  add_question<Cpp>("oldest_dirty_lsn",
                    [](Cpp& pool) { benchmark::DoNotOptimize(pool.pool.oldest_dirty_lsn()); });
  add_question<Cpp>("effective",
                    [](Cpp& pool) { benchmark::DoNotOptimize(pool.pool.effective()); });
});

}  // namespace
}  // namespace features
