#include "file/double_write/record_file.hpp"

#include <pageio/buffer_pool.hpp>

#include <algorithm>
#include <random>
#include <utility>

#include "base/errors.hpp"
#include "checksum/checksum.hpp"
#include "io/move_pages.hpp"
#include "os/file.hpp"
#include "os/file_lock.hpp"

namespace pageio::detail::double_write {
namespace {

constexpr const char* open_the_file = "open the double-write file";

// The file's size is always `records_offset` and a multiple of this.
constexpr std::uint64_t growth_unit = std::uint64_t{256} << 10;
constexpr std::uint64_t max_growth_bytes = std::uint64_t{16} << 20;

std::uint64_t size_for(std::uint64_t bytes) {
  return records_offset + ((bytes - records_offset + growth_unit - 1) / growth_unit * growth_unit);
}

bool is_copy(const HomeEntry& each) { return each.entry.kind == Entry::Kind::copy; }

// Cuts the entries into records, each of whose copies fit in the scratch space, and calls `visit`
// for each until one fails.
template <class Visit>
IoError for_each_record(std::span<HomeEntry> entries, std::size_t page_bytes, Visit visit) {
  while (!entries.empty()) {
    const std::size_t count =
        std::min({entries.size(), max_record_entries, max_header_bytes / page_bytes});
    if (const IoError io_error = visit(entries.first(count))) return io_error;
    entries = entries.subspan(count);
  }
  return {};
}

std::uint64_t bytes_of_records(std::span<HomeEntry> entries, std::size_t page_bytes) {
  std::uint64_t bytes =
      static_cast<std::uint64_t>(std::ranges::count_if(entries, is_copy)) * page_bytes;
  for_each_record(entries, page_bytes, [&](std::span<HomeEntry> record) {
    bytes += header_bytes(record, page_bytes);
    return IoError();
  });
  return bytes;
}

}  // namespace

Result<bool> RecordFile::open(const std::filesystem::path& path, DirectoryTable& directories,
                              const std::function<void(const Home&, const Entry&)>& visit) {
  path_ = path;
  if (auto opened = open_and_lock(); !opened) return opened.error();
  Result<bool> is_whole = read_superblocks();
  if (!is_whole) return is_whole;
  // It holds the pages of files with any permissions, which this user can read.
  if (auto hidden = os::make_private(descriptor_.get(), path_); !hidden) return hidden.error();
  may_hold_old_records_ = file_bytes_ > records_offset;

  // Even if the file existed, since whoever made it may have died before syncing its name.
  const Result<std::shared_ptr<Directory>> directory = directories.directory_of(path_);
  if (!directory) return directory.error();
  const Result<IoError> named =
      (*directory)
          ->sync(*(*directory)->add_name(), io_,
                 {.file = {.id = io_.new_file_id()}, .page_bytes = page_bytes_});
  if (!named) return named.error();
  if (*named) return error(*named, "sync the directory");
  if (!*is_whole) return false;

  tail_ = {.offset = superblock_.start, .checksum = superblock_.seed};
  carried_end_ = superblock_.start;
  target_.page_bytes = superblock_.page_bytes;
  Result<bool> has_more = true;
  while (has_more && *has_more) has_more = read_record(visit);
  target_.page_bytes = page_bytes_;
  if (!has_more) return has_more;
  if (tail_.offset >= superblock_.sealed_end) {
    const IoError io_error = adopt_chain();
    return io_error ? Result<bool>(error(io_error, "sync")) : true;
  }
  trouble_ = text(path_.native(), " was damaged at byte ", tail_.offset,
                  ", so none of its copies is used");
  return false;
}

// A process that was killed may have left records or a superblock that are not durable, or a new
// chain that only one superblock names. We are about to build on them.
IoError RecordFile::adopt_chain() {
  if (const IoError io_error = sync()) return io_error;
  if (superblock_.page_bytes != page_bytes_) return {};
  superblock_.sealed_end = tail_.offset;
  superblocks_due_ = 1;
  return commit_chain();
}

Result<void> RecordFile::open_and_lock() {
  using std::filesystem::perms;
  std::error_code absent;
  const perms rights = std::filesystem::status(path_, absent).permissions();
  was_open_to_others_ = !absent && (rights & (perms::group_all | perms::others_all)) != perms::none;
  auto descriptor =
      os::open_regular_file(path_, {.write = true, .create = true, .permissions = 0600});
  if (!descriptor) return descriptor.error();
  const Result<os::FileLock> locked = os::lock_file(*descriptor, path_, /*for_writing=*/true);
  if (!locked) return locked.error();
  descriptor_ = *std::move(descriptor);
  const Result<os::FileStatus> status = os::file_status(descriptor_.get(), path_);
  if (!status) return status.error();
  file_bytes_ = status->bytes;

  // It is read only after a crash, so the page cache would be a detour. An earlier pool may have
  // had pages of any size.
  const Result<std::uint32_t> alignment =
      os::set_up_io(descriptor_.get(), path_, /*direct=*/true, min_page_bytes);
  if (!alignment) os::disable_direct_io(descriptor_.get());
  target_ = {.file = {.id = io_.new_file_id(),
                      .descriptor = descriptor_.get(),
                      .direct = alignment.has_value()},
             .page_bytes = page_bytes_,
             .alignment_bytes = alignment ? *alignment : 1};
  Result<void> attached = io_.attach(target_.file, path_);
  attached_ = attached.has_value();
  return attached;
}

void RecordFile::close() noexcept {
  if (std::exchange(attached_, false)) io_.detach(target_.file);
  if (descriptor_) os::unlock_file(descriptor_.get(), os::FileLock::flock);
  descriptor_ = {};
}

// False if neither can be used.
Result<bool> RecordFile::read_superblocks() {
  const std::span<const std::byte> page = scratch_.memory.subspan(scratch_.header(), page_bytes_);
  bool is_ours = false;
  bool has_one = false;
  for (std::size_t index = 0; index < superblock_offsets.size(); ++index) {
    if (superblock_offsets[index] + page_bytes_ > file_bytes_) continue;
    const IoError io_error =
        move(IoOperation::read, superblock_offsets[index], page_bytes_, scratch_.header());
    if (io_error) return error(io_error, "read");
    is_ours |= has_magic(page);
    const std::optional<Superblock> found = decode_superblock(page);
    if (found && found->version != format_version) {
      return explained(Errc::invalid_argument, open_the_file, path_.native(),
                       " has format version ", found->version, ", and this release reads version ",
                       format_version, ": use the release that wrote it");
    }
    if (!found || (std::exchange(has_one, true) && found->counter < superblock_.counter)) continue;
    superblock_ = *found;
    next_superblock_ = 1 - index;
  }
  if (has_one) return true;
  const Result<bool> may_be_used = is_ours ? true : is_half_made();
  if (!may_be_used) return may_be_used.error();
  if (!*may_be_used) {
    return explained(Errc::invalid_argument, open_the_file, path_.native(),
                     " is not a double-write file, and was left as it is: correct "
                     "double_write_path, or delete the file if it is an empty or wiped one");
  }
  if (file_bytes_ > 0) trouble_ = text(path_.native(), " had no superblock, so it gave no copies");
  return false;
}

// We may have just made it, or have crashed before its first superblock was written. A data file
// can have the same size, so every byte must be zero. A new log is empty too, but is seldom
// private.
Result<bool> RecordFile::is_half_made() {
  if (was_open_to_others_) return false;
  if (file_bytes_ != records_offset + growth_unit) return file_bytes_ == 0;
  if (const IoError io_error = move(IoOperation::read, 0, file_bytes_, scratch_.pages()))
    return error(io_error, "read");
  return is_all_zero(scratch_.memory.subspan(scratch_.pages(), file_bytes_));
}

// False at the end of the chain.
Result<bool> RecordFile::read_record(const std::function<void(const Home&, const Entry&)>& visit) {
  const std::uint64_t page_bytes = target_.page_bytes;
  const std::uint64_t start = tail_.offset;
  const std::uint64_t room = file_bytes_ - std::min(file_bytes_, start);
  if (room < page_bytes) return false;
  const std::span<const std::byte> bytes =
      scratch_.memory.subspan(scratch_.header(), max_header_bytes);
  if (const IoError io_error = move(IoOperation::read, start, page_bytes, scratch_.header()))
    return error(io_error, "read");
  const std::size_t size = claimed_header_bytes(bytes);
  if (size == 0 || size % page_bytes != 0 || size > std::min(room, max_header_bytes)) return false;
  if (const IoError io_error = move(IoOperation::read, start + page_bytes, size - page_bytes,
                                    scratch_.header() + page_bytes)) {
    return error(io_error, "read");
  }
  std::optional<Header> header = decode_header(bytes.first(size), tail_.checksum, page_bytes);
  if (!header) return false;

  // A damaged copy in a sealed record spoils only its own page. In a later record it is a torn
  // write.
  std::uint64_t end = start + size;
  for (auto& [home, entries] : header->groups) {
    for (Entry& entry : entries) {
      entry.record = start;
      if (entry.kind != Entry::Kind::copy) continue;
      entry.copy = std::exchange(end, end + page_bytes);
      if (end > file_bytes_) return false;
      if (start < superblock_.sealed_end) continue;
      if (const IoError io_error = read_copy(entry, scratch_.pages()))
        return error(io_error, "read");
      if (crc32c_of(scratch_.memory.subspan(scratch_.pages(), page_bytes)) != entry.value)
        return false;
    }
  }
  for (const auto& [home, entries] : header->groups) {
    for (const Entry& entry : entries) visit(home, entry);
  }
  tail_ = {.offset = end, .checksum = header->checksum};
  return true;
}

IoError RecordFile::append(std::span<HomeEntry> entries) {
  may_hold_old_records_ = true;
  IoError io_error = commit_chain();
  if (!io_error) io_error = grow_to(tail_.offset + bytes_of_records(entries, page_bytes_));
  Tail tail = tail_;
  const auto write = [&](std::span<HomeEntry> record) { return write_record(record, tail); };
  if (!io_error) io_error = for_each_record(entries, page_bytes_, write);
  if (!io_error) io_error = sync();
  if (!io_error) tail_ = tail;
  return io_error;
}

IoError RecordFile::write_record(std::span<HomeEntry> entries, Tail& tail) {
  const std::size_t size = header_bytes(entries, page_bytes_);
  const std::size_t header_pages = size / page_bytes_;
  const std::uint64_t start = std::exchange(tail.offset, tail.offset + size);
  tail.checksum = encode(entries, tail.checksum, scratch_.memory.subspan(scratch_.header(), size));
  std::array<std::uint64_t, max_record_entries> sources{};
  std::size_t copies = 0;
  for (HomeEntry& each : entries) {
    each.entry.record = start;
    if (!is_copy(each)) continue;
    sources[copies++] = std::exchange(each.entry.copy, tail.offset);
    tail.offset += page_bytes_;
  }
  return move_pages(io_, IoOperation::write, target_, start, header_pages + copies,
                    [&](std::size_t page) {
                      return page < header_pages ? scratch_.header() + (page * page_bytes_)
                                                 : sources[page - header_pages];
                    });
}

IoError RecordFile::seal() {
  superblock_.sealed_end = tail_.offset;
  return write_superblock();
}

// The present chain must stay whole until the superblocks name the new one.
IoError RecordFile::start_chain(std::span<HomeEntry> entries) {
  if (const IoError io_error = commit_chain()) return io_error;
  const std::uint64_t bytes = bytes_of_records(entries, page_bytes_);
  const std::uint64_t start =
      records_offset + bytes <= superblock_.start ? records_offset : tail_.offset;
  const std::uint32_t seed = std::random_device()();
  Tail tail{.offset = start, .checksum = seed};
  const auto carry_over = [&](std::span<HomeEntry> record) {
    std::uint64_t place = scratch_.pages();
    for (HomeEntry& each : record) {
      if (!is_copy(each)) continue;
      if (const IoError io_error = read_copy(each.entry, place)) return io_error;
      each.entry.copy = std::exchange(place, place + page_bytes_);
    }
    return write_record(record, tail);
  };
  IoError io_error = grow_to(start + bytes);
  if (!io_error) io_error = for_each_record(entries, page_bytes_, carry_over);
  if (!io_error && bytes > 0) io_error = sync();
  if (io_error) return io_error;

  superblock_ = {.page_bytes = page_bytes_,
                 .counter = superblock_.counter,
                 .seed = seed,
                 .start = start,
                 .sealed_end = tail.offset};
  superblocks_due_ = 2;
  ++chains_;
  carried_end_ = tail.offset;
  tail_ = tail;
  return {};
}

// Both are written, or damage to one would bring the old chain back, with copies that are stale.
IoError RecordFile::commit_chain() {
  for (; superblocks_due_ > 0; --superblocks_due_) {
    if (const IoError io_error = write_superblock()) return io_error;
    if (const IoError io_error = sync()) return io_error;
  }
  return {};
}

IoError RecordFile::write_superblock() {
  ++superblock_.counter;
  encode(superblock_, scratch_.memory.subspan(scratch_.header(), page_bytes_));
  const IoError io_error = move(IoOperation::write, superblock_offsets[next_superblock_],
                                page_bytes_, scratch_.header());
  superblock_is_written_ = !io_error;
  return io_error;
}

IoError RecordFile::read_copy(const Entry& entry, std::uint64_t memory_offset) {
  return move(IoOperation::read, entry.copy, target_.page_bytes, memory_offset);
}

IoError RecordFile::move(IoOperation operation, std::uint64_t offset, std::uint64_t bytes,
                         std::uint64_t memory_offset) {
  return move_pages(io_, operation, target_, offset, bytes / target_.page_bytes,
                    [&](std::size_t page) { return memory_offset + (page * target_.page_bytes); });
}

IoError RecordFile::grow_to(std::uint64_t bytes) {
  if (bytes <= file_bytes_) return {};
  return resize(size_for(bytes + std::min(bytes, max_growth_bytes)));
}

IoError RecordFile::resize(std::uint64_t bytes) {
  size_is_durable_ = false;
  const IoError io_error = io_.run(IoOperation::resize, target_, bytes);
  // A failure may or may not have cut it, and believing it shorter is harmless.
  if (!io_error || bytes < file_bytes_) file_bytes_ = bytes;
  return io_error;
}

IoError RecordFile::cut_off_the_rest() {
  IoError io_error = resize(tail_.offset);
  if (!io_error && size_for(tail_.offset) > tail_.offset) io_error = resize(size_for(tail_.offset));
  if (!io_error) io_error = sync();
  if (!io_error) may_hold_old_records_ = false;
  return io_error;
}

// A failure can lose only what was written since the last sync, and all that is written again.
IoError RecordFile::sync() {
  const IoError io_error = io_.run(IoOperation::sync, target_, 0, /*data_only=*/size_is_durable_);
  size_is_durable_ = !io_error;
  if (std::exchange(superblock_is_written_, false) && !io_error)
    next_superblock_ = 1 - next_superblock_;
  return io_error;
}

Error RecordFile::error(IoError io_error, const char* operation) const {
  return io_.explain(io_error.code(), {.operation = operation, .path = path_});
}

}  // namespace pageio::detail::double_write
