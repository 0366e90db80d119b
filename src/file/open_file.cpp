#include "file/open_file.hpp"

#include <algorithm>
#include <bit>
#include <limits>
#include <utility>

#include "base/errors.hpp"
#include "base/scope_exit.hpp"
#include "file/checksum_record.hpp"
#include "os/file_io.hpp"

namespace pageio::detail {

OpenFile::OpenFile(FileContext& context, const std::filesystem::path& path,
                   const FileOptions& options, int borrowed)
    : id(context.io.new_file_id()),
      writable(options.mode != OpenMode::read_only),
      counters(context.io.counters()),
      index(own_index(context.index)),
      context_(context),
      path_(path),
      mode_(options.mode),
      target_{.file = {.id = id, .direct = options.direct, .reserve_space = options.reserve_space},
              .checksum = options.checksum,
              .first_block = options.first_block,
              .page_bytes = index.page_bytes,
              .counters = &counters},
      descriptor_(borrowed < 0 ? os::Descriptor() : os::Descriptor::borrow(borrowed)) {}

PageIndex OpenFile::own_index(PageIndex of_pool) const {
  const std::optional<std::uint32_t> file_hits = counters.place();
  const std::optional<std::uint32_t> pool_hits = counters.of_pool.place();
  of_pool.file = this;
  of_pool.key_base = id * 0xD6E8FEB86659FD93;
  of_pool.first_bucket = static_cast<std::uint32_t>(of_pool.start_of_lap(0));
  of_pool.file_hits = file_hits.value_or(0);
  of_pool.pool_hits = pool_hits.value_or(0);
  // No thread has that number, so all its hits take the long way, which counts them.
  if (!file_hits || !pool_hits) of_pool.process = ~std::uint32_t{0};
  return of_pool;
}

const std::filesystem::path* OpenFile::parsed_path() const noexcept try {
  const std::filesystem::path* known = parsed_path_;
  if (known != nullptr) return known;
  auto made = std::make_unique<const std::filesystem::path>(path_);
  return parsed_path_.compare_exchange_strong(known, made.get()) ? made.release() : known;
} catch (const std::bad_alloc&) {
  return nullptr;
}

std::optional<os::FileIdentity> OpenFile::identity_at_path() const {
  if (descriptor_ || mode_ == OpenMode::create_new) return std::nullopt;
  const Result<os::FileIdentity> identity = os::identity_at(path_);
  return identity ? std::optional(*identity) : std::nullopt;
}

Result<void> OpenFile::open_or_check_descriptor(std::filesystem::perms permissions) {
  if (descriptor_ && mode_ == OpenMode::create_new) {
    return error(Errc::invalid_argument, "open", {},
                 "a descriptor's file exists: use read_write, not create_new");
  }
  if (descriptor_)
    return os::check_borrowed(descriptor_.get(), path_, writable, target_.file.direct);
  auto descriptor = os::open_regular_file(path_,
                                          {.write = writable,
                                           .create = may_create(),
                                           .exclusive = mode_ == OpenMode::create_new,
                                           .permissions = static_cast<unsigned>(permissions)},
                                          &was_opened_);
  if (!descriptor) return descriptor.error();
  descriptor_ = *std::move(descriptor);
  os::stop_access_times(descriptor_.get());
  return {};
}

Result<os::FileIdentity> OpenFile::open(const FileOptions& options) {
  if (options.permissions > std::filesystem::perms::mask) {
    return error(Errc::invalid_argument, "open", {},
                 "permissions has bits beyond 07777: write it in octal, as in 0600");
  }
  const Checksum& checksum = target_.checksum;
  if (std::uint64_t{checksum.offset()} + checksum.field_bytes() > target_.page_bytes) {
    return error(Errc::invalid_argument, "open", {},
                 text("a checksum at offset ", checksum.offset(), " does not fit in a page of ",
                      target_.page_bytes, " bytes"));
  }
  if (auto opened = open_or_check_descriptor(options.permissions); !opened) return opened.error();
  auto status = os::file_status(descriptor_.get(), path_);
  if (!status) return status.error();
  had_name_ = status->has_name;
  if (writable) inode_generation_ = os::inode_generation(descriptor_.get());
  return identity_ = status->identity;
}

Result<void> OpenFile::start(const FileOptions& options) {
  const bool is_lent = descriptor_.is_borrowed();
  if (options.lock) {
    const Result<os::FileLock> lock = os::lock_file(descriptor_, path_, writable);
    if (!lock) return lock.error();
    lock_ = *lock;
  }
  const int descriptor = target_.file.descriptor = descriptor_.get();
  has_set_direct_io_ = target_.file.direct && !os::has_direct_io(descriptor);
  const auto alignment = os::set_up_io(descriptor, path_, target_.file.direct, target_.page_bytes);
  if (!alignment) return alignment.error();
  target_.alignment_bytes = *alignment;
  auto status = os::file_status(descriptor, path_);  // The last writer may have changed the size.
  if (!status) return status.error();
  // The writer that we waited for has deleted it, so nobody would ever find our changes.
  if (writable && had_name_ && !status->has_name) return error(errno_code(ENOENT), "open");
  set_size(status->bytes);

  const bool writes_to_file = writable && context_.io.traits().keeps_pages_in_file;
  if (writes_to_file) {
    const ChecksumRecord ours{target_.checksum, target_.first_block, target_.page_bytes};
    if (auto agreed = check_and_record(descriptor, path_, ours, options.change_checksum); !agreed)
      return agreed;
    size_watch_.start(descriptor, *status);
  }

  // An earlier writer may have died with its changes only in the page cache. We will read them, and
  // the engine will build on them, so the first checkpoint must make them durable.
  size_is_durable_ = !writable;
  if (writable) note_change();

  context_.io.set_device(target_, identity_.first);
  target_.file.writes_atomically =
      writable && options.repair_torn_pages &&
      context_.io.can_write_atomically(target_.file, target_.page_bytes);
  Result<void> attached = context_.io.attach(target_.file, path_);
  attached_ = attached.has_value();
  if (attached && status->has_name) attached = attach_to_double_write(options, *status);
  // Even if the file existed, since whoever made it may have died before syncing anything.
  const bool syncs_name = writable && status->has_name && !descriptor_.is_borrowed();
  return attached && syncs_name ? open_directory(is_lent) : attached;
}

// A method that keeps the pages elsewhere gets copies only if the engine has chosen their place.
Result<void> OpenFile::attach_to_double_write(const FileOptions& options,
                                              const os::FileStatus& status) {
  const bool is_plain = context_.io.traits().keeps_pages_in_file;
  if (!is_plain && !context_.double_write.has_chosen_place()) return {};
  const auto copies = std::make_shared<FileCopies>(target_, sync_failed);
  copies->shows_holes = is_plain && !descriptor_.is_borrowed();
  const ScopeExit keep([&] {
    pipeline_ = copies->pipeline.get();
    if (pipeline_ != nullptr || !copies->repaired.empty() || !copies->doubtful.empty())
      copies_ = copies;
  });
  const bool needs_copies =
      writable && options.repair_torn_pages && !target_.file.writes_atomically;
  return context_.double_write.attach(copies, path_, status, options, needs_copies);
}

// After a failed sync the copies stay, because they are what repairs the file.
Result<void> OpenFile::sync_copied_pages() {
  const os::Lock lock(sync_mutex_);
  if (pipeline_ == nullptr || !attached_ || sync_failed) return {};
  if (auto earlier = wait_for_sync(); !earlier) return earlier;
  return check_retired(pipeline_->sync_written(*copies_));
}

Result<void> OpenFile::check_retired(IoError io_error) const {
  if (!io_error) return {};
  return error(io_error.code(),
               sync_failed ? "sync" : "retire the copies in the double-write file");
}

Result<void> OpenFile::open_directory(bool is_lent) {
  auto directory = context_.directories.directory_of(path_);
  if (!directory) {
    // Others may have put the file in a directory that we cannot read, or passed us a descriptor
    // from one that we cannot see. Its name is their business.
    const std::error_code code = directory.error().code();
    const bool is_theirs = code == std::errc::permission_denied
                               ? is_lent || !may_create()
                               : is_lent && code == std::errc::no_such_file_or_directory;
    return is_theirs ? Result<void>() : directory.error();
  }
  name_ = (*directory)->add_name();
  directory_ = *std::move(directory);
  return {};
}

void OpenFile::undo_creation(const Error& failure) const {
  const bool is_in_use = failure.code() == Errc::locked || failure.code() == Errc::already_open;
  if (mode_ == OpenMode::create_new && was_opened_ && !is_in_use) os::remove_name(path_);
}

os::Descriptor OpenFile::release() {
  const os::Lock syncing(sync_mutex_);
  if (running_sync_) context_.io.wait(*running_sync_);
  const os::Lock sizing(resize_mutex);
  // The check also lets `needs_recovery` know of a truncation.
  if (attached_ && !size_watch_.check() && reserved_end_ > size_watch_.size())
    os::resize_file(descriptor_.get(), size_watch_.size(), /*reserve=*/false);
  if (attached_ && pipeline_ != nullptr) pipeline_->detach(*copies_);
  if (std::exchange(attached_, false)) context_.io.detach(target_.file);
  if (descriptor_ && sync_failed) os::drop_from_page_cache(descriptor_.get());  // Later writes too.
  directory_.reset();
  // A ring or a forked child may refer to the open file for a moment longer, and keep the lock.
  os::unlock_file(descriptor_.get(), std::exchange(lock_, os::FileLock::none));
  if (descriptor_.is_borrowed() && has_set_direct_io_) os::disable_direct_io(descriptor_.get());
  return std::move(descriptor_);
}

Result<void> OpenFile::check_open(const char* operation, std::optional<BlockNumber> block) const {
  if (process_.in_forked_child()) return error(Errc::wrong_process, operation, block);
  if (is_closed()) return error(Errc::closed, operation, block);
  return {};
}

Error OpenFile::error(std::error_code code, const char* operation, std::optional<BlockNumber> block,
                      std::string detail) const {
  return context_.io.explain(
      code, {.operation = operation, .path = path_, .block = block, .detail = std::move(detail)});
}

FileStats OpenFile::stats() const {
  return {.io = counters.of_pool.io_stats_of(counters),
          .cache = counters.cache_stats(),
          .device = target_.device->stats()};
}

Result<BlockNumber> OpenFile::extend(std::uint64_t pages, bool is_total) {
  constexpr const char* operation = "extend";
  // In a forked child the mutex may be held by a thread that does not exist.
  if (auto open = check_open(operation); !open) return open.error();
  const os::Lock lock(resize_mutex);
  if (auto possible = check_can_resize(operation); !possible) return possible.error();
  const BlockNumber first = block_count;
  if (is_total && pages <= first) return first;
  if (is_total) pages -= first;
  if (partial_bytes_ != 0) return error(Errc::partial_page, operation, first);
  constexpr std::uint64_t max_file_bytes = std::numeric_limits<std::int64_t>::max();
  if (pages > (max_file_bytes >> index.page_shift) - first)
    return error(errno_code(EFBIG), operation);
  if (pages == 0) return first;
  // Else old pages would come back in place of zeros.
  if (auto cut = cut_on_disk(); !cut) return cut.error();
  if (auto resized = resize(first + pages, operation); !resized) return resized.error();
  block_count = first + pages;
  return first;
}

Result<void> OpenFile::check_can_resize(const char* operation) const {
  if (is_closed()) return error(Errc::closed, operation);
  return writable ? Result<void>() : error(Errc::read_only, operation);
}

Result<void> OpenFile::check_can_truncate(std::uint64_t pages) {
  constexpr const char* operation = "truncate";
  if (auto possible = check_can_resize(operation); !possible) return possible;
  if (pages > block_count) {
    return error(Errc::out_of_range, operation, {},
                 text("cannot truncate to ", pages, " pages: the file has ", block_count.load()));
  }
  if (const IoError io_error = size_watch_.check()) return error(io_error.code(), operation);
  return {};
}

Result<void> OpenFile::finish_truncation(BlockNumber old_count) {
  const BlockNumber pages = block_count;
  longer_on_disk_ |= pages < old_count || partial_bytes_ != 0;
  partial_bytes_ = 0;
  os::lower_to(zeros_from, pages);  // Writes of earlier pages may raise it meanwhile.
  return cut_on_disk();
}

Result<void> OpenFile::cut_on_disk() {
  if (!longer_on_disk_) return {};
  Result<void> resized = resize(block_count, "truncate");
  if (resized && pipeline_ != nullptr)
    resized = check_retired(pipeline_->note_truncation(*copies_, block_count));
  longer_on_disk_ = !resized;
  return resized;
}

// Reserving space waits for the file's direct writes, and the disk then stands still. So a file
// that is being loaded reserves more than it needs. True if all the space up to `bytes` is
// reserved.
bool OpenFile::reserve_ahead(std::uint64_t bytes) {
  constexpr std::uint64_t least_ahead = std::uint64_t{1} << 20;
  constexpr std::uint64_t most_ahead = std::uint64_t{64} << 20;
  if (bytes <= size_watch_.size()) reserved_end_ = 0;  // A cut frees it.
  if (bytes > std::max(reserved_end_, size_watch_.size()) && target_.file.direct &&
      target_.file.reserve_space && context_.io.traits().keeps_pages_in_file) {
    const std::uint64_t ahead =
        std::min({2 * counters.get(Counters::bytes_written), bytes, most_ahead});
    const bool is_reserved =
        ahead >= least_ahead &&
        os::reserve_past_end(target_.file.descriptor, size_watch_.size(), bytes + ahead);
    reserved_end_ = is_reserved ? bytes + ahead : 0;
  }
  return bytes <= reserved_end_;
}

Result<void> OpenFile::resize(std::uint64_t pages, const char* operation) {
  note_change();  // It may come first, because the file leaves that list only under our mutex.
  if (const IoError io_error = size_watch_.check()) return error(io_error.code(), operation);
  IoTarget target = target_;
  if (reserve_ahead(pages << index.page_shift)) target.file.reserve_space = false;
  const IoError io_error = context_.io.run(IoOperation::resize, target, pages << index.page_shift);
  if (copies_) ++copies_->changes;
  needs_sync_ = true;
  size_is_durable_ = false;
  if (io_error) {
    size_watch_.note_failed_resize();
    return error(io_error.code(), operation);
  }
  size_watch_.note_size(pages << index.page_shift);
  return {};
}

IoError OpenFile::before_write(BlockNumber end) {
  if (const IoError io_error = size_watch_.check_write(end << index.page_shift)) return io_error;
  os::raise_to(zeros_from, end);
  return {};
}

bool OpenFile::start_writeback(BlockNumber first, BlockNumber end) {
  // Whoever has the mutex is syncing or closing the file.
  if (target_.file.direct || !needs_sync_ || !sync_mutex_.try_lock()) return false;
  const os::Lock lock(sync_mutex_, std::adopt_lock);
  if (attached_)
    os::start_writeback(descriptor_.get(), first << index.page_shift,
                        (end - first) << index.page_shift);
  return attached_;
}

Result<void> OpenFile::sync() {
  const Result<void> started = start_sync(Batch::Then::wait);
  return started ? finish_sync() : started;
}

// A file has one sync at a time. Of two, the kernel might tell only one of a failure.
Result<void> OpenFile::start_sync(Batch::Then then) {
  const os::Lock lock(sync_mutex_);
  if (auto earlier = wait_for_sync(); !earlier || !attached_) return earlier;
  const std::uint64_t copies_end = pipeline_ != nullptr ? pipeline_->begin_sync(*copies_) : 0;
  bool data_only = false;
  {
    // A truncation that is under way has dropped dirty pages, so the sync must come after it.
    const os::Lock sizing(resize_mutex);
    if (const IoError io_error = size_watch_.check();
        io_error && io_error != IoError(Errc::file_grew))
      return error(io_error.code(), "sync");
    if (auto cut = cut_on_disk(); !cut) return cut;
    copies_end_ = copies_end;
    unsynced.move_to(syncing_);
    // A write sets `needs_sync_` before it hands its LSN to `unsynced`, and we took the LSNs before
    // we look at the flag. So each LSN that `finish_sync` clears belongs to a write that this sync,
    // or an earlier one, covers. The flag is cleared before the sync, which a write that ends
    // meanwhile may have missed.
    const bool has_changes = needs_sync_.exchange(false);
    if (!has_changes && size_is_durable_) return {};
    is_syncing_changes_ |= has_changes;
    if (has_changes) has_been_changed = true;
    data_only = std::exchange(size_is_durable_, true);
    if (pipeline_ != nullptr && copies_->synced_changes == copies_->changes) return {};
  }
  Batch batch(context_.io);
  if (!batch.begin(IoOperation::sync, target_, 0, *this)) return sync_failure(Errc::closed, "sync");
  if (data_only) batch.mark_data_only();
  running_sync_ = batch.wait_ref();
  batch.commit();
  batch.submit(then);
  return {};
}

// The flag is set before any later completion is seen, such as that of a read which may be stale.
void OpenFile::finished(const Transfer& sync) noexcept {
  sync_error_ = sync.io_error();
  if (sync_error_) sync_failed = true;
}

Result<void> OpenFile::wait_for_sync() {
  if (const std::optional<IoWaitRef> running = std::exchange(running_sync_, std::nullopt)) {
    context_.io.wait(*running);
    if (sync_error_) return sync_failure(sync_error_, "sync");
  }
  if (sync_failed) return error(Errc::sync_failed, "sync");
  return {};
}

// If another thread has started a later sync meanwhile, this finishes that one, which covers ours.
Result<void> OpenFile::finish_sync() {
  const os::Lock lock(sync_mutex_);
  if (auto synced = wait_for_sync(); !synced || !attached_) return synced;
  if (pipeline_ != nullptr) {
    pipeline_->end_sync(*copies_, copies_end_);
    if (sync_failed) return error(Errc::sync_failed, "sync");  // The pipeline's was told instead.
  }
  if (directory_) {
    if (auto synced = sync_directory(); !synced) return synced;
  }
  if (const IoError io_error = is_syncing_changes_ ? size_watch_.check_name() : IoError())
    return error(io_error.code(), "sync");
  is_syncing_changes_ = false;
  syncing_.clear();
  leave_changed_files_if_durable();
  return {};
}

// It looks along the line of lsns.hpp. A truncation drops dirty pages before it resizes, and the
// mutex keeps us from looking in between.
void OpenFile::leave_changed_files_if_durable() {
  const os::Lock sizing(resize_mutex);
  if (longer_on_disk_) return;
  context_.changed_files.remove_unless(as_changed_, [&] {
    return with_dirty.members() != 0 || needs_sync_ || oldest_lsn() != no_lsn;
  });
}

Error OpenFile::sync_failure(IoError io_error, const char* operation) {
  sync_failed = true;
  // The kernel marks pages clean that it failed to write. Recovery must not take them for stored.
  if (descriptor_) os::drop_from_page_cache(descriptor_.get());
  return error(io_error.code(), operation);
}

void OpenFile::note_dropped_page(Lsn oldest, IoError cause) noexcept {
  const bool is_lost = is_closed();
  (is_lost ? lost : unsynced).lower_to(oldest);
  if (is_lost && cause) cause_of_loss_ = cause;
}

Lsn OpenFile::oldest_lsn() const { return std::min({unsynced.get(), syncing_.get(), lost.get()}); }

Result<void> OpenFile::sync_directory() {
  const Result<IoError> io_error = directory_->sync(*name_, context_.io,
                                                    {.file = {.id = context_.io.new_file_id()},
                                                     .page_bytes = target_.page_bytes,
                                                     .counters = &counters});
  if (!io_error) return io_error.error();
  if (*io_error) return sync_failure(*io_error, "sync the directory");
  directory_.reset();
  return {};
}

}  // namespace pageio::detail
