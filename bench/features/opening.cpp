// Opening and closing pools and files.
#include <fstream>

#include "features/interfaces.hpp"

namespace features {
namespace {

double resident_kib() {
  std::ifstream status("/proc/self/smaps_rollup");
  std::string word;
  while (status >> word && word != "Pss_Anon:") {
  }
  double anonymous = 0;
  double shared = 0;
  status >> anonymous;
  while (status >> word && word != "Pss_Shmem:") {
  }
  status >> shared;
  return anonymous + shared;
}

void add_pool(const std::string& input, Shape shape) {
  add_for_all("open_pool/" + input, 50, shape, [](State& state, auto open) {
    const Path path = file_of(mib);
    const auto read_a_page = [&](auto then) {
      auto pool = open();
      pool.open(path);
      pool.read(3);
      then();
    };
    time(state, [&](std::uint64_t) { read_a_page([] {}); });
    read_a_page([&, before = resident_kib()] { state.counters["KiB"] = resident_kib() - before; });
  });
}

void add_file(const std::string& input, Access access, std::size_t others) {
  add_for_all("open_file/" + input, 2000, {}, [=](State& state, auto open) {
    auto pool = open();
    for (std::size_t other = 1; other <= others; ++other)
      pool.open(file_of(8 * kib, other), access);
    time(state, [&, path = file_of(8 * kib)](std::uint64_t) {
      pool.open(path, access);
      pool.close_last();
    });
  });
}

const Rows opening_rows([] {
  add_pool("16_frames", {16});
  add_pool("default", {});
  add_pool("1m_frames", {mib, kib});
  add_file("read", Access::read, 0);
  add_file("read_among_10000", Access::read, 10000);
  add_file("write", Access::write, 0);
  add_file("write_among_10000", Access::write, 10000);
  add_for_all("open_file/create", 50, {}, [](State& state, auto open) {
    auto pool = open();
    const Path path = scratch_path("created");
    time(
        state, [&] { remove(path); },
        [&](std::uint64_t) {
          pool.open(path, Access::create);
          pool.close_last();
        });
  });
});

}  // namespace
}  // namespace features
