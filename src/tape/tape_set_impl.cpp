#include "tape/tape_set_impl.hpp"

#include <pageio/buffer_pool.hpp>

#include <algorithm>
#include <bit>
#include <limits>
#include <utility>

#include "base/errors.hpp"
#include "io/start_method.hpp"
#include "os/limits.hpp"

namespace pageio::detail {
namespace {

Result<void> validate(const TapeSetOptions& options) {
  const auto refuse = [](const auto&... parts) {
    return explained(Errc::invalid_argument, "open the tape set", parts...);
  };
  const std::size_t block = options.block_bytes;
  if (options.directory.empty()) return refuse("directory is empty: name a folder for the tapes");
  if (!std::has_single_bit(block) || block < min_page_bytes || block > max_page_bytes) {
    return refuse("block_bytes is ", block, ": use a power of two from ", min_page_bytes, " to ",
                  max_page_bytes);
  }
  if (options.memory_bytes < block) {
    return refuse("memory_bytes is ", options.memory_bytes, ": each tape in use needs ", block);
  }
  for (const std::uint32_t blocks :
       {options.prealloc_first_blocks, options.prealloc_limit_blocks}) {
    if (blocks >= 1 && blocks <= max_prealloc_blocks) continue;
    return refuse("a preallocation is ", blocks, " blocks: use 1 to ", max_prealloc_blocks);
  }
  if (options.io_concurrency > max_io_concurrency) {
    return refuse("io_concurrency is ", options.io_concurrency, ": use 0 to ", max_io_concurrency);
  }
  if (const std::uint64_t usable = os::usable_memory_bytes(); options.memory_bytes > usable) {
    return explained(Errc::out_of_memory, "open the tape set", "memory_bytes is ",
                     options.memory_bytes, ", and this process may use ", usable);
  }
  return detail::validate(options.io);
}

}  // namespace

Result<std::shared_ptr<TapeSetImpl>> TapeSetImpl::open(const TapeSetOptions& options) {
  if (auto checked = validate(options); !checked) return checked.error();
  const std::size_t blocks = std::min<std::size_t>(options.memory_bytes / options.block_bytes,
                                                   std::numeric_limits<BufferId>::max());
  auto memory = os::SharedMemory::create("pageio-tapes", blocks * options.block_bytes);
  if (!memory) return memory.error();
  auto buffers = std::make_unique<TapeBuffers>(*std::move(memory), options.block_bytes);
  auto io = Io::open(options.io, buffers->memory());
  if (!io) return io.error();
  auto set =
      os::share_in_this_process(new TapeSetImpl(options, std::move(buffers), *std::move(io)));
  if (auto opened = set->file_.open(); !opened) return opened.error();
  return set;
}

std::uint32_t TapeSetImpl::combine_blocks() const {
  if (options_.io_concurrency == 0) return 1;
  return static_cast<std::uint32_t>(std::clamp<std::size_t>(
      options_.combine_limit_bytes / options_.block_bytes, 1, max_request_pages));
}

std::uint64_t TapeSetImpl::depth_blocks() const {
  return std::min<std::uint64_t>(
      std::uint64_t{options_.io_concurrency} * combine_blocks(),
      std::uint64_t{file_.target().device->depth()} * Device::unit_bytes / options_.block_bytes);
}

IoTarget TapeSetImpl::add_tape() {
  ++tape_count_;
  IoTarget target = file_.target();
  target.checksum = Checksum::crc32c(/*offset=*/0, /*salt=*/++tapes_made_);
  return target;
}

EffectiveSettings TapeSetImpl::effective() const {
  EffectiveSettings settings = io_->settings();
  settings.huge_pages = buffers_->has_huge_pages();
  if (!in_forked_child()) settings.io_workers = io_->worker_stats().running;
  return settings;
}

TapeSetStats TapeSetImpl::stats() const {
  TapeSetStats stats{.memory_peak_bytes = buffers_->peak_bytes(),
                     .io = io_->counters().io_stats(),
                     .workers = io_->worker_stats()};
  file_.add_to(stats);
  return stats;
}

}  // namespace pageio::detail
