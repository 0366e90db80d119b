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
#include "stream/cursor.hpp"
#include "stream/look_ahead_distance.hpp"
#include "stream/read_plan.hpp"
#include "stream/source.hpp"
#include "stream/window.hpp"

namespace pageio::detail {

class Stream final : public Cursor {
 public:
  // `options` must be valid.
  Stream(std::shared_ptr<Pool> pool, std::unique_ptr<Source> source, const StreamOptions& options);
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream() override { reset(); }

  std::optional<Result<Pin>> next() override;
  void reset() noexcept override;
  [[nodiscard]] StreamStats stats() const override { return stats_; }

  // The next page, if it is there and no more needs doing; else an empty pin. Never blocks.
  Pin try_next();

  // As `next`. But after pool_exhausted the stream stays at that page, until `skip` is called.
  std::optional<Result<Pin>> next_or_stay();
  [[nodiscard]] bool has_stayed() const { return stayed_at_ != nullptr; }
  void skip() { retire(*stayed_at_); }

  [[nodiscard]] const std::shared_ptr<Pool>& pool() const { return pool_; }
  [[nodiscard]] std::unique_ptr<Source>& source() { return source_; }

 private:
  std::optional<Result<Pin>> take_next(bool may_stay);
  std::optional<Result<Pin>> next_through_window(bool may_stay);
  void enter_epoch();
  void count_step(std::uint32_t limit);
  [[nodiscard]] std::uint32_t fair_share() const;
  std::optional<Result<Pin>> end_or_failure();
  bool pull();
  Pin try_without_window();
  void retire(Entry& entry);
  std::uint32_t next_step(std::uint32_t limit) const;
  [[nodiscard]] std::uint32_t depth() const;
  [[nodiscard]] bool reads_are_due() const;
  void look_ahead();
  std::uint32_t window_limit();
  void start_reads();
  Entry& first_to_arrive();
  void wait_for_read(Entry& entry);
  Result<Pin> deliver(Entry& entry);
  Frame* try_pin(const Entry& entry);
  void count_stall(const Entry& entry, std::chrono::nanoseconds length);
  void count_page(const Entry& entry, bool hit);

  const std::shared_ptr<Pool> pool_;
  FrameStore& store_;
  LookAheadBudget& budget_;
  std::unique_ptr<Source> source_;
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
  LookAheadBudget::Grant grant_;
  std::uint32_t epoch_ = 0;        // In which the window's frames were reserved.
  std::uint32_t short_steps_ = 0;  // Taken in that epoch with much less than a fair share.
  Entry* stayed_at_ = nullptr;
  bool source_ended_ = false;
  bool told_of_fork_ = false;
  // One of these is due after all that is in the window.
  std::optional<Error> source_failure_;
  std::exception_ptr source_exception_;
  StreamStats stats_;
};

}  // namespace pageio::detail
