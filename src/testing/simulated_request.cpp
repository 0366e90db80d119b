#include "testing/simulated_request.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <utility>

namespace pageio::detail {

void SimulatedRequest::start(const SimulatedVolume& volume) {
  submitted = file ? file->now() : volume.now();
  if (request.operation != IoOperation::read) return;
  for (const IoSegment& segment : request.segments) {
    std::ranges::fill(memory.subspan(segment.offset, segment.bytes), std::byte{0xDB});
  }
}

IoCompletion SimulatedRequest::finish(SimulatedVolume& volume, Prng& prng) const {
  IoCompletion completion{.id = request.id};
  if (request.operation == IoOperation::write &&
      !os::is_open_for_writing(request.file.descriptor)) {
    completion.error = EBADF;
  } else if (fault == DiskFault::io_error || fault == DiskFault::no_space) {
    if (request.operation == IoOperation::write) break_off(prng);
    if (request.operation == IoOperation::sync && file) file->fail_sync(prng);
    completion.error = fault == DiskFault::io_error ? EIO : ENOSPC;
  } else if (fault == DiskFault::interruption) {
    completion.error = std::array{EINTR, EAGAIN, ECANCELED}[prng.below(3)];
  } else {
    switch (request.operation) {
      case IoOperation::read: completion.bytes = read(prng); break;
      case IoOperation::write: completion.bytes = write(prng); break;
      case IoOperation::sync:
        file ? file->sync(submitted) : volume.sync_directory(path, submitted);
        break;
      case IoOperation::resize: file->resize(request.offset); break;
    }
  }
  return completion;
}

void SimulatedRequest::break_off(Prng& prng) const {
  if (request.operation == IoOperation::resize) file->resize(request.offset);
  if (request.operation == IoOperation::write)
    file->write_unreliably(request.offset, gather(), prng);
}

SimulatedFile::Bytes SimulatedRequest::gather() const {
  SimulatedFile::Bytes bytes;
  for (const IoSegment& segment : request.segments) {
    const auto part = memory.subspan(segment.offset, segment.bytes);
    bytes.insert(bytes.end(), part.begin(), part.end());
  }
  return bytes;
}

std::uint64_t SimulatedRequest::bytes_to_move(Prng& prng) const {
  const std::uint64_t sectors = request.bytes / file->sector_bytes();
  if (fault != DiskFault::short_transfer || sectors < 2) return request.bytes;
  return (1 + prng.below(sectors - 1)) * file->sector_bytes();
}

void SimulatedRequest::spoil(SimulatedFile::Bytes& bytes, Prng& prng) const {
  if (fault != DiskFault::flipped_bit || bytes.empty()) return;
  const std::uint64_t bit = prng.below(8 * bytes.size());
  bytes[bit / 8] ^= std::byte{1} << (bit % 8);
}

std::uint64_t SimulatedRequest::read(Prng& prng) const {
  SimulatedFile::Bytes bytes = file->read(request.offset, bytes_to_move(prng));
  spoil(bytes, prng);
  std::span<const std::byte> rest = bytes;
  for (const IoSegment& segment : request.segments) {
    const auto part = rest.first(std::min(rest.size(), segment.bytes));
    std::ranges::copy(part, &memory[segment.offset]);
    rest = rest.subspan(part.size());
  }
  return bytes.size();
}

std::uint64_t SimulatedRequest::write(Prng& prng) const {
  SimulatedFile::Bytes bytes = gather();
  const std::uint64_t count = bytes_to_move(prng);
  bytes.resize(count);
  spoil(bytes, prng);
  std::uint64_t offset = request.offset;
  if (fault == DiskFault::misdirected_write) {
    // A multiple of the page size, so that whole pages land, each with a checksum of its own.
    const std::uint64_t step = std::uint64_t{1} << std::countr_zero(offset | count);
    offset = prng.below((file->size() / step) + 1) * step;
    if (offset == request.offset || offset + count > file->size()) return count;
  }
  file->write(offset, std::move(bytes));
  return count;
}

}  // namespace pageio::detail
