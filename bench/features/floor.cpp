#include "features/floor.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

namespace features {

Floor::Floor(Shape shape)
    : shape_(shape),
      memory_(static_cast<std::byte*>(::mmap(nullptr, shape.bytes(), PROT_READ | PROT_WRITE,
                                             MAP_PRIVATE | MAP_ANONYMOUS, -1, 0))) {
  // Past its first 2 MiB, so that a lone read does not pay for clearing a huge page.
  if (shape.bytes() > 2 * mib)
    ::madvise(memory_ + (2 * mib), shape.bytes() - (2 * mib), MADV_HUGEPAGE);
}

Floor::~Floor() {
  for (const OpenFile& file : files_) ::close(file.descriptor);
  if (copies_ >= 0) ::close(copies_);
  ::munmap(memory_, shape_.bytes());
}

void Floor::open(const Path& path, Access access) {
  constexpr std::array flags{O_RDONLY, O_RDONLY | O_DIRECT, O_RDWR, O_RDWR | O_CREAT | O_EXCL};
  const int file =
      checked(::open(path.c_str(), flags.at(static_cast<std::size_t>(access)) | O_CLOEXEC, 0666));
  checked(::flock(file, (access >= Access::write ? LOCK_EX : LOCK_SH) | LOCK_NB));
  struct stat status{};
  checked(::fstat(file, &status));
  const std::uint64_t pages = static_cast<std::uint64_t>(status.st_size) / shape_.page_bytes;
  files_.push_back({file, access, pages, pages});
}

void Floor::close_last() {
  if (files_.back().access >= Access::write) {  // An earlier writer may have died without a sync.
    checked(::fdatasync(files_.back().descriptor));
    const int folder = checked(::open(scratch_path(".").c_str(), O_RDONLY | O_CLOEXEC));
    checked(::fsync(folder));
    ::close(folder);
  }
  ::close(files_.back().descriptor);
  files_.pop_back();
}

std::byte* Floor::next_frames(std::size_t count) {
  if (next_frame_ + count > shape_.frames) next_frame_ = 0;
  return frame(std::exchange(next_frame_, next_frame_ + count));
}

void Floor::read_run(BlockNumber first, std::size_t count, std::size_t file) {
  std::byte* pages = next_frames(count);
  checked(::pread(files_[file].descriptor, pages, count * shape_.page_bytes, offset_of(first)));
  for (std::size_t page = 0; page < count; ++page) touch(pages + offset_of(page));
}

void Floor::scan_range(BlockNumber first, BlockNumber end) {
  const std::size_t run_bytes = files_[0].access == Access::direct ? 8 * mib : 128 * kib;
  const std::size_t most = std::min(run_bytes / shape_.page_bytes, shape_.frames);
  for (; first < end; first += most) read_run(first, std::min(most, end - first), 0);
}

// Linux's own asynchronous I/O is as fast as a ring for direct reads, and needs no library.
void Floor::read_at_depth(std::span<const BlockNumber> blocks, std::size_t depth) {
  if (files_[0].access != Access::direct || depth == 1) {
    for (const BlockNumber block : blocks) read(block);
    return;
  }
  static aio_context_t context = 0;
  if (context == 0) checked(::syscall(SYS_io_setup, max_depth, &context));
  const std::size_t most = std::min(depth, blocks.size());
  std::vector<iocb> requests(most);
  std::vector<iocb*> batch;
  std::vector<io_event> events(most);
  for (std::size_t in_flight = 0; !blocks.empty() || in_flight > 0; batch.clear()) {
    for (; !blocks.empty() && in_flight < depth; blocks = blocks.subspan(1), ++in_flight) {
      iocb& request = *batch.emplace_back(&requests[batch.size()]);
      request.aio_fildes = static_cast<std::uint32_t>(files_[0].descriptor);
      request.aio_buf = request.aio_data = reinterpret_cast<std::uintptr_t>(next_frames(1));
      request.aio_nbytes = shape_.page_bytes;
      request.aio_offset = offset_of(blocks[0]);
    }
    checked(::syscall(SYS_io_submit, context, batch.size(), batch.data()));
    const auto ended = static_cast<std::size_t>(
        checked(::syscall(SYS_io_getevents, context, 1, most, events.data(), nullptr)));
    for (const io_event& event : std::span(events).first(ended))
      touch(memory_ + (event.data - reinterpret_cast<std::uintptr_t>(memory_)));
    in_flight -= ended;
  }
}

void Floor::overwrite(BlockNumber block, int filler, std::size_t file) {
  if (dirty_.size() == shape_.frames) write_back();
  std::memset(frame(dirty_.size()), filler, shape_.page_bytes);
  dirty_.emplace_back(file, block);
}

void Floor::write_back() {
  if (!dirty_.empty() && dirty_[0].second < files_[dirty_[0].first].durable_pages) {
    if (copies_ < 0)
      copies_ = checked(::open(scratch_path("floor.copies").c_str(),
                               O_WRONLY | O_CREAT | O_DIRECT | O_DSYNC | O_CLOEXEC, 0666));
    checked(::pwrite(copies_, memory_, dirty_.size() * shape_.page_bytes, 0));
  }
  for (std::size_t first = 0, end = 0; first < dirty_.size(); first = end) {
    const auto [file, block] = dirty_[first];
    while (end < dirty_.size() && dirty_[end] == std::pair(file, block + end - first)) ++end;
    checked(::pwrite(files_[file].descriptor, frame(first), (end - first) * shape_.page_bytes,
                     offset_of(block)));
    if (unsynced_.empty() || unsynced_.back() != file) unsynced_.push_back(file);
  }
  dirty_.clear();
}

// All files' writes are started before the first is waited for.
void Floor::checkpoint() {
  write_back();
  for (const std::size_t file : unsynced_) {
    if (unsynced_.size() > 1)
      ::sync_file_range(files_[file].descriptor, 0, 0, SYNC_FILE_RANGE_WRITE);
  }
  for (const std::size_t file : unsynced_) {
    checked(::fdatasync(files_[file].descriptor));
    files_[file].durable_pages = files_[file].pages;
  }
  unsynced_.clear();
}

void Floor::extend(std::uint64_t pages) {
  checked(::fallocate(files_[0].descriptor, 0, offset_of(files_[0].pages), offset_of(pages)));
  files_[0].pages += pages;
}

// Old pages must not come back after a power cut, mixed with later ones that have no copies.
void Floor::truncate(std::uint64_t pages) {
  checked(::ftruncate(files_[0].descriptor, offset_of(pages)));
  if (pages < files_[0].durable_pages) checked(::fdatasync(files_[0].descriptor));
  files_[0].pages = pages;
  files_[0].durable_pages = std::min(files_[0].durable_pages, pages);
}

void Floor::resize(std::size_t bytes) {
  if (bytes < shape_.bytes()) ::madvise(memory_ + bytes, shape_.bytes() - bytes, MADV_DONTNEED);
}

}  // namespace features
