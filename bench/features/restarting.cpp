// After a crash or a restart: the repair of torn pages, and warming the pool up.
#include <fcntl.h>
#include <unistd.h>

#include <future>

#include "features/interfaces.hpp"

namespace features {
namespace {

constexpr Shape of_restarts;
constexpr std::uint64_t restarted_bytes = 64 * mib;

// Overwrites the blocks, crashes, and puts the old bytes back in the second half of each.
void tear(const Path& path, const Blocks& blocks) {
  const int file = checked(::open(path.c_str(), O_RDWR | O_CLOEXEC));
  std::array<char, 4 * kib> old{};
  const auto half_of = [](BlockNumber block) { return static_cast<off_t>((8 * block + 4) * kib); };
  checked(::pread(file, old.data(), old.size(), half_of(blocks[0])));
  Cpp pool(of_restarts);
  pool.open(path, Access::write);
  for (const BlockNumber block : blocks) pool.overwrite(block, old[0] == 'b' ? 'c' : 'b');
  pool.files[0].write_back().value();
  pool.pool.discard().value();
  for (const BlockNumber block : blocks)
    checked(::pwrite(file, old.data(), old.size(), half_of(block)));
  checked(::fdatasync(file));
  ::close(file);
}

// The floor reads the copies and the pages, and writes and syncs the pages.
void add_repair(std::size_t count) {
  const std::string name = "repair/" + std::to_string(count) + "_pages";
  const Blocks blocks = scattered_blocks(0, count, restarted_bytes / of_restarts.page_bytes);
  add_row(name + "/floor", 3, [=](State& state) {
    const Path path = file_of(restarted_bytes);
    const Path copies = file_of(restarted_bytes, 1);
    time(state, [&](std::uint64_t) {
      Floor pool(of_restarts);
      pool.open(copies, Access::direct);
      pool.scan_range(0, count);
      const int file = checked(::open(path.c_str(), O_RDWR | O_CLOEXEC));
      for (const BlockNumber block : blocks) {
        const auto offset = static_cast<off_t>(block * of_restarts.page_bytes);
        checked(::pread(file, pool.frame(count), of_restarts.page_bytes, offset));
        checked(::pwrite(file, pool.frame(count), of_restarts.page_bytes, offset));
      }
      checked(::fdatasync(file));
      ::close(file);
    });
  });
  add_rows<Cpp, C>(name, 3, of_restarts, [=](State& state, auto open) {
    const Path path = file_of(restarted_bytes, 1 + count);
    time(
        state, [&] { tear(path, blocks); },
        [&](std::uint64_t) {
          auto pool = open();
          pool.open(path, Access::write);
          if constexpr (std::same_as<decltype(pool), Cpp>) {
            if (pool.files[0].torn_pages().repaired.size() != count)
              throw std::runtime_error("some torn pages were not repaired");
          }
        });
  });
}

// Each lists the pool's pages, and has another pool read them.
void warm_up(Floor& /*from*/, Floor& to, std::uint64_t pages) { to.scan_range(0, pages); }

void warm_up(Cpp& from, Cpp& to, std::uint64_t /*pages*/) {
  std::promise<void> end;
  to.pool.warm_up(from.pool.resident_pages(), [&](std::uint64_t) { end.set_value(); }).value();
  end.get_future().wait();
}

void warm_up(C& from, C& to, std::uint64_t pages) {
  Blocks blocks;
  const auto keep = [](void* all, const char* /*path*/, std::uint64_t block) {
    static_cast<Blocks*>(all)->push_back(block);
  };
  succeed(pageio_pool_resident_pages(from.pool, keep, &blocks));
  const Path path = file_of(restarted_bytes);
  const std::vector paths(pages, path.c_str());
  std::promise<void> end;
  const auto tell = [](void* promise, std::uint64_t) {
    static_cast<std::promise<void>*>(promise)->set_value();
  };
  succeed(pageio_pool_warm_up(to.pool, paths.data(), blocks.data(), blocks.size(), tell, &end));
  end.get_future().wait();
}

void add_warm_up(const std::string& input, std::int64_t turns, Shape shape) {
  add_for_all("warm_restart/" + input, turns, shape, [=](State& state, auto open) {
    auto from = open();
    from.open(file_of(restarted_bytes));
    read_in(from, shape.frames);
    time(state, [&](std::uint64_t) {
      auto to = open();
      to.open(file_of(restarted_bytes));
      warm_up(from, to, shape.frames);
    });
  });
}

const Rows restart_rows([] {
  add_repair(1);
  add_repair(1000);
  add_warm_up("16_frames", 50, {16});
  add_warm_up("1k_pages", 3, {65536, kib});
  add_warm_up("64k_pages", 3, {1024, 64 * kib});
});

}  // namespace
}  // namespace features
