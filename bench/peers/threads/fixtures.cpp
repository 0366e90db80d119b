#include "peers/threads/fixtures.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "aiobench/os/page_cache.hpp"
#include "aiobench/run/data_files.hpp"
#include "aiobench/workloads/common/page_contents.hpp"

namespace peers {
namespace {

off_t offset_of(pageio::BlockNumber block) { return static_cast<off_t>(block * small_page_bytes); }

}  // namespace

RandomFile::RandomFile(const Bench& bench, std::uint64_t page_count)
    : ScratchFile(bench.settings.directory), pages(page_count) {
  aiobench::fill_scratch_file(
      {.path = path(), .bytes = pages * small_page_bytes},
      {.block_bytes = small_page_bytes, .checksum = pageio::Checksum::Algorithm::none},
      bench.logger);
  aiobench::PageCache(path()).evict();
}

void RandomFile::load_in_small_folios() const {
  constexpr std::uint64_t step = 256;
  const PlainFile file(*this, O_RDONLY);
  std::vector<std::byte> buffer(step * small_page_bytes);
  for (pageio::BlockNumber block = 0; block < pages; block += step)
    file.read(block, std::span(buffer).first(std::min(step, pages - block) * small_page_bytes));
}

Trial keeping_cached(const Bench& bench, const RandomFile& data, std::function<void()> load,
                     Trial trial) {
  return [&bench, &data, load = std::move(load), trial = std::move(trial)](std::uint64_t seed) {
    const aiobench::PageCache cache(data.path());
    if (cache.resident_share() < 1.0) load();
    const Cost cost = trial(seed);
    if (cache.resident_share() < 1 - aiobench::residency_tolerance)
      bench.logger.warn(
          "a file left the page cache during a timing: repeat the run, or lower --size");
    return cost;
  };
}

PooledFile::PooledFile(const RandomFile& data, std::uint64_t frames, pageio::FileOptions options,
                       pageio::Method method)
    : pool(pageio::BufferPool::open({.pool_bytes = frames * small_page_bytes,
                                     .page_bytes = small_page_bytes,
                                     .io = {.method = method},
                                     .prefault = true})
               .value()),
      file(pool.open_file(data.path(), options).value()) {}

void PooledFile::load() const {
  for (pageio::BlockNumber block = 0; block < file.block_count(); ++block) file.pin(block).value();
}

PlainFile::PlainFile(const RandomFile& data, int flags)
    : path_(data.path()), descriptor_(::open(path_.c_str(), flags | O_NOATIME | O_CLOEXEC)) {
  if (descriptor_ < 0) aiobench::fail_with_errno(path_, "open");
  ::posix_fadvise(descriptor_, 0, 0, POSIX_FADV_RANDOM);
}

PlainFile::~PlainFile() { ::close(descriptor_); }

void PlainFile::read(pageio::BlockNumber block, std::span<std::byte> page) const {
  if (::pread(descriptor_, page.data(), page.size(), offset_of(block)) != std::ssize(page))
    aiobench::fail_with_errno(path_, "read");
}

void PlainFile::write(pageio::BlockNumber block, std::span<const std::byte> page) const {
  if (::pwrite(descriptor_, page.data(), page.size(), offset_of(block)) != std::ssize(page))
    aiobench::fail_with_errno(path_, "write");
}

MappedPages::MappedPages(std::uint64_t pages, int descriptor)
    : bytes_(pages * small_page_bytes),
      start_(static_cast<std::byte*>(
          ::mmap(nullptr, bytes_, PROT_READ | PROT_WRITE,
                 descriptor < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED, descriptor, 0))) {
  if (start_ == MAP_FAILED) aiobench::fail_with_errno("memory for pages", "map");
  // MAP_POPULATE would take small pages, since it acts before any advice.
  ::madvise(start_, bytes_, MADV_HUGEPAGE);
  touch();
}

void MappedPages::touch() const {
  for (pageio::BlockNumber block = 0; block < bytes_ / small_page_bytes; ++block)
    aiobench::change_page(view()[block]);
}

MappedPages::~MappedPages() { ::munmap(start_, bytes_); }

}  // namespace peers
