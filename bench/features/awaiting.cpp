// Reads, streams and checkpoints that one thread awaits, through a completion queue and through
// Asio.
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

// Keeps `depth` operations going. `start(tag, block)` starts one, and `collect(tag)` tells if it
// has ended.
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

void use(pageio::ReadGuard page) { touch(page.bytes().data()); }
void use(pageio::Pin page) { use(std::move(page).read()); }
void use(const pageio::Result<void>& outcome) { outcome.value(); }
template <class T>
void use(pageio::Result<T> result) {
  use(std::move(result).value());
}

// These await `start(queue, block, tag)` for each block. In C it also takes the handle's place.

template <class Start>
void await_each(Cpp& /*pool*/, const Blocks& blocks, std::size_t depth, Start start) {
  static const auto queue = pageio::CompletionQueue::open().value();
  std::vector<decltype(start(queue, 0, 0))> pending(depth);
  run_queue(
      blocks, depth, queue.descriptor(),
      [&](std::uint64_t tag, BlockNumber block) { pending[tag] = start(queue, block, tag); },
      [&](std::uint64_t tag) {
        auto result = pending[tag].collect();
        if (!result) return false;
        use(*std::move(result));
        return true;
      },
      [&](std::span<std::uint64_t> tags) { return queue.ready(tags); });
}

template <class Start>
void await_each(C& /*pool*/, const Blocks& blocks, std::size_t depth, Start start) {
  static pageio_queue* queue = nullptr;
  if (queue == nullptr) succeed(pageio_queue_open(&queue));
  std::vector<pageio_operation*> pending(depth);
  run_queue(
      blocks, depth, pageio_queue_descriptor(queue),
      [&](std::uint64_t tag, BlockNumber block) {
        succeed(start(queue, block, tag, &pending[tag]));
      },
      [&](std::uint64_t tag) {
        pageio_page page;
        const int code = pageio_operation_collect(pending[tag], &page);
        if (code == PAGEIO_PENDING) return false;
        succeed(code);
        if (page.size > 0 && page.bytes == nullptr)
          succeed(pageio_page_latch(&page, PAGEIO_LATCH_SHARED));
        if (page.size > 0) touch_and_release(page);
        pageio_operation_free(pending[tag]);
        return true;
      },
      [&](std::span<std::uint64_t> tags) {
        return pageio_queue_ready(queue, tags.data(), tags.size());
      });
}

template <class Start>
struct Chain {
  void go_on() const {
    if (blocks.empty()) return;
    const BlockNumber block = std::exchange(blocks, blocks.subspan(1)).front();
    pageio::async_collect(
        loop.get_executor(),
        [&start = start, block](auto& queue, auto tag) { return start(queue, block, tag); }, *this);
  }
  void operator()(auto&& result) const {
    use(std::forward<decltype(result)>(result));
    go_on();
  }

  boost::asio::io_context& loop;
  std::span<const BlockNumber>& blocks;
  const Start& start;
};

template <class Start>
void await_each(Asio& /*pool*/, const Blocks& all, std::size_t depth, Start start) {
  static boost::asio::io_context loop(1);
  std::span blocks(all);
  for (std::size_t chain = 0; chain < depth; ++chain) Chain<Start>{loop, blocks, start}.go_on();
  loop.restart();
  loop.run();
}

void await_reads(Floor& pool, const Blocks& blocks, std::size_t depth) {
  pool.read_at_depth(blocks, depth);
}
void await_reads(std::derived_from<Cpp> auto& pool, const Blocks& blocks, std::size_t depth) {
  await_each(pool, blocks, depth, [&](auto& queue, BlockNumber block, std::uint64_t tag) {
    return queue.read(pool.files[0], block, tag);
  });
}
void await_reads(C& pool, const Blocks& blocks, std::size_t depth) {
  await_each(pool, blocks, depth,
             [&](auto* queue, BlockNumber block, std::uint64_t tag, auto* out) {
               return pageio_start_pin(queue, pool.files[0], block, PAGEIO_LATCH_SHARED, tag, out);
             });
}

void await_stream(Floor& pool, const Blocks& blocks) { pool.scan_list(blocks); }
void await_stream(std::derived_from<Cpp> auto& pool, const Blocks& blocks) {
  pageio::ReadStream stream = pool.files[0].stream(blocks).value();
  await_each(pool, blocks, 1,
             [&](auto& queue, BlockNumber, std::uint64_t tag) { return queue.next(stream, tag); });
}
void await_stream(C& pool, const Blocks& blocks) {
  pageio_stream* stream = nullptr;
  succeed(pageio_stream_open_list(pool.files[0], blocks.data(), blocks.size(), nullptr, &stream));
  await_each(pool, blocks, 1, [&](auto* queue, BlockNumber, std::uint64_t tag, auto* out) {
    return pageio_start_next(queue, stream, tag, out);
  });
  pageio_stream_free(stream);
}

void await_checkpoint(Floor& pool) { pool.checkpoint(); }
void await_checkpoint(std::derived_from<Cpp> auto& pool) {
  await_each(pool, {0}, 1, [&](auto& queue, BlockNumber, std::uint64_t tag) {
    return queue.checkpoint(pool.pool, {}, tag);
  });
}
void await_checkpoint(C& pool) {
  await_each(pool, {0}, 1, [&](auto* queue, BlockNumber, std::uint64_t tag, auto* out) {
    return pageio_start_checkpoint(queue, pool.pool, nullptr, tag, out);
  });
}

// Times `await(pool, blocks)`. With few `pages`, all reads are hits.
template <class... Interfaces, class Await>
void add_awaits(const std::string& name, std::int64_t turns, std::size_t count, Access access,
                Await await, std::uint64_t pages = 32768) {
  constexpr Shape shape{2048};
  add_rows<Interfaces..., Cpp, C, Asio>(name, turns, shape, [=](State& state, auto open) {
    auto pool = open();
    pool.open(file_of(256 * mib), access);
    pool.scan_range(0, shape.frames);
    time(state,
         [&](std::uint64_t turn) { await(pool, scattered_blocks(turn * count, count, pages)); });
  });
}

void add_awaited_checkpoint(const std::string& input, std::int64_t turns, std::size_t pages) {
  add_rows<Floor, Cpp, C, Asio>(
      "await_checkpoint/" + input, turns, {}, [=](State& state, auto open) {
        auto pool = open();
        pool.open(file_of(128 * mib), Access::write);
        time(state, [&](std::uint64_t turn) {
          for (const BlockNumber block : scattered_blocks(turn * pages, pages, 16384))
            pool.overwrite(block, filler_of(turn));
          await_checkpoint(pool);
        });
      });
}

const Rows await_rows([] {
  const auto reads = [](std::size_t depth) {
    return [=](auto& pool, const Blocks& blocks) { await_reads(pool, blocks, depth); };
  };
  add_awaits("await/100000_hits", 4, 100'000, Access::read, reads(1), 1024);
  add_awaits<Floor>("await/4096_misses", 4, 4096, Access::read, reads(1));
  add_awaits<Floor>("await/128_direct", 4, 128, Access::direct, reads(1));
  add_awaits<Floor>("await/2048_direct_64_deep", 4, 2048, Access::direct, reads(64));
  const auto stream = [](auto& pool, const Blocks& blocks) { await_stream(pool, blocks); };
  add_awaits<Floor>("await_stream/3_blocks", 5000, 3, Access::read, stream);
  add_awaits<Floor>("await_stream/4096_blocks", 4, 4096, Access::read, stream);
  add_awaits<Floor>("await_stream/4096_direct", 2, 4096, Access::direct, stream);
  add_awaited_checkpoint("1_page", 100, 1);
  add_awaited_checkpoint("4000_pages", 2, 4000);
});

}  // namespace
}  // namespace features
