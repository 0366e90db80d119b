// Reads that one thread awaits, through a completion queue and through Asio.
#include <boost/asio/io_context.hpp>
#include <poll.h>

#include <pageio/asio.hpp>

#include "features/interfaces.hpp"

namespace features {
namespace {

struct Asio : Cpp {
  using Cpp::Cpp;
  static constexpr const char* name = "asio";
};

// Keeps `depth` reads going. `start(tag, block)` starts one, and `collect(tag)` tells if it has
// ended.
void run_queue(std::span<const BlockNumber> blocks, std::size_t depth, int descriptor, auto start,
               auto collect, auto ready) {
  std::size_t in_flight = 0;
  const auto keep_busy = [&](std::uint64_t tag) {
    while (!blocks.empty()) {
      start(tag, std::exchange(blocks, blocks.subspan(1)).front());
      if (!collect(tag)) return true;
    }
    return false;
  };
  for (std::uint64_t tag = 0; tag < depth; ++tag) in_flight += keep_busy(tag) ? 1U : 0U;
  for (std::array<std::uint64_t, 64> tags{}; in_flight > 0;) {
    pollfd wanted{descriptor, POLLIN, 0};
    checked(::poll(&wanted, 1, -1));
    for (const std::uint64_t tag : std::span(tags).first(ready(tags))) {
      if (collect(tag) && !keep_busy(tag)) --in_flight;
    }
  }
}

void await_all(Floor& pool, const Blocks& blocks, std::size_t depth) {
  pool.read_at_depth(blocks, depth);
}

void await_all(Cpp& pool, const Blocks& blocks, std::size_t depth) {
  const auto queue = pageio::CompletionQueue::open().value();
  std::vector<pageio::Pending<pageio::ReadGuard>> reads(depth);
  run_queue(
      blocks, depth, queue.descriptor(),
      [&](std::uint64_t tag, BlockNumber block) {
        reads[tag] = queue.read(pool.files[0], block, tag);
      },
      [&](std::uint64_t tag) {
        const auto page = reads[tag].collect();
        if (page) touch(page->value().bytes().data());
        return page.has_value();
      },
      [&](std::span<std::uint64_t> tags) { return queue.ready(tags); });
}

void await_all(C& pool, const Blocks& blocks, std::size_t depth) {
  pageio_queue* queue = nullptr;
  succeed(pageio_queue_open(&queue));
  std::vector<pageio_operation*> reads(depth);
  run_queue(
      blocks, depth, pageio_queue_descriptor(queue),
      [&](std::uint64_t tag, BlockNumber block) {
        succeed(
            pageio_start_pin(queue, pool.files[0], block, PAGEIO_LATCH_SHARED, tag, &reads[tag]));
      },
      [&](std::uint64_t tag) {
        pageio_page page;
        const int code = pageio_operation_collect(reads[tag], &page);
        if (code == PAGEIO_PENDING) return false;
        succeed(code);
        touch_and_release(page);
        pageio_operation_free(reads[tag]);
        return true;
      },
      [&](std::span<std::uint64_t> tags) {
        return pageio_queue_ready(queue, tags.data(), tags.size());
      });
  pageio_queue_free(queue);
}

struct Chain {
  void start() const {
    if (blocks.empty()) return;
    pageio::async_read(loop.get_executor(), file, std::exchange(blocks, blocks.subspan(1)).front(),
                       *this);
  }
  void operator()(boost::system::error_code error, pageio::ReadGuard page) const {
    if (error) throw std::system_error(error);
    touch(page.bytes().data());
    page.release();
    start();
  }

  boost::asio::io_context& loop;
  const pageio::File& file;
  std::span<const BlockNumber>& blocks;
};

void await_all(Asio& pool, const Blocks& all, std::size_t depth) {
  std::span blocks(all);
  boost::asio::io_context loop(1);
  for (std::size_t chain = 0; chain < depth; ++chain) Chain{loop, pool.files[0], blocks}.start();
  loop.run();
}

// With few `pages`, all reads but the first are hits.
template <class... Interfaces>
void add_awaits(const std::string& input, std::size_t count, std::size_t depth, Access access,
                std::uint64_t pages = 32768) {
  constexpr Shape shape{2048};
  add_rows<Interfaces..., Cpp, C, Asio>("await/" + input, 4, shape, [=](State& state, auto open) {
    auto pool = open();
    pool.open(file_of(256 * mib), access);
    pool.scan_range(0, shape.frames);
    time(state, [&](std::uint64_t turn) {
      await_all(pool, scattered_blocks(turn * count, count, pages), depth);
    });
  });
}

const Rows await_rows([] {
  add_awaits("100000_hits", 100'000, 1, Access::read, 1024);
  add_awaits<Floor>("4096_misses", 4096, 1, Access::read);
  add_awaits<Floor>("128_direct", 128, 1, Access::direct);
  add_awaits<Floor>("2048_direct_64_deep", 2048, 64, Access::direct);
});

}  // namespace
}  // namespace features
