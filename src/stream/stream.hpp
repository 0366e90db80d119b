// What stands behind a ReadStream.
//
//   source --collect--> window --plan--> reads in flight --> frames --pin--> the consumer
//
// Invariant 3: a stream collects block numbers first and claims frames afterwards, so the caller's
// code never runs while requests are unsubmitted.
// Invariant 7: a stream pins nothing ahead of the consumer. It only marks frames as reserved, and
// demand may take them; such a page is then read again in its turn.
#pragma once

#include <pageio/read_stream.hpp>

#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <utility>

#include "pool/pool.hpp"
#include "stream/look_ahead_distance.hpp"
#include "stream/read_plan.hpp"
#include "stream/source.hpp"
#include "stream/window.hpp"

namespace pageio::detail {

class Stream {
 public:
  // Whoever awaits the stream's pages.
  class Borrower {
   public:
    // When it returns, the borrower has let go of the stream for good.
    virtual void give_back() noexcept = 0;

   protected:
    ~Borrower() = default;
  };

  // `options` must be valid.
  Stream(std::shared_ptr<Pool> pool, std::unique_ptr<Source> source, const StreamOptions& options);
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream() { reset(); }

  // As ReadStream's.
  std::optional<Result<Pin>> next();
  void reset() noexcept;
  [[nodiscard]] StreamStats stats() const { return stats_; }

  // These are the parts of `next`, for the borrower. Only `ask_source` blocks.

  // False if it must be called again, after `ask_source`.
  bool look_ahead_without_blocking();
  // Gets one of the blocks that are wanted. False if there is no more to do.
  bool ask_source();
  // Null if it is the turn of `end_or_failure`.
  Entry* entry_to_await();
  std::optional<Result<Pin>> end_or_failure();
  bool is_new_visit(const Entry& entry);
  void note_awaited(Entry& entry, const PinStats& pin_stats, bool has_waited);

  [[nodiscard]] const std::shared_ptr<Pool>& pool() const { return pool_; }

  std::shared_ptr<Borrower> borrower;  // `next` and `reset` take the stream back.

 private:
  std::optional<Result<Pin>> next_through_window();
  void catch_up();
  [[nodiscard]] std::uint32_t share_of(std::uint32_t total) const;
  [[nodiscard]] std::uint32_t window_limit() const;
  void set_looking_ahead(bool is_looking_ahead);
  [[nodiscard]] bool can_pull() const {
    return !source_ended_ && !source_failure_ && !source_exception_;
  }
  bool pull();
  Pin try_without_window();
  void retire(Entry& entry);
  std::uint32_t next_step(std::uint32_t limit) const;
  [[nodiscard]] std::uint32_t depth() const;
  [[nodiscard]] bool reads_are_due() const;
  bool look_ahead(Batch::Need need = Batch::Need::background);
  void start_reads(Batch::Need need);
  bool start_reads_on(Device& device, Batch& batch, std::uint32_t most_reads);
  [[nodiscard]] bool has_arrived(const Entry& entry) const;
  Entry* find_arrival();
  Entry& first_to_arrive();
  void wait_for_read(Entry& entry);
  void note_end_of_read(Entry& entry, bool has_waited);
  Result<Pin> deliver(Entry& entry);
  Frame* try_pin(const Entry& entry);
  void count_stall(const Entry& entry, std::chrono::nanoseconds length);
  void count_page(const Entry& entry, bool hit);

  const std::shared_ptr<Pool> pool_;
  FrameStore& store_;
  const std::unique_ptr<Source> source_;
  const bool ordered_;
  const std::uint32_t max_reads_;
  const MergeLimits merge_;
  const std::uint32_t capacity_;

  Window window_{capacity_};
  ReadPlan plan_{*pool_, window_, capacity_, *source_};
  LookAheadDistance distance_;
  Position unplanned_ = 0;    // Entries from here on have not been looked up.
  Position search_from_ = 0;  // Where `first_to_arrive` goes on.
  std::pair<std::uint64_t, BlockNumber> last_page_;  // By its file's id, which is never 0.
  std::uint32_t reads_in_flight_ = 0;
  std::uint32_t units_in_flight_ = 0;  // As Device counts them.
  std::optional<os::Clock::time_point> awaited_since_;
  bool is_looking_ahead_ = false;
  std::uint32_t tick_ = 0;   // Of the ReservationClock.
  std::uint64_t pace_ = 0;   // The pages consumed, halved at each tick.
  Position wanted_end_ = 0;  // Of the blocks that `ask_source` is to get.
  bool source_ended_ = false;
  bool told_of_fork_ = false;
  // One of these is due after all that is in the window.
  std::optional<Error> source_failure_;
  std::exception_ptr source_exception_;
  StreamStats stats_;
};

}  // namespace pageio::detail
