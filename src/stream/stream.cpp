#include "stream/stream.hpp"

#include <algorithm>
#include <utility>

#include "os/cancellation.hpp"

namespace pageio::detail {
namespace {

using Stage = Entry::Stage;

// Enough to keep a fast device busy with merged reads. A deeper io_concurrency gets more.
constexpr std::uint64_t max_window_bytes = std::uint64_t{32} << 20;

// Shorter windows belong to scans that may be about to stop, for which gaps would be waste.
constexpr std::uint32_t min_window_for_gaps = 32;

// A window of so many merged reads keeps a device busy.
constexpr std::uint32_t enough_merged_reads = 8;

std::uint32_t window_capacity(const StreamOptions& options, Pool& pool, const Source& source) {
  if (options.io_concurrency == 0) return 1;
  const std::uint64_t useful = std::max(max_window_bytes / pool.store().page_bytes(),
                                        std::uint64_t{2} * options.io_concurrency);
  const std::uint64_t allowed = pool.loader().look_ahead_limit();
  // One more than there are blocks, so that the end is seen together with the last.
  const std::uint64_t needed = std::min(source.max_blocks, allowed) + 1;
  return static_cast<std::uint32_t>(std::min({useful, allowed, needed}));
}

}  // namespace

Stream::Stream(std::shared_ptr<Pool> pool, std::unique_ptr<Source> source,
               const StreamOptions& options)
    : pool_(std::move(pool)),
      store_(pool_->store()),
      source_(std::move(source)),
      ordered_(options.ordered),
      max_reads_(options.io_concurrency),
      merge_(MergeLimits::of(options, store_.page_bytes())),
      capacity_(window_capacity(options, *pool_, *source_)),
      distance_(capacity_, merge_.combine_pages, options.all_needed) {
  set_looking_ahead(options.all_needed);  // So that streams which start together share alike.
}

std::optional<Result<Pin>> Stream::next() {
  if (pool_->in_forked_child()) [[unlikely]] {
    if (std::exchange(told_of_fork_, true)) return std::nullopt;
    return Error(Errc::wrong_process, {.operation = "read"});
  }
  if (borrower) [[unlikely]]
    std::exchange(borrower, nullptr)->give_back();
  if (!window_.empty() || distance_.blocks() > 1) return next_through_window();

  if (Pin hit = try_without_window()) return hit;
  return window_.empty() ? end_or_failure() : next_through_window();
}

// While pages hit, there is nothing to look ahead for. A miss goes into the window.
inline Pin Stream::try_without_window() {
  if (!pull()) return {};
  const Entry& entry = window_.spare();
  if (Frame* frame = try_pin(entry)) {
    count_page(entry, /*hit=*/true);
    return Pin(store_.reference(*frame, entry.block, entry.tag));
  }
  window_.push();
  distance_.on_read(/*waited=*/true);
  return {};
}

std::optional<Result<Pin>> Stream::next_through_window() {
  const os::NoCancellation no_cancellation;
  catch_up();
  if (window_.empty() || window_.head() == unplanned_ || window_.front().stage == Stage::planned) {
    look_ahead();
    if (window_.empty()) return end_or_failure();
  }
  Entry& entry = ordered_ ? window_.front() : first_to_arrive();
  if (entry.lead_units > 0) wait_for_read(entry);
  look_ahead();  // Here, so that the next reads run while the consumer works.

  Result<Pin> page = deliver(entry);
  retire(entry);
  return page;
}

bool Stream::look_ahead_without_blocking() {
  catch_up();
  if (!look_ahead(Batch::Need::optional)) return false;
  if (window_.empty() || distance_.blocks() > 1 || has_arrived(window_.front())) return true;
  distance_.on_read(/*waited=*/true);  // As in `try_without_window`.
  return look_ahead(Batch::Need::optional);
}

bool Stream::ask_source() {
  if (window_.tail() >= wanted_end_ || !pull()) return false;
  window_.push();
  return true;
}

Entry* Stream::entry_to_await() {
  if (window_.empty()) return nullptr;
  Entry* arrival = ordered_ || has_arrived(window_.front()) ? nullptr : find_arrival();
  Entry* entry = arrival != nullptr ? arrival : &window_.front();
  if (entry->lead_units > 0 && !has_arrived(*entry)) awaited_since_ = os::Clock::now();
  return entry;
}

void Stream::note_awaited(Entry& entry, const PinStats& pin_stats, bool has_waited) {
  if (const auto since = std::exchange(awaited_since_, std::nullopt))
    plan_.sequential_run().note_wait(0, os::Clock::now() - *since);
  if (entry.lead_units > 0) {
    note_end_of_read(entry, has_waited);
  } else if (has_waited) {
    distance_.on_read(/*waited=*/true);
  }
  count_page(entry, !pin_stats.read_ahead && !pin_stats.started_read);
  retire(entry);
}

// If the next page has gone, the others are likely to have too, and reading them one by one would
// be slow. So the window is then planned again, and shorter.
void Stream::catch_up() {
  const std::uint32_t now = store_.clock().now();
  pace_ >>= std::min(now - std::exchange(tick_, now), 63U);
  if (window_.head() == unplanned_) return;
  const Entry& next = window_.front();
  if (next.frame == nullptr) return;
  const bool has_gone = !next.frame->word().has_any(state::mapped) ||
                        !next.frame->holds(*next.file, next.block) ||
                        next.frame->io_error.load() == IoError::cancelled();
  if (!has_gone) return;
  plan_.clear();
  for (; unplanned_ > window_.head(); --unplanned_) {
    Entry& entry = window_[unplanned_ - 1];
    entry.lead_units = 0;
    entry.frame = nullptr;
  }
  reads_in_flight_ = units_in_flight_ = 0;
  distance_.back_off();
}

void Stream::set_looking_ahead(bool is_looking_ahead) {
  if (std::exchange(is_looking_ahead_, is_looking_ahead) == is_looking_ahead) return;
  os::Atomic<std::uint32_t>& streams = pool_->loader().streams_looking_ahead;
  is_looking_ahead ? ++streams : --streams;
}

void Stream::retire(Entry& entry) {
  entry.stage = Stage::delivered;
  while (!window_.empty() && window_.front().stage == Stage::delivered) window_.pop();
  unplanned_ = std::max(unplanned_, window_.head());
  if (window_.empty()) {
    set_looking_ahead(false);
  } else if (const Frame* next = window_.front().frame) {
    // They arrive in the CPU's cache while the consumer works.
    os::prefetch_for_write(next);
    __builtin_prefetch(store_.bytes_of(*next).data());
  }
}

std::optional<Result<Pin>> Stream::end_or_failure() {
  set_looking_ahead(false);
  if (source_exception_) std::rethrow_exception(std::exchange(source_exception_, nullptr));
  if (!source_failure_) return std::nullopt;
  Error failure = *std::move(source_failure_);
  source_failure_.reset();
  return failure;
}

// Asks the source to fill the window's spare entry.
bool Stream::pull() {
  if (!can_pull()) return false;
  try {
    if (source_->next(window_.spare(), source_failure_)) return true;
    source_ended_ = !source_failure_;
  } catch (...) {
    source_exception_ = std::current_exception();
    if (source_exception_) return false;
    source_failure_ = Error(Errc::callback_failed);  // The thread is exiting, which must go on.
    throw;
  }
  return false;
}

// With Need::optional it does not block, and gives false where it would have to ask a callback.
bool Stream::look_ahead(Batch::Need need) {
  start_reads(need);
  while (plan_.empty() && (!source_ended_ || unplanned_ < window_.tail())) {
    const std::uint32_t limit = window_limit();
    wanted_end_ = unplanned_ + next_step(limit);
    if (wanted_end_ == unplanned_) break;
    if (need == Batch::Need::optional && source_->kind == Source::Kind::callback &&
        window_.tail() < wanted_end_ && can_pull())
      return false;
    while (ask_source()) {
    }
    const Position first = std::exchange(unplanned_, std::min(wanted_end_, window_.tail()));
    if (first == unplanned_) break;
    if (limit == 1) break;
    set_looking_ahead(true);
    plan_.make(first, unplanned_,
               {.combine_pages = merge_.combine_pages,
                .gap_pages = limit >= min_window_for_gaps ? merge_.gap_pages : 0});
    start_reads(need);
  }
  return true;
}

// Refilling a step at a time makes batches, and leaves neighbours together to be merged. 0 until
// the window has room for one.
std::uint32_t Stream::next_step(std::uint32_t limit) const {
  const bool starting = unplanned_ == window_.head();
  const std::uint32_t step =
      starting && limit < 2 * merge_.combine_pages ? limit : distance_.step(limit);
  return unplanned_ + step > window_.head() + limit ? 0 : step;
}

// An equal share, which leaves one for a newcomer.
std::uint32_t Stream::share_of(std::uint32_t total) const {
  const std::uint32_t streams =
      pool_->loader().streams_looking_ahead.load(std::memory_order_relaxed);
  return total / (streams + (is_looking_ahead_ ? 1 : 2));
}

// Streams share half of the frames. But idle ones count too, and would leave a busy one nothing. So
// it may also have what it consumes in about two ticks, which is at most a quarter for all
// together.
std::uint32_t Stream::window_limit() const {
  const std::uint32_t frames = store_.frame_count();
  const auto earned = static_cast<std::uint32_t>(std::min<std::uint64_t>(
      {pace_, std::uint64_t{enough_merged_reads} * merge_.combine_pages, frames / 16}));
  return std::min(distance_.blocks(), std::max({share_of(frames / 2), earned, 1U}));
}

// Streams that ran out of slots would queue up behind each other's oldest request.
std::uint32_t Stream::depth() const {
  const std::uint32_t slots = pool_->io().slot_count();
  return std::min(max_reads_, std::max({share_of(slots), slots / 32, 1U}));
}

// Once the consumer needs one, or there is room for a batch. The plan must not be empty.
bool Stream::reads_are_due() const {
  const std::uint32_t most = depth();
  return plan_.first_needed() == window_.head() ||
         reads_in_flight_ + std::max(most / 4, 1U) <= most;
}

void Stream::start_reads(Batch::Need need) {
  if (plan_.empty() || !reads_are_due()) return;
  const std::uint32_t most = depth();
  const bool for_the_head = reads_in_flight_ == 0 && plan_.first_needed() == window_.head();
  Batch batch(pool_->io(), need);
  while (!plan_.empty() && start_reads_on(plan_.device(), batch, most)) {
  }
  const bool alone = batch.may_block() && for_the_head &&
                     distance_.blocks() <= merge_.combine_pages &&
                     !plan_.sequential_run().reads_on();
  batch.submit(alone ? Batch::Then::wait : Batch::Then::carry_on);
}

// False if it ran out of room, and true if the plan has ended or come to another device.
bool Stream::start_reads_on(Device& device, Batch& batch, std::uint32_t most_reads) {
  const std::uint32_t limit = device.depth();
  const std::uint32_t earlier_units = units_in_flight_;
  const auto goes_on = [&] { return !plan_.empty() && &plan_.device() == &device; };
  const auto may_start = [&] {
    return plan_.first_needed() == window_.head() ||
           (reads_in_flight_ < most_reads && units_in_flight_ + plan_.next_units(limit) <= limit);
  };
  while (goes_on() && may_start()) {
    if (const std::optional<std::uint32_t> units = plan_.start_next(batch, limit)) {
      reads_in_flight_ += *units > 0 ? 1U : 0U;
      units_in_flight_ += *units;
    } else {
      plan_.clear();
      distance_.back_off();
    }
  }
  if (units_in_flight_ > earlier_units && reads_in_flight_ > 1) device.note_bulk(units_in_flight_);
  return !goes_on();
}

bool Stream::has_arrived(const Entry& entry) const {
  if (entry.stage == Stage::started) return pool_->io().is_finished(entry.wait_ref);
  return entry.stage == Stage::passive &&
         state::has_any(FrameStore::peek(*entry.file, entry.block), state::valid);
}

Entry* Stream::find_arrival() {
  for (search_from_ = std::max(search_from_, window_.head()); search_from_ < unplanned_;
       ++search_from_) {
    if (has_arrived(window_[search_from_])) return &window_[search_from_];
  }
  search_from_ = 0;
  return nullptr;
}

Entry& Stream::first_to_arrive() {
  Io& io = pool_->io();
  Entry& front = window_.front();
  while (front.stage == Stage::started && !io.is_finished(front.wait_ref)) {
    if (Entry* arrival = find_arrival()) return *arrival;
    if (io.poll()) continue;
    const auto start = os::Clock::now();
    io.wait_for_any_read(front.wait_ref, [&] { return find_arrival() != nullptr; });
    count_stall(front, os::Clock::now() - start);
    distance_.on_read(/*waited=*/true);
  }
  return front;
}

void Stream::wait_for_read(Entry& entry) {
  const std::chrono::nanoseconds waited = pool_->io().wait_timed(entry.wait_ref);
  count_stall(entry, waited);
  note_end_of_read(entry, waited.count() > 0);
}

void Stream::note_end_of_read(Entry& entry, bool has_waited) {
  plan_.sequential_run().note_wait(std::uint64_t{entry.lead_units} * Device::unit_bytes, {});
  units_in_flight_ -= std::exchange(entry.lead_units, 0);
  --reads_in_flight_;
  distance_.on_read(has_waited);
}

Result<Pin> Stream::deliver(Entry& entry) {
  PinStats pin_stats{.read_ahead = entry.stage == Stage::started};
  Result<Frame*> frame = try_pin(entry);
  if (*frame == nullptr) frame = pool_->loader().pin(*entry.file, entry.block, pin_stats);
  if (pin_stats.waited.count() > 0) {
    stats_.stall_time += pin_stats.waited;
    distance_.on_read(/*waited=*/true);
  }
  if (frame || frame.error().code() != Errc::pool_exhausted)
    count_page(entry, !pin_stats.read_ahead && !pin_stats.started_read);
  if (!frame) return frame.error();
  return Pin(store_.reference(**frame, entry.block, entry.tag));
}

// An index scan asks for a page once for each row. That must not make the page look popular.
bool Stream::is_new_visit(const Entry& entry) {
  const std::pair page(entry.file->id, entry.block);
  return std::exchange(last_page_, page) != page;
}

Frame* Stream::try_pin(const Entry& entry) {
  const bool is_new = is_new_visit(entry);
  if (entry.frame != nullptr &&
      store_.try_pin(*entry.frame, *entry.file, entry.block, state::valid, 0, Hold::pin, is_new)) {
    return entry.frame;
  }
  return store_.try_pin(*entry.file, entry.block, state::valid, 0, Hold::pin, is_new);
}

void Stream::count_stall(const Entry& entry, std::chrono::nanoseconds length) {
  stats_.stall_time += length;
  plan_.sequential_run().note_wait(0, length);
  entry.file->counters.add_stall(Counters::read_stalls, length);
}

void Stream::count_page(const Entry& entry, bool hit) {
  entry.file->counters.add(hit ? Counters::hits : Counters::misses);
  ++(hit ? stats_.hits : stats_.misses);
  distance_.on_page(hit);
  ++pace_;
}

void Stream::reset() noexcept {
  const os::NoCancellation no_cancellation;
  if (borrower && !pool_->in_forked_child()) std::exchange(borrower, nullptr)->give_back();
  plan_.clear();
  bool left_reads = false;
  for (Position position = window_.head(); position < window_.tail(); ++position) {
    const Entry& entry = window_[position];
    if (entry.stage == Stage::started && !pool_->in_forked_child()) {
      left_reads = true;
      pool_->io().cancel(entry.wait_ref);  // Whoever else wants its pages reads them again.
    }
    FrameStore::end_reservation(*entry.file, entry.block);
  }
  set_looking_ahead(false);
  distance_.on_reset(left_reads);
  window_.clear();
  unplanned_ = search_from_ = 0;
  reads_in_flight_ = units_in_flight_ = 0;
  last_page_ = {};
  source_->rewind();
  source_ended_ = told_of_fork_ = false;
  source_failure_.reset();
  source_exception_ = nullptr;
}

}  // namespace pageio::detail
