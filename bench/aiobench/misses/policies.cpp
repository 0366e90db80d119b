#include "aiobench/misses/policies.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <pageio/io_method.hpp>

#include <algorithm>
#include <optional>

#include "aiobench/base/errors.hpp"

namespace aiobench {
namespace {

// Touches nothing. Like `sync`, it ends a request only when that is awaited, which decides when a
// written page's frame is free. Only one thread calls it.
class IdleMethod final : public pageio::IoMethod {
 public:
  explicit IdleMethod(std::size_t slots) : in_flight_(slots) {}

  void submit(std::span<const pageio::IoRequest> requests) override {
    for (const pageio::IoRequest& request : requests)
      in_flight_[request.id.slot] = {.id = request.id, .bytes = request.bytes};
  }

  std::size_t poll(std::span<pageio::IoCompletion> /*out*/) override { return 0; }

  std::size_t wait(pageio::RequestId id, std::span<pageio::IoCompletion> out) override {
    std::optional<pageio::IoCompletion>& request = in_flight_[id.slot];
    if (!request || request->id != id) return 0;
    out[0] = *request;
    request.reset();
    return 1;
  }

 private:
  std::vector<std::optional<pageio::IoCompletion>> in_flight_;
};

// A file that is one hole, in memory.
struct HollowFile {
  explicit HollowFile(std::uint64_t bytes) {
    if (descriptor < 0 || ::ftruncate(descriptor, static_cast<off_t>(bytes)) != 0)
      fail_with_errno("a file in memory", "make");
  }
  HollowFile(const HollowFile&) = delete;
  HollowFile& operator=(const HollowFile&) = delete;
  ~HollowFile() { ::close(descriptor); }

  const int descriptor = ::memfd_create("aiobench-misses", MFD_CLOEXEC);
};

}  // namespace

// Replacement counts frames and not bytes, so the smallest pages will do.
std::uint64_t pageio_misses(const TracePages& pages, std::uint64_t frames) {
  const HollowFile hollow((pages.last_block + 1) * pageio::min_page_bytes);
  pageio::PoolOptions options{.pool_bytes = frames * pageio::min_page_bytes,
                              .page_bytes = pageio::min_page_bytes};
  options.io.method_factory = [](const pageio::MethodContext& context)
      -> pageio::Result<std::unique_ptr<pageio::IoMethod>> {
    return std::make_unique<IdleMethod>(context.max_requests);
  };
  const pageio::BufferPool pool = pageio::BufferPool::open(options).value();
  const pageio::File file =
      pool.open_descriptor(hollow.descriptor, {.mode = pageio::OpenMode::read_write, .lock = false})
          .value();
  // Visits to one page in a row share a pin, because a replay's stream counts them as one use. A
  // stream here would take 30% longer.
  for (std::size_t i = 0; i < pages.blocks.size();) {
    const pageio::BlockNumber block = pages.blocks[i];
    bool is_written = false;
    for (; i < pages.blocks.size() && pages.blocks[i] == block; ++i) is_written |= pages.writes[i];
    pageio::Pin pin = file.pin(block).value();
    if (is_written) std::move(pin).write().value().mark_dirty();
  }
  return file.stats().cache.misses;
}

// A page enters with a count of 1, and each hit adds 1, up to 5. The hand takes 1 from each page
// that it passes, and stops at one that has none.
std::uint64_t clock_misses(const TracePages& pages, std::uint64_t frames) {
  constexpr std::uint8_t absent = 0xFF;
  constexpr std::uint8_t max_usage = 5;
  std::vector<std::uint8_t> usage(pages.last_block + 1, absent);
  BlockList clock;
  std::size_t hand = 0;
  std::uint64_t misses = 0;
  for (const pageio::BlockNumber block : pages.blocks) {
    if (usage[block] != absent) {
      if (usage[block] < max_usage) ++usage[block];
      continue;
    }
    ++misses;
    if (clock.size() < frames) {
      clock.push_back(block);
    } else {
      for (; usage[clock[hand]] > 0; hand = (hand + 1) % frames) --usage[clock[hand]];
      usage[std::exchange(clock[hand], block)] = absent;
      hand = (hand + 1) % frames;
    }
    usage[block] = 1;
  }
  return misses;
}

}  // namespace aiobench
