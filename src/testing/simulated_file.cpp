#include "testing/simulated_file.hpp"

#include <algorithm>
#include <cerrno>
#include <ranges>
#include <system_error>
#include <utility>

#include "os/file.hpp"
#include "os/file_io.hpp"

namespace pageio::detail {
namespace {

// Repeats `call` until all the bytes have moved.
template <class Call>
void move_all(Call call, int descriptor, std::span<const std::byte> bytes, std::uint64_t offset) {
  while (!bytes.empty()) {
    const iovec part{const_cast<std::byte*>(bytes.data()), bytes.size()};
    const std::int64_t moved = call(descriptor, std::span(&part, 1), offset);
    if (moved <= 0) {
      throw std::system_error(moved == 0 ? EIO : static_cast<int>(-moved), std::generic_category());
    }
    bytes = bytes.subspan(static_cast<std::size_t>(moved));
    offset += static_cast<std::uint64_t>(moved);
  }
}

}  // namespace

bool SimulatedFile::is_deleted() const {
  const auto status = os::file_status(descriptor_.get(), {});
  return status && !status->has_name;
}

SimulatedFile::Bytes SimulatedFile::read(std::uint64_t offset, std::uint64_t count) const {
  Bytes bytes(std::min(count, size_ - std::min(offset, size_)));
  move_all(os::read_at, descriptor_.get(), bytes, offset);
  return bytes;
}

void SimulatedFile::write(std::uint64_t offset, Bytes bytes) {
  if (bytes.empty()) return;
  if (offset + bytes.size() > size_) resize(offset + bytes.size());
  unsynced_.push_back({offset, size_, read(offset, bytes.size()), std::move(bytes)});
  store(offset, unsynced_.back().after);
}

void SimulatedFile::resize(std::uint64_t size) {
  Change change{size, size_, read(size, size_), {}};
  set_size(size);
  unsynced_.push_back(std::move(change));
}

void SimulatedFile::write_unreliably(std::uint64_t offset, std::span<const std::byte> bytes,
                                     Prng& prng) {
  enum Fate : std::uint8_t { kept, lost, torn };
  const std::uint64_t fate = prng.below(3);
  while (!bytes.empty() && offset < size_) {
    const std::uint64_t room = fate == torn ? sector_bytes() - (offset % sector_bytes()) : size_;
    const auto piece = bytes.first(std::min({bytes.size(), room, size_ - offset}));
    if (fate == kept || (fate == torn && prng.coin())) write(offset, {piece.begin(), piece.end()});
    bytes = bytes.subspan(piece.size());
    offset += piece.size();
  }
}

void SimulatedFile::sync(Moment moment) {
  for (; synced_ < moment; ++synced_) unsynced_.pop_front();
}

void SimulatedFile::resolve_unsynced(Prng& prng, std::size_t resizes_kept_until) {
  synced_ = now();
  const std::deque<Change> changes = std::exchange(unsynced_, {});
  for (const Change& change : std::views::reverse(changes)) {
    set_size(change.size_before);
    store(change.offset, change.before);
  }
  for (std::size_t i = 0; i < changes.size(); ++i) {
    if (!changes[i].after.empty()) {
      write_unreliably(changes[i].offset, changes[i].after, prng);
    } else if (i < resizes_kept_until) {
      set_size(changes[i].offset);
    }
  }
  unsynced_.clear();
}

void SimulatedFile::store(std::uint64_t offset, std::span<const std::byte> bytes) const {
  move_all(os::write_at, descriptor_.get(), bytes, offset);
}

void SimulatedFile::set_size(std::uint64_t size) {
  if (size == size_) return;
  if (const std::int64_t result = os::resize_file(descriptor_.get(), size, /*reserve=*/true);
      result < 0) {
    throw std::system_error(static_cast<int>(-result), std::generic_category());
  }
  size_ = size;
}

}  // namespace pageio::detail
