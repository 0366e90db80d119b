#include "peers/scans/c_lookups.hpp"

#include <poll.h>

#include <pageio/pageio.h>

#include <algorithm>
#include <memory>
#include <vector>

#include "aiobench/base/errors.hpp"
#include "aiobench/workloads/common/page_contents.hpp"

namespace peers {
namespace {

template <class T>
using Owner = std::unique_ptr<T, void (*)(T*)>;

void check_code(int code) {
  if (code != PAGEIO_OK) aiobench::fail("{}", pageio_last_error());
}

template <class T, class Open>
Owner<T> own(void (*free)(T*), Open open) {
  T* made = nullptr;
  check_code(open(&made));
  return {made, free};
}

}  // namespace

Cost time_c_lookups(const std::filesystem::path& path, std::span<const std::uint64_t> blocks,
                    std::uint32_t block_bytes, std::size_t depth) {
  pageio_pool_options pool_options{};
  pool_options.struct_size = sizeof pool_options;
  pool_options.pool_bytes = std::max(blocks.size(), depth) * block_bytes;
  pool_options.page_bytes = block_bytes;
  pool_options.prefault = 1;
  pageio_file_options options{};
  options.struct_size = sizeof options;
  options.direct = 1;
  options.checksum = PAGEIO_CHECKSUM_CRC32C;
  const auto pool =
      own(pageio_pool_free, [&](auto** out) { return pageio_pool_open(&pool_options, out); });
  const auto file = own(pageio_file_free, [&](auto** out) {
    return pageio_file_open(pool.get(), path.c_str(), &options, out);
  });
  const auto queue = own(pageio_queue_free, pageio_queue_open);

  std::vector<Owner<pageio_operation>> reads;  // By tag.
  std::size_t started = 0;
  const auto start = [&](std::uint64_t tag) {
    return own(pageio_operation_free, [&](auto** out) {
      return pageio_start_pin(queue.get(), file.get(), blocks[started++], PAGEIO_LATCH_SHARED, tag,
                              out);
    });
  };
  const auto look_up_all = [&] {
    while (started < std::min(depth, blocks.size())) reads.push_back(start(started));
    std::vector<std::uint64_t> tags(depth);
    volatile std::uint64_t digest = 0;
    for (std::size_t done = 0; done < blocks.size();) {
      pollfd watched{.fd = pageio_queue_descriptor(queue.get()), .events = POLLIN, .revents = 0};
      ::poll(&watched, 1, -1);
      const std::size_t count = pageio_queue_ready(queue.get(), tags.data(), tags.size());
      for (const std::uint64_t tag : std::span(tags).first(count)) {
        pageio_page page;
        const int code = pageio_operation_collect(reads[tag].get(), &page);
        if (code == PAGEIO_PENDING) continue;
        check_code(code);
        digest =
            digest + aiobench::digest_of({static_cast<const std::byte*>(page.bytes), page.size});
        pageio_page_release(&page);
        ++done;
        if (started < blocks.size()) reads[tag] = start(tag);
      }
    }
  };
  return cost_of(look_up_all, static_cast<double>(blocks.size()));
}

}  // namespace peers
