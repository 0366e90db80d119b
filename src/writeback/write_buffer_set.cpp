#include "writeback/write_buffer_set.hpp"

#include <algorithm>
#include <tuple>

namespace pageio::detail {
namespace {

using Patience = SlowFiles::Patience;

constexpr std::size_t buffers_for_a_file = PageMemory::write_buffer_count - 2;
constexpr std::size_t buffers_for_a_device = PageMemory::write_buffer_count - 1;

auto of_file(std::uint64_t id) {
  return [id](const WriteBuffer::Write& write) { return write.file_id == id; };
}

auto of_device(std::uint64_t device) {
  return [device](const WriteBuffer::Write& write) { return write.device == device; };
}

}  // namespace

WriteBufferSet::Entry::Entry(FrameStore& store, Io& io, LogFlusher& log, std::uint32_t index)
    : buffer(store, io, log, index) {
  writes.reserve(store.write_buffer_pages());
}

WriteBufferSet::WriteBufferSet(FrameStore& store, Io& io, LogFlusher& log)
    : io_(io), slow_files_(store.slow_files()) {
  for (std::uint32_t index = 0; index < PageMemory::write_buffer_count; ++index) {
    entries_.emplace_back(store, io, log, index);
  }
}

template <class Matches>
std::size_t WriteBufferSet::count_buffers(Matches matches, const Entry* except) const {
  return static_cast<std::size_t>(std::ranges::count_if(entries_, [&](const Entry& entry) {
    return &entry != except && std::ranges::any_of(entry.writes, matches);
  }));
}

template <class Matches>
std::optional<WriteBuffer::Write> WriteBufferSet::oldest_write(Matches matches) const {
  std::optional<Write> oldest;
  std::uint64_t turn = turns_ + 1;
  for (const Entry& entry : entries_) {
    if (entry.is_taken || entry.turn > turn) continue;
    if (const auto found = std::ranges::find_if(entry.writes, matches);
        found != entry.writes.end()) {
      oldest = *found;
      turn = entry.turn;
    }
  }
  return oldest;
}

WriteBuffer* WriteBufferSet::try_take(const FrameSnapshot& page) {
  do {
    const os::Lock lock(mutex_);
    if (WriteBuffer* buffer = take_if_free(page)) return buffer;
  } while (io_.poll());
  return nullptr;
}

WriteBuffer* WriteBufferSet::take(const FrameSnapshot& page, Patience patience,
                                  std::chrono::nanoseconds& waited) {
  if (WriteBuffer* buffer = try_take(page)) return buffer;
  const os::Lock lock(mutex_);
  for (;;) {
    if (WriteBuffer* buffer = take_if_free(page)) return buffer;
    const std::optional<Write> write = write_to_wait_for(page);
    if (!write) {
      given_back_.wait(mutex_);
      continue;
    }
    // If another file's write turns out to be slow, the next choice passes over it if it can.
    const bool is_slow = slow_files_.contains(write->file_id);
    const bool is_only_choice = write->file_id == page.file_id || is_slow;
    const os::Unlock unlocked(mutex_);
    const bool has_ended = (!is_slow || patience == Patience::endless) &&
                           wait(write->wait_ref, write->file_id,
                                is_only_choice ? patience : Patience::limited, waited);
    if (!has_ended && patience == Patience::limited) {
      slow_files_.give_up(io_, write->wait_ref, page.file_id);
      return nullptr;
    }
  }
}

// A slow device may have many files, and finding that out for each would take a wait of its own. So
// after a wait in vain, it gives up on all the writes that have been in flight for as long.
bool WriteBufferSet::wait(IoWaitRef write, std::uint64_t file_id, Patience patience,
                          std::chrono::nanoseconds& waited) {
  const std::uint64_t turn = turns_;
  if (slow_files_.wait(io_, write, file_id, patience, waited)) return true;
  const os::Lock lock(mutex_);
  forget_finished_writes();
  for (const Entry& entry : entries_) {
    if (entry.is_taken || entry.turn > turn) continue;
    for (const Write& each : entry.writes) slow_files_.give_up(io_, each.wait_ref, each.file_id);
  }
  return false;
}

WriteBuffer* WriteBufferSet::take_if_free(const FrameSnapshot& page) {
  forget_finished_writes();
  // The first, so that a light load keeps using the same memory.
  const auto free =
      std::ranges::find_if(entries_, [](const Entry& entry) { return entry.writes.empty(); });
  if (free == entries_.end() || has_its_share(page, nullptr)) return nullptr;
  free->is_taken = true;
  free->writes.push_back({{}, page.file_id, page.device});
  free->buffer.clear();
  return &free->buffer;
}

// If the file has no write in flight, others are in its way. A slow one collects buffers, so of
// those the best guess is the one that has the fewest. With none, only buffers that are taken are
// in its way, or slow files and a taken buffer, which is likely to come back sooner.
std::optional<WriteBuffer::Write> WriteBufferSet::write_to_wait_for(
    const FrameSnapshot& page) const {
  if (const std::optional<Write> own = oldest_write(of_file(page.file_id))) return own;
  if (count_buffers(of_file(page.file_id)) >= buffers_for_a_file) return std::nullopt;
  const bool device_is_full = count_buffers(of_device(page.device)) >= buffers_for_a_device;
  const auto is_in_the_way = [&](const Write& write) {
    return !device_is_full || write.device == page.device;
  };

  std::optional<Write> best;
  std::tuple<bool, std::size_t, std::uint64_t> best_rank;
  bool any_is_taken = false;
  for (const Entry& entry : entries_) {
    const auto write = std::ranges::find_if(entry.writes, is_in_the_way);
    if (write == entry.writes.end()) continue;
    any_is_taken |= entry.is_taken;
    const std::tuple rank(slow_files_.contains(write->file_id),
                          count_buffers(of_file(write->file_id)), entry.turn);
    if (entry.is_taken || (best && rank >= best_rank)) continue;
    best = *write;
    best_rank = rank;
  }
  return any_is_taken && std::get<bool>(best_rank) ? std::nullopt : best;
}

bool WriteBufferSet::try_admit(const WriteBuffer& buffer, const FrameSnapshot& page) {
  const os::Lock lock(mutex_);
  Entry& entry = entry_of(buffer);
  if (std::ranges::any_of(entry.writes, of_file(page.file_id))) return true;
  if (entry.writes.size() == entry.writes.capacity() || has_its_share(page, &entry)) return false;
  entry.writes.push_back({{}, page.file_id, page.device});
  return true;
}

bool WriteBufferSet::has_its_share(const FrameSnapshot& page, const Entry* except) const {
  return count_buffers(of_device(page.device), except) >= buffers_for_a_device ||
         count_buffers(of_file(page.file_id), except) >= buffers_for_a_file;
}

void WriteBufferSet::give_back(const WriteBuffer& buffer) {
  const os::Lock lock(mutex_);
  Entry& entry = entry_of(buffer);
  entry.writes.assign(buffer.writes().begin(), buffer.writes().end());
  entry.is_taken = false;
  entry.turn = ++turns_;
  given_back_.notify_all();
}

bool WriteBufferSet::wait_for_a_write() {
  os::Lock lock(mutex_);
  forget_finished_writes();
  std::optional<Write> write =
      oldest_write([&](const Write& each) { return !slow_files_.contains(each.file_id); });
  if (!write) write = oldest_write([](const Write& /*each*/) { return true; });
  lock.unlock();
  std::chrono::nanoseconds waited{};
  if (write) slow_files_.wait(io_, write->wait_ref, write->file_id, Patience::endless, waited);
  return write.has_value();
}

WriteBufferSet::Entry& WriteBufferSet::entry_of(const WriteBuffer& buffer) {
  return *std::ranges::find(entries_, &buffer, [](const Entry& entry) { return &entry.buffer; });
}

void WriteBufferSet::forget_finished_writes() {
  for (Entry& entry : entries_) {
    if (entry.is_taken) continue;
    std::erase_if(entry.writes,
                  [&](const Write& write) { return io_.is_finished(write.wait_ref); });
  }
}

}  // namespace pageio::detail
