#include "file/double_write/double_write.hpp"

#include <array>
#include <cerrno>
#include <utility>

#include "base/errors.hpp"
#include "checksum/checksum.hpp"
#include "file/double_write/repair.hpp"
#include "os/file.hpp"

namespace pageio::detail {
namespace {

using double_write::past_any_block;
using double_write::without_replaced;
using double_write::without_retired;

// Unwritten blocks are announced a stretch of the file at a time. So a load needs a sync only this
// often, and a repair reads little more than was written.
constexpr std::uint64_t stretch_bytes = std::uint64_t{32} << 20;

double_write::Entry retirement_from(BlockNumber first) {
  return {double_write::Entry::Kind::retire, first, past_any_block, /*before=*/past_any_block};
}

// A file that cannot grow is reused early.
bool lacks_space(IoError io_error) {
  return io_error == IoError(ENOSPC) || io_error == IoError(EDQUOT) || io_error == IoError(EFBIG);
}

bool has_entries(const FileCopies& file) {
  return !file.entries.empty() || file.has_unknown_entries;
}

bool is_checked_alike(const double_write::Home& home, const IoTarget& target) {
  return home.checksum == of_any_page(target.checksum) && home.first_block == target.first_block;
}

}  // namespace

DoubleWrite::DoubleWrite(const PoolOptions& options, Io& io, double_write::Scratch scratch)
    : io_(io),
      scratch_(scratch),
      page_bytes_(static_cast<std::uint32_t>(options.page_bytes)),
      capacity_bytes_(options.double_write_bytes),
      records_(io, scratch, page_bytes_) {}

Result<std::unique_ptr<DoubleWrite>> DoubleWrite::open(const PoolOptions& options, Io& io,
                                                       DirectoryTable& directories,
                                                       double_write::Scratch scratch) {
  auto opened = std::make_unique<DoubleWrite>(options, io, scratch);
  if (auto loaded = opened->load(options.double_write_path, directories); !loaded)
    return loaded.error();
  return opened;
}

Result<void> DoubleWrite::load(const std::filesystem::path& path, DirectoryTable& directories) {
  constexpr const char* operation = "open the double-write file";
  const os::Lock lock(mutex_);
  const Result<bool> is_whole =
      records_.open(path, directories, [&](const double_write::Home& home, const Entry& entry) {
        mutex_.assert_held();
        FileCopies& file = files_[home.name];
        if (entry.kind == Entry::Kind::retire) {
          file.entries = without_retired(file.entries, std::span(&entry, 1));
        } else {
          file.home = home;
          file.entries.push_back(entry);
          file.has_had_copies = true;
        }
      });
  if (!is_whole) return is_whole.error();
  std::erase_if(files_,
                [&](const auto& file) { return !*is_whole || file.second.entries.empty(); });
  Result<std::filesystem::path> folder = os::directory_of(path);
  if (!folder) return folder.error();
  folder_ = *std::move(folder);

  if (*is_whole && records_.stored_page_bytes() == page_bytes_) return {};
  if (!files_.empty()) {
    return explained(Errc::invalid_argument, operation, path.native(), " has copies of pages of ",
                     records_.stored_page_bytes(), " bytes for ", files_.begin()->first,
                     ": open that in a pool with such pages first");
  }
  const IoError io_error = start_chain();
  return io_error ? io_.explain(io_error.code(), {.operation = operation, .path = path})
                  : Result<void>();
}

std::string DoubleWrite::trouble() {
  const os::Lock lock(mutex_);
  return records_.trouble();
}

void DoubleWrite::close() noexcept {
  const os::Lock lock(mutex_);
  records_.close();
  closed_file_left_copies_ = false;
}

// The entries that are still needed move to the front, and the rest of the file is cut off.
Result<void> DoubleWrite::erase_retired(bool only_for_closed_files) {
  const os::Lock lock(mutex_);
  if (only_for_closed_files ? !closed_file_left_copies_ : !records_.may_hold_old_records())
    return {};
  IoError io_error = start_chain();
  while (!io_error && !records_.chain_is_at_front()) io_error = start_chain();
  if (!io_error) io_error = records_.cut_off_the_rest();
  if (io_error)
    return io_.explain(io_error.code(), {.operation = "erase the copies", .path = records_.path()});
  closed_file_left_copies_ = false;
  for (auto& [name, file] : files_) file.has_had_copies = !file.entries.empty();
  return {};
}

Result<std::string> DoubleWrite::name_of(const std::filesystem::path& path) const {
  std::error_code failure;
  const std::filesystem::path given = absolute(path, failure);
  const std::filesystem::path resolved = failure ? given : weakly_canonical(given, failure);
  // A link in /proc can lead to a file that has no name.
  if (failure == std::errc::no_such_file_or_directory && !given.empty()) return given.native();
  if (failure) return system_error(failure.value(), "resolve the path", path);
  std::string name = resolved.lexically_relative(folder_);
  if (name.size() > double_write::max_name_bytes)
    return system_error(ENAMETOOLONG, "resolve the path", path);
  return name;
}

Result<FileCopies*> DoubleWrite::attach(const Opening& opening) {
  const Result<std::string> name = name_of(opening.path);
  if (!name) return name.error();
  const os::Lock lock(mutex_);
  if (const auto known = files_.find(*name); known != files_.end()) {
    if (auto recovered = recover(known->second, opening); !recovered) return recovered.error();
  }
  if (opening.sync_failed == nullptr) return nullptr;

  double_write::Home home{*name, of_any_page(opening.target.checksum), opening.target.first_block};
  double_write::UnwrittenBlocks unwritten;
  unwritten.add_all_from(opening.block_count);
  FileCopies& file = files_[*name];
  file.home = std::move(home);
  file.unwritten = std::move(unwritten);
  file.target = &opening.target;
  file.sync_failed = opening.sync_failed;
  file.synced_before = {};
  return &file;
}

Result<void> DoubleWrite::recover(FileCopies& file, const Opening& opening) {
  const auto error = [&](std::error_code code, const char* operation, std::string detail = {}) {
    return io_.explain(code,
                       {.operation = operation, .path = opening.path, .detail = std::move(detail)});
  };
  const bool may_write = opening.sync_failed != nullptr;
  if (file.target != nullptr)
    return error(Errc::already_open, "open", "another file of this name is open in the pool");
  // With another checksum, every page would seem torn.
  if (may_write && opening.block_count > 0 && !file.entries.empty() &&
      !is_checked_alike(file.home, opening.target)) {
    return error(Errc::invalid_argument, "open",
                 "the file needs repair after a crash, and was written with another checksum or "
                 "first_block: "
                 "open it with those, or call forget_copies if it was replaced");
  }
  Result<void> repaired =
      repair(file, opening.target,
             {io_, records_, scratch_, opening.path, opening.block_count, may_write});
  if (!repaired || !may_write) return repaired;

  // Even if nothing was torn: a process that was killed may have left its writes in the page cache.
  if (const IoError io_error = sync_home(opening.target, *opening.sync_failed))
    return error(io_error.code(), "sync");
  const IoError io_error = retire(file, std::array{retirement_from(0)});
  return io_error ? error(io_error.code(), "retire the copies") : Result<void>();
}

void DoubleWrite::detach(FileCopies& file) noexcept {
  const os::Lock lock(mutex_);
  file.target = nullptr;
  closed_file_left_copies_ |= file.has_had_copies;
  file.announced.clear();
  file.torn.clear();
  file.has_torn = false;
  if (!has_entries(file)) files_.erase(files_.find(file.home.name));
}

Result<void> DoubleWrite::forget(const std::filesystem::path& path) {
  constexpr const char* operation = "forget the copies";
  const Result<std::string> name = name_of(path);
  if (!name) return name.error();
  const os::Lock lock(mutex_);
  const auto known = files_.find(*name);
  if (known != files_.end() && known->second.target != nullptr) {
    return Error(Errc::already_open, {.operation = operation, .path = path});
  }
  const IoError io_error = known != files_.end()
                               ? retire(known->second, std::array{retirement_from(0)})
                               : records_.commit_chain();
  if (io_error)
    return io_.explain(io_error.code(), {.operation = operation, .path = records_.path()});
  if (known != files_.end()) files_.erase(known);
  return {};
}

IoError DoubleWrite::protect(std::span<const Page> pages,
                             const std::function<void()>& start_writes) {
  const os::Lock lock(mutex_);
  const IoError io_error = or_out_of_memory([&] {
    mutex_.assert_held();
    const bool is_full = records_.appended_bytes() >= capacity_bytes_;
    if (const IoError no_room = is_full ? start_chain() : records_.commit_chain()) return no_room;
    const IoError failure = add_entries(pages);
    return lacks_space(failure) && !start_chain() ? add_entries(pages) : failure;
  });
  if (!io_error) start_writes();
  return io_error;
}

// What is known of the files changes only after the append, and a failure on the way errs towards
// more copies.
IoError DoubleWrite::add_entries(std::span<const Page> pages) {
  const BlockNumber stretch_pages = stretch_bytes / page_bytes_;
  std::vector<HomeEntry> added;
  std::vector<FileCopies*> owners;
  std::set<std::pair<FileCopies*, std::uint64_t>> announced;
  const auto add = [&](FileCopies* file, const Entry& entry) {
    added.push_back({&file->home, entry});
    owners.push_back(file);
  };
  for (const auto [file, block, memory_offset] : pages) {
    const std::uint64_t stretch = block / stretch_pages;
    if (!file->unwritten.contains(block)) {
      const std::uint32_t checksum = crc32c_of(scratch_.memory.subspan(memory_offset, page_bytes_));
      file->has_had_copies = true;
      add(file, {.first = block, .end = block + 1, .value = checksum, .copy = memory_offset});
    } else if (!file->announced.contains(stretch) && announced.emplace(file, stretch).second) {
      for (const Entry& zeros :
           file->unwritten.as_entries(stretch * stretch_pages, (stretch + 1) * stretch_pages))
        add(file, zeros);
    }
  }

  if (!added.empty()) {
    for (FileCopies* file : owners) file->has_unknown_entries = true;
    if (const IoError io_error = records_.append(added)) return io_error;
    for (std::size_t i = 0; i < added.size(); ++i) owners[i]->entries.push_back(added[i].entry);
    for (FileCopies* file : owners) file->has_unknown_entries = false;
    for (const auto& [file, stretch] : announced) file->announced.insert(stretch);
    if (const IoError io_error = records_.seal()) return io_error;
  }
  for (const Page& page : pages) page.file->unwritten.remove(page.block);
  return {};
}

void DoubleWrite::note_write(FileCopies& file, BlockNumber block, bool succeeded) noexcept try {
  if (succeeded && !file.has_torn) return;
  const os::Lock lock(torn_mutex_);
  if (succeeded) {
    file.torn.erase(block);
  } else {
    file.torn.insert(block);
  }
  file.has_torn = !file.torn.empty();
} catch (const std::bad_alloc&) {
  *file.sync_failed = true;  // Then none of its entries is retired before a repair.
}

double_write::RecordFile::Position DoubleWrite::before_sync(FileCopies& file) {
  os::Lock lock(mutex_);
  file.announced.clear();  // Those entries are about to be retired.
  const auto end = records_.end();
  const bool has_writes = !file.entries.empty();
  lock.unlock();
  if (has_writes) io_.finish_transfers_of(file.target->file.id);
  return end;
}

// If a new chain has begun since `before_sync`, its start has dealt with those entries.
IoError DoubleWrite::after_sync(FileCopies& file) {
  const os::Lock lock(mutex_);
  return or_out_of_memory([&]() -> IoError {
    mutex_.assert_held();
    const auto [chain, before] = file.synced_before;
    const std::vector<Entry> retirements = retirements_of(file, before);
    if (*file.sync_failed) return Errc::sync_failed;  // One of our own may have been told instead.
    const bool has_any =
        file.has_unknown_entries || (!file.entries.empty() && file.entries[0].record < before);
    if (chain != records_.end().chain || !has_any) return records_.commit_chain();
    const IoError failure = retire(file, retirements);
    return *file.sync_failed ? Errc::sync_failed : failure;
  });
}

// The cut must be durable first. Else a power cut could bring the pages back, torn.
IoError DoubleWrite::retire_from(FileCopies& file, BlockNumber first) {
  const os::Lock lock(mutex_);
  return or_out_of_memory([&] {
    mutex_.assert_held();
    IoError io_error = sync_home(*file.target, *file.sync_failed);
    if (!io_error) io_error = retire(file, std::array{retirement_from(first)});
    if (io_error) return io_error;
    file.announced.clear();
    file.unwritten.add_all_from(first);
    const os::Lock torn(torn_mutex_);
    file.torn.erase(file.torn.lower_bound(first), file.torn.end());
    return io_error;
  });
}

IoError DoubleWrite::discard(FileCopies& file) {
  const os::Lock lock(mutex_);
  if (!has_entries(file)) return records_.commit_chain();
  if (const IoError io_error = sync_home(*file.target, *file.sync_failed)) return io_error;
  return or_out_of_memory([&] {
    mutex_.assert_held();
    return retire(file, retirements_of(file, past_any_block));
  });
}

// It leaves making room to the next copies, unless the file cannot grow.
IoError DoubleWrite::retire(FileCopies& file, std::span<const Entry> retirements) {
  if (!has_entries(file)) return records_.commit_chain();
  std::vector<Entry> left = without_retired(file.entries, retirements);
  std::vector<HomeEntry> added;
  added.reserve(retirements.size());
  for (const Entry& entry : retirements) added.push_back({&file.home, entry});
  if (const IoError io_error = records_.append(added)) {
    return lacks_space(io_error) ? start_chain_with(file, std::move(left)) : io_error;
  }
  file.entries = std::move(left);
  file.has_unknown_entries = false;  // This record lies where the failed ones began.
  return records_.seal();
}

// A chain that leaves entries out retires them too.
IoError DoubleWrite::start_chain_with(FileCopies& file, std::vector<Entry> entries) {
  const std::uint64_t chain = records_.end().chain;
  file.entries.swap(entries);
  const IoError io_error = or_out_of_memory([&] {
    mutex_.assert_held();
    return start_chain();
  });
  if (records_.end().chain == chain) file.entries.swap(entries);
  return io_error;
}

IoError DoubleWrite::start_chain() {
  // Nothing may fail between the start of the chain and the change of the files' lists, so the new
  // lists are made first. They and `kept` have the same entries, in the same order.
  std::vector<std::vector<Entry>> lists;
  std::vector<HomeEntry> kept;
  for (auto& [name, file] : files_) {
    std::vector<Entry>& entries = lists.emplace_back(without_replaced(file.entries));
    if (file.target != nullptr && !entries.empty() && !sync_home(*file.target, *file.sync_failed)) {
      const std::vector<Entry> retirements = retirements_of(file, past_any_block);
      if (!*file.sync_failed) entries = without_retired(entries, retirements);
    }
    for (const Entry& entry : entries) kept.push_back({&file.home, entry});
  }
  if (const IoError io_error = records_.start_chain(kept)) return io_error;

  auto list = lists.begin();
  auto moved = kept.begin();
  for (auto& [name, file] : files_) {
    file.entries = std::move(*list++);
    for (Entry& entry : file.entries) entry = (moved++)->entry;
    file.announced.clear();
  }
  return records_.commit_chain();
}

// The file may have a sync of its own running, and the kernel tells only one of the two of a
// failure. So this waits for that one too, and `after_sync` waits for our mutex.
IoError DoubleWrite::sync_home(const IoTarget& target, os::Atomic<bool>& sync_failed) {
  if (sync_failed) return Errc::sync_failed;
  io_.finish_transfers_of(target.file.id);
  const IoError io_error = io_.run(IoOperation::sync, target, 0, /*data_only=*/false, &sync_failed);
  io_.finish_syncs_of(target.file.id);
  if (!sync_failed) return io_error;
  // The kernel marks pages clean that it failed to write. A repair must not take them for stored.
  os::drop_from_page_cache(target.file.descriptor);
  return io_error ? io_error : Errc::sync_failed;
}

std::vector<double_write::Entry> DoubleWrite::retirements_of(const FileCopies& file,
                                                             std::uint64_t before) {
  const os::Lock lock(torn_mutex_);
  return file.retirements(before);
}

}  // namespace pageio::detail
