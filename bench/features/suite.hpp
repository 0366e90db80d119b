// The table of features. A row is named FEATURE/INPUT/INTERFACE, and the interface `floor` is the
// least that the job needs without pageio.
//
// `./run compare` builds this folder against other commits too, and leaves out each source that
// needs a call which that commit lacks. So the sources register themselves, and use only the public
// headers.
#pragma once

#include <benchmark/benchmark.h>

#include <pageio/pageio.hpp>

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

namespace features {

using benchmark::State;
using pageio::BlockNumber;
using Blocks = std::vector<BlockNumber>;
using Path = std::filesystem::path;

inline constexpr std::size_t kib = 1024;
inline constexpr std::size_t mib = kib * kib;

// What the flags say.
struct Settings {
  Path directory = ".";
  std::uint64_t data_bytes = 256 * mib;
  pageio::Method method = pageio::Method::automatic;
  double effort = 1;
};
Settings& settings();

// A source's constant of this type has its rows added, once the flags are known.
struct Rows {
  explicit Rows(void (*add_all)()) noexcept;
};
void add_all_rows();

// Each interface runs the same number of turns, and so does the same work.
void add_row(const std::string& name, std::int64_t turns, const std::function<void(State&)>& body);

// Syncs the file system, so that no row pays for the files that were made before it.
void settle();

// The first turn is not timed.
template <class Run>
void time(State& state, const Run& run) {
  std::uint64_t turn = 0;
  settle();
  run(turn++);
  for ([[maybe_unused]] auto iteration : state) run(turn++);
}

// Nor is `prepare`, but stopping the clock for it adds about a microsecond.
template <class Prepare, class Run>
void time(State& state, Prepare prepare, Run run) {
  std::uint64_t turn = 0;
  settle();
  prepare();
  run(turn++);
  for ([[maybe_unused]] auto iteration : state) {
    state.PauseTiming();
    prepare();
    state.ResumeTiming();
    run(turn++);
  }
}

// Each of `count` numbers, a power of two, comes once in so many turns.
inline std::uint64_t scattered(std::uint64_t turn, std::uint64_t count) {
  return turn * 2654435761U & (count - 1);
}

// Those of the turns from `first` on. No two of them are neighbours.
Blocks scattered_blocks(std::uint64_t first, std::size_t count, std::uint64_t file_pages);

// Each turn has other bytes to write.
inline int filler_of(std::uint64_t turn) { return static_cast<int>(1 + (turn % 255)); }

// These files lie in a folder that is removed at the end.
Path scratch_path(const std::string& name);
// One of many files of that size. It is in the page cache, and is made at the first call.
Path file_of(std::uint64_t bytes, std::size_t number = 0);

// Throws for the -1 of a system call.
template <class T>
T checked(T result) {
  if (result < 0) throw std::system_error(errno, std::system_category());
  return result;
}

inline void touch(const void* page) {
  benchmark::DoNotOptimize(*static_cast<const volatile std::uint64_t*>(page) + 0);
}

}  // namespace features
