#include "features/suite.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <set>

namespace features {
namespace {

std::vector<void (*)()>& sources() {
  static std::vector<void (*)()> all;
  return all;
}

struct Folder {
  Folder() { create_directory(path); }
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;
  ~Folder() {
    std::error_code ignored;
    remove_all(path, ignored);
  }

  Path path = absolute(settings().directory) / ("pageio-bench-" + std::to_string(::getpid()));
};

}  // namespace

Settings& settings() {
  static Settings given;
  return given;
}

Rows::Rows(void (*add_all)()) noexcept { sources().push_back(add_all); }

void add_all_rows() {
  for (const auto add_all : sources()) add_all();
}

void add_row(const std::string& name, std::int64_t turns, const std::function<void(State&)>& body) {
  const auto run = [body](State& state) {
    try {
      body(state);
    } catch (const std::exception& error) {
      state.SkipWithError(error.what());
    }
  };
  const auto scaled = static_cast<std::int64_t>(static_cast<double>(turns) * settings().effort);
  benchmark::RegisterBenchmark(name.c_str(), run)
      ->Iterations(std::max<std::int64_t>(scaled, 1))
      ->UseRealTime();
}

Blocks scattered_blocks(std::uint64_t first, std::size_t count, std::uint64_t file_pages) {
  Blocks blocks(count);
  for (BlockNumber& block : blocks) block = 4 * scattered(first++, file_pages / 4);
  return blocks;
}

Path scratch_path(const std::string& name) {
  static const Folder folder;
  return folder.path / name;
}

void settle() {
  const int folder = checked(::open(scratch_path(".").c_str(), O_RDONLY | O_CLOEXEC));
  checked(::syncfs(folder));
  ::close(folder);
}

Path file_of(std::uint64_t bytes, std::size_t number) {
  static std::set<std::pair<std::uint64_t, std::size_t>> made;
  Path path = scratch_path(std::to_string(bytes) + '-' + std::to_string(number));
  if (!made.emplace(bytes, number).second) return path;
  // The kernel caches a file in folios of the size of its writes, and large ones make small writes
  // slow.
  std::array<char, 8 * kib> filler{};
  filler.fill('a');
  const int file = checked(::open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666));
  for (std::uint64_t done = 0; done < bytes;)
    done += static_cast<std::uint64_t>(
        checked(::write(file, filler.data(), std::min(filler.size(), bytes - done))));
  ::close(file);
  return path;
}

}  // namespace features
