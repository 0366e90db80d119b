#include "writeback/write_back.hpp"

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "base/check.hpp"
#include "base/errors.hpp"
#include "buffer/latch.hpp"
#include "checksum/checksum.hpp"
#include "file/open_file.hpp"
#include "os/futex.hpp"
#include "os/lock.hpp"
#include "os/spin.hpp"
#include "os/thread.hpp"

namespace pageio::detail {

using namespace state;

namespace {

bool needs_write(const FrameSnapshot& page, FrameState word) {
  return page.is_in(word) && (word & (dirty | writing)) == dirty;
}

}  // namespace

// One thread's use of the write buffers. It has at most one, from `prepare` until `submit`.
class WriteBack::WriteBufferLease {
 public:
  explicit WriteBufferLease(WriteBack& owner, bool may_ask_log = true)
      : owner_(owner), may_ask_log_(may_ask_log && owner.log_.has_hook()) {}
  WriteBufferLease(const WriteBufferLease&) = delete;
  WriteBufferLease& operator=(const WriteBufferLease&) = delete;
  ~WriteBufferLease() { PAGEIO_CHECK(buffer_ == nullptr); }

  // Gets a buffer that may take the page. It may wait, even for the log, so the caller must have
  // latched nothing. It can fail only if its patience is limited.
  bool prepare(const FrameSnapshot& page, Patience patience = Patience::endless) {
    if (try_prepare(page)) return true;
    submit();
    buffer_ = owner_.buffers_.take(page, patience, waited_);
    admitted_file_ = page.file_id;
    return buffer_ != nullptr;
  }

  // The same, but it gives false instead of waiting.
  bool try_prepare(const FrameSnapshot& page) {
    if (buffer_ == nullptr) {
      buffer_ = owner_.buffers_.try_take(page);
    } else if (page.file_id != admitted_file_ && !owner_.buffers_.try_admit(*buffer_, page)) {
      return false;
    }
    admitted_file_ = page.file_id;
    return buffer_ != nullptr;
  }

  // For the writes of earlier turns.
  [[nodiscard]] std::chrono::nanoseconds waited() const { return waited_; }

  // Becomes a sharer of the page and copies it, unless the frame's word is no longer `seen`, which
  // has no `exclusive`. False if no copy was made. Call `prepare` before looking at the word.
  bool try_add(const FrameSnapshot& page, FrameState seen) {
    if (!page.frame->word().try_share_for_write(seen)) return false;
    const std::optional<Lsn> newest_lsn = copy_for_writing(owner_.store_, page, buffer_->room());
    if (newest_lsn) take_copy(page, *newest_lsn);
    return newest_lsn.has_value();
  }

  // For a copy that was made elsewhere.
  void add(const FrameSnapshot& page, std::span<const std::byte> copy, Lsn newest_lsn) {
    prepare(page);
    std::ranges::copy(copy, buffer_->room().begin());
    take_copy(page, newest_lsn);
  }

  void submit() {
    if (buffer_ == nullptr) return;
    buffer_->submit();
    owner_.buffers_.give_back(*std::exchange(buffer_, nullptr));
  }

 private:
  void take_copy(const FrameSnapshot& page, Lsn newest_lsn) {
    // A page that is bound to be refused must not take the rest of its batch with it.
    if (!may_ask_log_ && newest_lsn > owner_.store_.log().durable()) {
      buffer_->refuse(std::span(&page, 1), Errc::log_failed);
      return;
    }
    if (!can_be_stored(page.file->target().checksum, buffer_->room())) {
      buffer_->refuse(std::span(&page, 1), Errc::invalid_argument);
      return;
    }
    buffer_->add(page, may_ask_log_ ? newest_lsn : 0);
    if (buffer_->is_full()) submit();
  }

  WriteBack& owner_;
  const bool may_ask_log_;
  WriteBuffer* buffer_ = nullptr;
  std::uint64_t admitted_file_ = 0;  // The latest that the buffer was found to admit.
  std::chrono::nanoseconds waited_{};
};

WriteBack::WriteBack(FrameStore& store, Io& io, LogHook flush_log)
    : store_(store), io_(io), log_(store.log(), std::move(flush_log)) {}

void WriteBack::start_due_writes(const OpenFile& for_file) {
  store_.slow_files().poll_given_up(io_);
  if (!store_.writes_due()) return;
  if (has_background_writer_) {
    wake_background_writer();
    return;
  }
  WriteBufferLease lease(*this);
  // Bounded, because other threads can keep setting victims aside.
  for (std::size_t batch = 0; batch < PageMemory::write_buffer_count && store_.writes_due();
       ++batch) {
    write_victims(lease, for_file.id, nullptr);
  }
  for_file.counters.add_stall(Counters::write_stalls, lease.waited());
}

bool WriteBack::clean(const FrameStore::Claim& claim, const OpenFile& for_file) {
  const FrameSnapshot& victim = claim.victim;
  WriteBufferLease lease(*this);
  const bool is_under_way =
      victim.frame->word().has_any(writing) || write_victims(lease, for_file.id, &claim);
  if (is_under_way) start_due_writes(for_file);
  std::chrono::nanoseconds waited = lease.waited();
  const bool must_wait = victim.file_id == for_file.id || claim.is_last_resort;
  const bool has_ended =
      is_under_way &&
      wait_for_write(victim, must_wait ? Patience::endless : Patience::limited, waited);
  for_file.counters.add_stall(Counters::write_stalls, waited);
  return has_ended;
}

// Only tries latches. Where its patience for a page is limited, it does not wait for a buffer for a
// slow file. True if it started the write of `needed`.
template <class PatienceFor>
bool WriteBack::try_to_write(WriteBufferLease& lease, std::span<FrameSnapshot> pages,
                             const Frame* needed, PatienceFor patience_for) {
  sort_by_place(pages);
  bool started = false;
  for (const FrameSnapshot& page : pages) {
    if (!lease.try_prepare(page)) {
      const Patience patience = patience_for(page);
      if (patience == Patience::limited && store_.slow_files().contains(page.file_id)) continue;
      if (!lease.prepare(page, patience)) continue;
    }
    const FrameState word = page.frame->word().load();
    if ((word & (mapped | dirty | writing | exclusive)) == (mapped | dirty) &&
        lease.try_add(page, word)) {
      started |= page.frame == needed;
    }
  }
  lease.submit();
  return started;
}

// Pages that need no flush of the log go first, and alone. They may free enough frames, and
// meanwhile the engine's next commit may cover the others. True if it started the write of
// `needed`.
bool WriteBack::write_victims(WriteBufferLease& lease, std::uint64_t for_file,
                              const FrameStore::Claim* claim) {
  std::array<FrameSnapshot, max_request_pages + 1> room;
  const auto batch = std::span(room).first(store_.write_buffer_pages());
  const Frame* frame = claim != nullptr ? claim->victim.frame : nullptr;
  Lsn up_to = store_.log().durable();
  const bool wants_covered = frame != nullptr && store_.lsns_of(*frame).newest <= up_to;
  std::size_t count = store_.victims_to_write(batch, frame, up_to);
  if (count == 0 && !wants_covered && std::exchange(up_to, no_lsn) != no_lsn) {
    count = store_.victims_to_write(batch, frame, up_to);
  }
  if ((wants_covered || (frame != nullptr && up_to == no_lsn)) &&
      std::ranges::count(batch.first(count), frame, &FrameSnapshot::frame) == 0) {
    room[count++] = claim->victim;
  }
  return try_to_write(lease, std::span(room).first(count), frame, [&](const FrameSnapshot& page) {
    const bool must_wait =
        page.file_id == for_file || (page.frame == frame && claim->is_last_resort);
    return must_wait ? Patience::endless : Patience::limited;
  });
}

void WriteBack::start_writes(std::span<FrameSnapshot> pages) {
  WriteBufferLease lease(*this);
  try_to_write(lease, pages, nullptr,
               [](const FrameSnapshot& /*page*/) { return Patience::endless; });
}

Result<void> WriteBack::write_all(std::span<FrameSnapshot> pages) {
  sort_by_place(pages);
  // A write that began before this call may have failed for a cause that has been mended since,
  // such as a full disk. So it is awaited first, and repeated below if it did fail.
  for (const FrameSnapshot& page : pages) wait_for_write(page);
  std::vector<std::byte> spare_page(pages.empty() ? 0 : store_.page_bytes());
  WriteBufferLease lease(*this);
  for (const FrameSnapshot& page : pages) start_write(page, lease, spare_page);
  lease.submit();

  // Any write that ends from here on is ours or a later one.
  Result<void> outcome;
  for (const FrameSnapshot& page : pages) {
    wait_for_write(page);
    if (outcome) outcome = outcome_of_last_write(page);
  }
  return outcome;
}

void WriteBack::write_unattended(std::span<FrameSnapshot> pages) {
  sort_by_place(pages);
  for (const FrameSnapshot& page : pages) wait_for_write(page);
  WriteBufferLease lease(*this, /*may_ask_log=*/false);
  for (const FrameSnapshot& page : pages) {
    lease.prepare(page);
    // Readers who come and go change the word, and that is no reason to lose the page.
    for (FrameState word = page.frame->word().load();
         needs_write(page, word) && !has_any(word, exclusive) && !lease.try_add(page, word);) {
      word = page.frame->word().load();
    }
  }
  lease.submit();
  for (const FrameSnapshot& page : pages) wait_for_write(page);
}

// Returns when the page is gone or clean, or a write of it has begun since `write_all` awaited the
// earlier ones. Such a write has every change that was made before that call.
void WriteBack::start_write(const FrameSnapshot& page, WriteBufferLease& lease,
                            std::span<std::byte> spare_page) {
  Frame& frame = *page.frame;
  if (!needs_write(page, frame.word().load())) return;
  lease.prepare(page);
  // Most writers are gone in a moment, and then the batch need not end here.
  const auto is_done = [&] {
    const FrameState word = frame.word().load();
    return !needs_write(page, word) || (!has_any(word, exclusive) && lease.try_add(page, word));
  };
  if (os::spin_until(is_done)) return;

  // We become a sharer while the writer still has the latch, which puts us before all later ones.
  // Else a busy page could keep the checkpoint from ending. The write buffer goes back first,
  // because the writer may need one to get a frame. Giving a buffer back and getting one can both
  // wait for the log, and the page's users must not. So the page is copied aside in between.
  lease.submit();
  FrameState word = frame.word().load();
  do {
    if (!needs_write(page, word)) return;
  } while (!frame.word().try_share_for_write(word));
  wait_until_clear(frame, exclusive);
  if (const std::optional<Lsn> newest_lsn = copy_for_writing(store_, page, spare_page)) {
    lease.add(page, spare_page, *newest_lsn);
  }
}

void WriteBack::wait_for_io(Frame& frame) {
  if (has_any(wait_until_clear(frame, staged), reading | writing)) io_.wait(frame.wait_ref);
}

// If the page is still in its frame and has one. As SlowFiles::wait.
bool WriteBack::wait_for_write(const FrameSnapshot& page, Patience patience,
                               std::chrono::nanoseconds& waited) {
  Frame& frame = *page.frame;
  return !page.is_in(frame.word().load()) || !has_any(wait_until_clear(frame, staged), writing) ||
         buffers_.wait(frame.wait_ref, page.file_id, patience, waited);
}

void WriteBack::wait_for_write(const FrameSnapshot& page) {
  std::chrono::nanoseconds waited{};
  wait_for_write(page, Patience::endless, waited);
}

Result<void> WriteBack::outcome_of_last_write(const FrameSnapshot& page) {
  if (!page.frame->io_error.load()) return {};
  Result<void> outcome;
  store_.while_present(page, [&] {
    const IoError io_error = page.frame->io_error;
    if (io_error && page.frame->word().has_any(valid)) {
      outcome =
          page.file->error(io_error.code(), "write", page.block,
                           io_error == IoError(Errc::invalid_argument) ? not_a_postgres_page : "");
    }
  });
  if (!outcome && outcome.error().code() == Errc::log_failed) return log_.last_failure();
  return outcome;
}

Result<void> WriteBack::start_background_writer() {
  auto thread = os::start_thread("pageio-write", [this] { write_in_background(); });
  if (!thread) return thread.error();
  background_writer_ = *std::move(thread);
  has_background_writer_ = true;
  return {};
}

void WriteBack::stop_background_writer() {
  if (!background_writer_.joinable()) return;
  ending_ = true;
  wake_background_writer();
  background_writer_.join();
}

void WriteBack::wake_background_writer() {
  if (called_ == 0 && called_.exchange(1) == 0) os::futex_wake_all(called_, os::Scope::process);
}

void WriteBack::write_in_background() {
  for (called_ = 0; !ending_; called_ = 0) {
    if (store_.writes_due()) {
      WriteBufferLease lease(*this);
      write_victims(lease, /*for_file=*/0, nullptr);
    } else if (!buffers_.wait_for_a_write()) {  // Under `sync`, this is what carries them out.
      os::futex_wait(called_, 0, os::Scope::process);
    }
  }
}

}  // namespace pageio::detail
