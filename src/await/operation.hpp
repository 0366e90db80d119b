// What stands behind a CompletionQueue and a Pending.
//
// An operation that pinned its page when the read ended would keep a frame until a busy loop came
// for it, and enough of those would exhaust the pool. So an operation takes its steps only on its
// owner's thread, in `start` and `collect`. A step ends the operation, or arranges for one call of
// `announce`. That is all that other threads ever do to it.
//
//   start --> step --> waiting --announce--> due --collect--> step --> over
//                         ^                                    |
//                         +------------------------------------+
#pragma once

#include <pageio/completion_queue.hpp>

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <utility>

#include "base/errors.hpp"
#include "base/list.hpp"
#include "base/scope_exit.hpp"
#include "io/helpers.hpp"
#include "os/event.hpp"
#include "os/fork.hpp"
#include "os/lock.hpp"

namespace pageio::detail {

class FrameLine;

// Where an operation is announced, and as what.
struct Ticket {
  std::shared_ptr<ReadyList> list;
  std::uint64_t tag;
};

// For one thread at a time, except as noted.
class Operation : public std::enable_shared_from_this<Operation> {
 public:
  using Step = std::optional<Result<PageRef>>;  // Nothing if the operation waits.

  explicit Operation(Ticket ticket) : ticket_(std::move(ticket)) {}
  Operation(const Operation&) = delete;
  Operation& operator=(const Operation&) = delete;
  virtual ~Operation() = default;

  [[nodiscard]] ReadyList& list() const { return *ticket_.list; }

  void start();
  Step collect();
  void end() noexcept;

  // Thread-safe. It does not block, and takes only the list's lock.
  void announce() noexcept;

 protected:
  // At the start, a step must take nothing that a cancellation would lose. If it has an outcome,
  // that is dropped, and the step is taken again when the operation is collected.
  enum class When : std::uint8_t { at_start, at_collection };

  // Has a helper call `work()`, and announces the operation when that has ended. `*outcome` must be
  // a member. It gets the result, or callback_failed if a callback has exited the helper's thread.
  template <class Work>
  Result<void> run_on_a_helper(Helpers& helpers, Helpers::Work kind, Result<void>* outcome,
                               Work work) {
    return helpers.add(kind, [self = shared_from_this(), outcome, work] {
      const ScopeExit announce([&] { self->announce(); });
      *outcome = Error(Errc::callback_failed);
      *outcome = or_out_of_memory(work);
    });
  }

 private:
  friend class ReadyList;

  virtual Step step(When when) = 0;
  // Gives up whatever it waits for and holds.
  virtual void withdraw() noexcept {}

  const Ticket ticket_;
  // The list's lock guards these three.
  ListLink<Operation> link_;
  bool is_due_ = false;
  bool is_over_ = false;
};

// The operations that are due, and whose tags have not been given out. Thread-safe.
class ReadyList {
 public:
  explicit ReadyList(os::EventFd event) : event_(std::move(event)) {}

  [[nodiscard]] int descriptor() const { return event_.descriptor(); }
  [[nodiscard]] bool in_forked_child() const { return process_.in_forked_child(); }

  std::size_t take_tags(std::span<std::uint64_t> tags) noexcept;

  // The line in which this list's operations wait for the pool's frames.
  std::shared_ptr<FrameLine> line_for(const std::shared_ptr<Pool>& pool);

 private:
  friend class Operation;

  const os::ProcessMark process_;
  const os::EventFd event_;
  os::Mutex mutex_{os::LockRank::ready_list};
  List<Operation, &Operation::link_> due_ GUARDED_BY(mutex_);
  bool is_readable_ GUARDED_BY(mutex_) = false;
  std::map<std::weak_ptr<Pool>, std::shared_ptr<FrameLine>, std::owner_less<>> lines_
      GUARDED_BY(mutex_);
};

// These make operations that have not started.
std::shared_ptr<Operation> finished_operation(Ticket ticket, Result<PageRef> outcome);
std::shared_ptr<Operation> page_operation(Ticket ticket, const File& file, BlockNumber block,
                                          Hold hold);
std::shared_ptr<Operation> latch_operation(Ticket ticket, Pin page, Hold hold);
std::shared_ptr<Operation> stream_operation(Ticket ticket, ReadStream& handle);
std::shared_ptr<Operation> flush_operation(Ticket ticket, const File& file);
std::shared_ptr<Operation> checkpoint_operation(Ticket ticket, const BufferPool& pool,
                                                CheckpointOptions options);

}  // namespace pageio::detail
