#include "file/double_write/pipeline.hpp"

#include <algorithm>
#include <ranges>

#include "base/errors.hpp"

namespace pageio::detail::double_write {

Pipeline::Turn::Turn(Pipeline& pipeline) : pipeline_(pipeline) {
  const std::uint64_t ticket = pipeline.next_ticket_++;
  while (pipeline.ticket_in_turn_ != ticket) pipeline.changed_.wait(pipeline.mutex_);
  const os::Unlock unlocked(pipeline.mutex_);
  scratch_.emplace(pipeline.context_);
}

Pipeline::Turn::~Turn() {
  scratch_.reset();
  if (pipeline_.records_) pipeline_.started_ = pipeline_.records_->next_number();
  ++pipeline_.ticket_in_turn_;
  pipeline_.changed_.notify_all();
}

Pipeline::Pipeline(Context& context, std::filesystem::path first, std::optional<unsigned> owner)
    : context_(context),
      first_(std::move(first)),
      owner_(owner),
      has_helpers_(context.io.traits().needs_threads_to_overlap_syncs),
      max_half_pages_(std::max(std::bit_floor(context.capacity_bytes / 2 / context.page_bytes),
                               min_half_pages)),
      half_limit_pages_(max_half_pages_) {
  queue_.reserve(context.max_writes);
  group_.reserve(context.max_writes);
  copies_.reserve(context.max_writes);
}

Result<void> Pipeline::attach(const std::shared_ptr<FileCopies>& file) {
  const os::Lock lock(mutex_);
  files_.emplace(file->home.id, file);
  ++open_files_;
  file->pipeline = shared_from_this();
  if (records_) return {};
  const Result<void> made = make_records(Turn(*this));
  return made || lacks_space(made.error().code()) ? Result<void>() : made;
}

Result<void> Pipeline::make_records(const Turn& turn) {
  if (records_) return {};
  const std::uint64_t first_number = started_ + 2;  // A failed append has used one more.
  std::unique_ptr<RecordFile> records;
  {
    const os::Unlock unlocked(mutex_);
    Result<std::unique_ptr<RecordFile>> made = or_out_of_memory(
        [&] { return RecordFile::create(context_, turn.scratch(), first_, owner_, first_number); });
    if (!made) return made.error();
    records = *std::move(made);
  }
  records_ = std::move(records);
  return {};
}

IoError Pipeline::record_suspects(FileCopies& file) {
  const os::Lock lock(mutex_);
  return carry_suspects(Turn(*this), file);
}

IoError Pipeline::let_go_of_closed_files() {
  const os::Lock lock(mutex_);
  if (files_.size() == open_files_) return {};
  const Turn turn(*this);
  return files_.size() == open_files_ ? IoError() : leave_to_recovery(turn, IsUrgent::yes);
}

// NOLINTNEXTLINE(bugprone-exception-escape): the file keeps this pipeline alive.
void Pipeline::detach(FileCopies& file) noexcept {
  const os::Lock lock(mutex_);
  const Turn turn(*this);
  const Context::Pool pool = context_.pool;
  const bool is_needed = pool == Context::Pool::crashing || file.sync_failed || file.has_suspects ||
                         file.synced < file.end;
  // Its next writer will not know of these entries, so their retirement must be durable.
  const bool is_retired = file.retired >= file.end && !file.as_retiring.is_listed;
  const bool stays =
      has_entries(file) && (is_needed || (!is_retired && retire(turn, MayTurn::yes, file, 0)));
  unsynced_.erase(file);
  while (file.is_being_synced) changed_.wait(mutex_);
  file.has_left = stays;
  if (!stays && records_ && file.end > 0) {
    const bool all_goes =
        files_.size() == 1 || (pool == Context::Pool::closing && files_.size() == open_files_);
    const os::Unlock unlocked(mutex_);
    if (!all_goes) records_->wipe(turn.scratch(), file.home.id);
    os::unlock_bytes(records_->file.descriptor(), SharedFile::byte_of(file.identity), 1);
  }
  if (!stays) {
    retiring_.erase(file);
    files_.erase(file.home.id);
  }
  if (--open_files_ > 0) {
    if (stays && pool != Context::Pool::crashing && leave_to_recovery(turn, IsUrgent::no))
      context_.keeps_closed_files = true;
    return;
  }
  const bool is_wanted = !files_.empty();
  retiring_ = {};
  files_.clear();
  std::unique_ptr<RecordFile> records = std::move(records_);
  const os::Unlock unlocked(mutex_);
  if (records && !is_wanted) records->file.remove();
  records.reset();
}

void Pipeline::write(std::span<const PageWrite> writes, Batch::Then then) {
  const os::Lock lock(mutex_);
  PAGEIO_CHECK(queue_.size() + writes.size() <= queue_.capacity());
  queue_.insert(queue_.end(), writes.begin(), writes.end());
  if (then == Batch::Then::wait && !helper_serves_queue_ && is_queue_due())
    write_queue(Turn(*this));
  serve_queue();
}

void Pipeline::serve_queue() {
  if (helper_serves_queue_ || !is_queue_due()) return;
  const auto serve = [self = shared_from_this()] {
    const os::Lock own(self->mutex_);
    while (self->is_queue_due()) self->write_queue(Turn(*self));
    self->helper_serves_queue_ = false;
  };
  helper_serves_queue_ = has_helpers_ && context_.io.helpers().add(Helpers::Work::copies, serve);
  while (!helper_serves_queue_ && is_queue_due()) write_queue(Turn(*this));
}

// The writes keep their order, since a thread that needs a frame waits for the oldest.
void Pipeline::write_queue(const Turn& turn) {
  make_room_for_queue(turn);  // First, since more may be queued meanwhile.
  group_.clear();
  group_.swap(queue_);
  {
    const os::Unlock unlocked(mutex_);
    learn_stored_versions(context_, turn.scratch(), group_);
  }
  const auto refusal_of = [](const PageWrite& write) {
    return write.file->sync_failed ? Errc::sync_failed : write.file->refusal;
  };
  for (std::span<const PageWrite> rest = group_; !rest.empty();) {
    std::size_t count = 0;
    bool has_record = false;
    IoError io_error = refusal_of(rest[0]);
    if (io_error) {
      count = 1;
    } else {
      io_error = append(turn, MayTurn::yes, [&](Record& record) {
        while (count < rest.size() && !refusal_of(rest[count]) && record.add(rest[count])) ++count;
        has_record = !record.header.is_empty();
        return count > 0 || refusal_of(rest[0]);
      });
      if (io_error) count = rest.size();
      for (const PageWrite& write : rest.first(io_error ? count : 0))
        write.file->end_announcement();
    }
    const auto done = std::exchange(rest, rest.subspan(count)).first(count);
    const os::Unlock unlocked(mutex_);
    io_error ? void(context_.start_writes(done, io_error)) : start_writes(done, has_record);
  }
}

void Pipeline::start_writes(std::span<const PageWrite> writes, bool has_record) {
  const auto in_slices = [self = shared_from_this()] {
    self->held_.start_in_slices([&] {
      const os::Lock lock(self->mutex_);
      self->serve_queue();
    });
  };
  // A sync may stop the whole device. Bulk writes that piled up meanwhile would delay look-ups.
  const bool holds = has_helpers_ && has_record && writes.size() > 4 * HeldWrites::least_slice &&
                     (records_->file.target.device->depth() == Device::no_limit ||
                      !std::ranges::all_of(writes, &PageWrite::is_bulk));
  held_.start_all(holds ? writes : std::span<const PageWrite>());
  if (!holds) {
    context_.start_writes(writes, {});
  } else if (!context_.io.helpers().add(Helpers::Work::copies, in_slices)) {
    held_.start_all();
  }
}

// Where all is retired, the other half will do, so a file that is flushed often needs little room.
// But a turn looks at every file, so with many files it must be rare.
void Pipeline::make_room_for_queue(const Turn& turn) {
  constexpr std::size_t files_for_a_page = 16;
  const auto is_retired = [](const auto& file) { return file->retired >= file->end; };
  while (records_ && records_->half_pages() < half_limit_pages_ &&
         records_->used_pages() + (queue_.size() * 9 / 8) + 2 > records_->half_pages()) {
    const bool may_turn = records_->used_pages() > files_.size() / files_for_a_page &&
                          std::ranges::all_of(files_ | std::views::values, is_retired);
    if (may_turn ? turn_to_other_half(turn) : grow()) return;
  }
}

IoError Pipeline::grow() {
  const os::Unlock unlocked(mutex_);
  return records_->grow();
}

// `fill(record)` gives false if nothing fitted. The last page is kept for `write_retirements`.
template <class Fill>
IoError Pipeline::append(const Turn& turn, MayTurn may_turn, Fill fill) {
  for (bool is_limited = may_turn == MayTurn::yes;;) {
    if (auto made = make_records(turn); !made) return IoError::of(made.error().code());
    if (may_turn == MayTurn::yes && must_carry_suspects_) {
      if (const IoError io_error = carry_all_suspects(turn)) return io_error;
    }
    const std::uint64_t used = records_->used_pages();
    std::uint64_t end = records_->half_pages();
    if (is_limited) end = records_->has_many_files() ? 0 : std::min(end, half_limit_pages_);
    Record record(context_, turn.scratch(), *records_, end - std::min(end, used + 1), copies_);
    if (fill(record)) return record.header.is_empty() ? IoError() : append(turn, record, true);
    const bool turns = std::exchange(is_limited, false) && used > 0;
    if (const IoError io_error = turns ? turn_to_other_half(turn) : grow()) return io_error;
  }
}

// It adds the retirements that fit. They stay in their list until a record with them is durable.
IoError Pipeline::append(const Turn& turn, Record& record, bool durably) {
  std::size_t retirements = 0;
  for (FileCopies* file = retiring_.front();
       file != nullptr && record.add_retirement(*file, 0, file->retired);
       file = file->as_retiring.next, ++retirements) {
    file->retired_in_record = file->retired;
  }
  has_unwritten_retirements_ = false;
  IoError io_error;
  {
    const os::Unlock unlocked(mutex_);
    io_error = records_->append(turn.scratch(), record.header, copies_, durably);
  }
  for (FileCopies* next = retiring_.front(); durably && !io_error && retirements-- > 0;) {
    FileCopies& file = *std::exchange(next, next->as_retiring.next);
    if (file.announced_in < file.retired_in_record) file.announced_in = 0;
    if (file.retired == file.retired_in_record) retiring_.erase(file);
  }
  return io_error;
}

IoError Pipeline::retire(const Turn& turn, MayTurn may_turn, FileCopies& file, BlockNumber first) {
  return append(turn, may_turn,
                [&](Record& record) { return record.add_retirement(file, first, file.end); });
}

void Pipeline::write_retirements(const FileCopies& file) {
  const os::Lock lock(mutex_);
  const auto needs_sync = [&] {
    return file.as_retiring.is_listed && file.announced_in != 0 && file.announced_in < file.retired;
  };
  if (!has_unwritten_retirements_ && !needs_sync()) return;
  const Turn turn(*this);
  for (IoError io_error; !io_error && records_ && needs_sync();) {
    io_error = append(turn, MayTurn::yes, [&](Record& record) {
      return !needs_sync() || record.add_retirement(file, 0, file.retired);
    });
  }
  if (!has_unwritten_retirements_ || !records_) return;
  Record record(context_, turn.scratch(), *records_,
                records_->half_pages() - records_->used_pages(), copies_);
  append(turn, record, /*durably=*/false);
}

IoError Pipeline::carry_suspects(const Turn& turn, FileCopies& file) {
  for (BlockNumber next = 0; file.has_suspects && next != past_any_block;) {
    const IoError io_error = append(turn, MayTurn::no, [&](Record& record) {
      const os::Lock lock(file.suspects_mutex);
      const auto first = file.suspects.lower_bound(next);
      auto each = first;
      while (each != file.suspects.end() && record.add(file, each->second)) ++each;
      next = each == file.suspects.end() ? past_any_block : each->first;
      return each != first || next == past_any_block;
    });
    if (io_error) return io_error;
  }
  return {};
}

IoError Pipeline::carry_all_suspects(const Turn& turn) {
  for (const auto& [id, file] : files_) {
    if (is_left_to_recovery(*file)) continue;
    if (const IoError io_error = carry_suspects(turn, *file)) return io_error;
  }
  must_carry_suspects_ = false;
  half_limit_pages_ = max_half_pages_ + (records_ ? records_->used_pages() : 0);
  return {};
}

IoError Pipeline::turn_to_other_half(const Turn& turn) {
  finish_listed_files();
  for (const auto& [id, file] : files_) {
    if (has_entries(*file) && is_left_to_recovery(*file))
      return leave_to_recovery(turn, IsUrgent::yes);
  }
  if (must_carry_suspects_) {  // Only the half that is about to go has them.
    if (const IoError io_error = carry_all_suspects(turn)) return io_error;
  }
  list_unsynced_files();
  records_->turn_to_other_half();
  must_carry_suspects_ = true;
  if (has_helpers_ && unsynced_.front() != nullptr) {
    (void)context_.io.helpers().add(Helpers::Work::copies, [self = shared_from_this()] {
      const os::Lock lock(self->mutex_);
      self->sync_listed_files();
    });
  }
  return {};
}

// Suspects must be in the new double-write file before they are retired in the old one. After a
// failure, the pipeline goes on with the old one, and this is tried again later.
IoError Pipeline::leave_to_recovery(const Turn& turn, IsUrgent is_urgent) {
  finish_listed_files();
  list_unsynced_files();
  finish_listed_files();
  IoError io_error;
  while (!io_error && retiring_.front() != nullptr) {
    io_error = append(turn, MayTurn::no, [&](Record& record) {
      mutex_.assert_held();
      return record.add_retirement(*retiring_.front(), 0, retiring_.front()->retired);
    });
  }
  if (io_error) return io_error;
  started_ = records_->next_number();
  std::unique_ptr<RecordFile> other = std::move(records_);
  const Result<void> made = make_records(turn);
  io_error = made || is_urgent == IsUrgent::yes ? carry_all_suspects(turn)
                                                : IoError::of(made.error().code());
  records_.swap(other);
  for (const auto& [id, file] : files_) {
    if (io_error || !has_entries(*file) || is_left_to_recovery(*file)) continue;
    if (file->retired < file->end) io_error = retire(turn, MayTurn::no, *file, 0);
    const os::Unlock unlocked(mutex_);
    if (!io_error) records_->wipe(turn.scratch(), id);
  }
  if (io_error) {
    must_carry_suspects_ = true;
    for (const auto& [id, file] : files_) file->end = std::min(file->end, records_->next_number());
    started_ = records_->next_number();
  } else {
    records_.swap(other);
    for (const auto& [id, file] : files_) retiring_.erase(*file);
    std::erase_if(files_, [](const auto& file) { return file.second->has_left; });
  }
  const os::Unlock unlocked(mutex_);
  if (io_error && other) other->file.remove();
  other.reset();
  return io_error;
}

}  // namespace pageio::detail::double_write
