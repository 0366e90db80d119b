#include "peers/scans/plain_loops.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "aiobench/base/errors.hpp"

namespace peers {

using aiobench::fail_with_errno;

void read_with_pread(const std::filesystem::path& path, int advice, std::span<std::byte> memory) {
  constexpr std::size_t step = std::size_t{128} << 10;
  const aiobench::PageCache file(path);
  ::posix_fadvise(file.descriptor(), 0, 0, advice);
  for (std::size_t offset = 0;; offset += step) {
    const ssize_t bytes = ::pread(file.descriptor(), &memory[offset % memory.size()], step,
                                  static_cast<off_t>(offset));
    if (bytes < 0) fail_with_errno(path, "read");
    if (bytes == 0) return;
  }
}

BareRing::BareRing(const std::filesystem::path& path, unsigned flags) : path_(path), file_(path) {
  if (::fcntl(file_.descriptor(), F_SETFL, O_DIRECT) != 0) fail_with_errno(path, "read directly");
  check(io_uring_queue_init(depth, &ring_, flags), "set up io_uring");
}

void BareRing::check(int result, const char* operation) const {
  errno = -result;
  if (result < 0) fail_with_errno(path_, operation);
}

void BareRing::read(std::span<const std::uint64_t> blocks, std::size_t block_bytes,
                    std::span<std::byte> memory) {
  for (std::size_t sent = 0, done = 0; done < blocks.size();) {
    for (; sent < blocks.size() && sent - done < depth; ++sent) {
      io_uring_prep_read(io_uring_get_sqe(&ring_), file_.descriptor(),
                         &memory[sent * block_bytes % memory.size()],
                         static_cast<unsigned>(block_bytes), blocks[sent] * block_bytes);
    }
    const std::size_t batch = std::min<std::size_t>(depth / 4, sent - done);
    check(io_uring_submit_and_wait(&ring_, static_cast<unsigned>(batch)), "submit reads");
    for (io_uring_cqe* entry = nullptr; io_uring_peek_cqe(&ring_, &entry) == 0; ++done) {
      check(entry->res, "read");
      if (std::cmp_not_equal(entry->res, block_bytes)) aiobench::fail("a direct read was short");
      io_uring_cqe_seen(&ring_, entry);
    }
  }
}

}  // namespace peers
