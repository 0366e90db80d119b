#include "await/page_operation.hpp"

namespace pageio::detail {

Operation::Step PageOperation::step(When when) {
  Step outcome = get_page(when);
  if (file_ && outcome && when == When::at_collection && (*outcome || pin_stats_.started_read))
    file_->counters.add(pin_stats_.started_read ? Counters::misses : Counters::hits);
  return outcome;
}

Operation::Step PageOperation::get_page(When when) {
  for (;;) {
    while (page_.frame == nullptr) {
      const Result<Next> next = pin(when);
      if (!next) return next.error();
      if (*next == Next::wait) return std::nullopt;
      if (*next == Next::go_on) break;
    }
    if (when == When::at_start) return PageRef();
    if (!take_latch()) return std::nullopt;
    if (page_.frame->word().has_any(state::valid)) return hand_over();
    // It was being overwritten, and that was given up. So the page must be read.
    release(*std::exchange(page_.frame, nullptr), *page_.store, hold());
  }
}

// At the start it goes on without the pin.
Result<PageOperation::Next> PageOperation::pin(When when) {
  pool_->io().unwatch(*this);
  if (!made_room_) return made_room_.error();
  if (auto open = file_->check_open("read", block_); !open) return open.error();
  FrameStore& store = pool_->store();
  may_have_reserved_ = true;
  if (const std::optional<IoWaitRef> read = store.read_under_way(*file_, block_))
    return watch(*read);
  if (when == When::at_start) {
    return store.reserve(*file_, block_, Reservation::of_operation) ? Next::go_on : start_read();
  }

  // The failure of a read that we neither started nor waited for is not ours.
  const bool is_our_read = pin_stats_.started_read || pin_stats_.read_ahead || has_waited_;
  Frame* frame =
      store.try_pin(*file_, block_, 0, state::reading | (is_our_read ? 0 : state::failed),
                    Hold::pin, is_new_visit_ && !pin_stats_.started_read);
  if (frame == nullptr) return start_read();
  may_have_reserved_ = false;
  leave_line();
  if (frame->word().has_any(state::failed)) {
    if (auto retry = pool_->loader().judge_failure(*file_, *frame, pin_stats_); !retry)
      return retry.error();
    has_waited_ = false;
    return Next::look_again;
  }
  page_ = store.reference(*frame, block_);
  return Next::go_on;
}

Result<PageOperation::Next> PageOperation::watch(IoWaitRef read) {
  if (line_) line_->leave(place_, place_.has_frame);
  has_waited_ = true;
  const Result<bool> is_watched = pool_->io().watch(read, *this);
  if (!is_watched) {
    pool_->io().unwatch(*this);
    return is_watched.error();
  }
  return *is_watched ? Next::wait : Next::look_again;
}

Result<PageOperation::Next> PageOperation::start_read() {
  PageLoader& loader = pool_->loader();
  if (auto possible = loader.check_can_claim(*file_, block_, "read"); !possible)
    return possible.error();
  if (!line_) line_ = list().line_for(pool_);
  if (place_.has_frame) leave_line();  // The page went before it was collected.
  if (!line_->join(place_) || line_->wait_if_frames_are_held(pool_->store().frame_count() / 2))
    return Next::wait;

  Claim claim = loader.start_read(*file_, block_, Search::usual, pin_stats_);
  if (claim.status == AllocStatus::busy || claim.status == AllocStatus::no_slot) {
    if (line_->wait_if_frames_are_held(1)) return Next::wait;
    claim = loader.start_read(*file_, block_, Search::to_the_last_frame, pin_stats_);
  }
  if (claim.count > 0) line_->leave(place_, /*has_frame=*/true);
  if (claim.status == AllocStatus::ok) return Next::look_again;
  if (claim.status == AllocStatus::exhausted)
    return file_->error(Errc::pool_exhausted, "read", block_);
  const Result<void> started =
      run_on_a_helper(pool_->io().helpers(), Helpers::Work::eviction, &made_room_,
                      [this, claim] { return pool_->loader().make_room(*file_, block_, claim); });
  return started ? Result<Next>(Next::wait) : started.error();
}

// An overwrite of a page that was absent is awaited in the latch's queue too, even for a pin.
bool PageOperation::take_latch() {
  Frame& frame = *page_.frame;
  LatchWaiters& waiters = page_.store->waiters();
  if (is_queued_for_latch_) {
    is_queued_for_latch_ = !waiters.try_in_turn(frame, *this);
  } else if (hold() == Hold::pin ? !frame.word().has_any(state::valid)
                                 : !frame.word().try_latch(hold())) {
    is_queued_for_latch_ = !waiters.latch_or_queue(frame, *this);
  }
  return !is_queued_for_latch_;
}

Result<PageRef> PageOperation::hand_over() {
  const PageRef page = std::exchange(page_, {});
  if (hold() != Hold::exclusive) return page;
  WriteGuard guard(page);
  own_latch(*page.frame);
  if (begin_change(*page.store, *page.frame)) return take_page(guard);
  return Error(Errc::closed, {.operation = "write", .block = page.block});
}

void PageOperation::leave_line() {
  if (line_) line_->leave(place_, /*has_frame=*/false);
}

void PageOperation::withdraw() noexcept {
  if (pool_) pool_->io().unwatch(*this);
  leave_line();
  if (may_have_reserved_) FrameStore::end_reservation(*file_, block_);
  if (page_.frame == nullptr) return;
  if (is_queued_for_latch_) page_.store->waiters().withdraw(*page_.frame, *this);
  release(*std::exchange(page_.frame, nullptr), *page_.store, Hold::pin);
}

std::shared_ptr<Operation> page_operation(Ticket ticket, const File& file, BlockNumber block,
                                          Hold hold) {
  const std::shared_ptr<OpenFile>& core = FileAccess::of(file);
  if (!core) return finished_operation(std::move(ticket), Error(Errc::closed));
  if (auto open = core->check_open("read", block); !open)
    return finished_operation(std::move(ticket), open.error());
  if (hold == Hold::exclusive && !core->writable)
    return finished_operation(std::move(ticket), core->error(Errc::read_only, "write", block));
  auto operation =
      std::make_shared<PageOperation>(std::move(ticket), FileAccess::pool_of(file), hold);
  operation->aim_at(core, block);
  return operation;
}

std::shared_ptr<Operation> latch_operation(Ticket ticket, Pin page, Hold hold) {
  const PageRef held = take_page(page);
  page = Pin(held);
  const auto refuse = [&](Errc code) {
    return finished_operation(std::move(ticket),
                              Error(code, {.operation = "latch", .block = held.block}));
  };
  if (held.frame == nullptr) return refuse(Errc::invalid_argument);
  if (held.store->in_forked_child()) return refuse(Errc::wrong_process);
  if (hold == Hold::exclusive && !held.frame->word().has_any(state::writable))
    return refuse(Errc::read_only);
  return std::make_shared<PageOperation>(std::move(ticket), nullptr, hold, std::move(page));
}

}  // namespace pageio::detail
