#include "await/operation.hpp"

#include "await/frame_line.hpp"

namespace pageio::detail {
namespace {

class FinishedOperation final : public Operation {
 public:
  FinishedOperation(Ticket ticket, Result<PageRef> outcome)
      : Operation(std::move(ticket)), outcome_(std::move(outcome)) {}

 private:
  Step step(When /*when*/) override { return outcome_; }

  const Result<PageRef> outcome_;
};

}  // namespace

std::shared_ptr<Operation> finished_operation(Ticket ticket, Result<PageRef> outcome) {
  return std::make_shared<FinishedOperation>(std::move(ticket), std::move(outcome));
}

void Operation::start() {
  if (or_out_of_memory([&] { return step(When::at_start); })) announce();
}

void Operation::announce() noexcept {
  ReadyList& ready = list();
  const os::Lock lock(ready.mutex_);
  if (is_over_ || std::exchange(is_due_, true)) return;
  ready.due_.push_back(*this);
  if (!std::exchange(ready.is_readable_, true)) ready.event_.notify();
}

Operation::Step Operation::collect() {
  {
    ReadyList& ready = list();
    const os::Lock lock(ready.mutex_);
    if (!std::exchange(is_due_, false)) return std::nullopt;
    ready.due_.erase(*this);
  }
  return or_out_of_memory([&] { return step(When::at_collection); });
}

void Operation::end() noexcept {
  withdraw();
  ReadyList& ready = list();
  const os::Lock lock(ready.mutex_);
  is_over_ = true;
  ready.due_.erase(*this);
}

std::size_t ReadyList::take_tags(std::span<std::uint64_t> tags) noexcept {
  const os::Lock lock(mutex_);
  std::size_t count = 0;
  for (; count < tags.size() && due_.front() != nullptr; due_.erase(*due_.front()))
    tags[count++] = due_.front()->ticket_.tag;
  if (due_.front() == nullptr && std::exchange(is_readable_, false)) event_.clear();
  return count;
}

std::shared_ptr<FrameLine> ReadyList::line_for(const std::shared_ptr<Pool>& pool) {
  const os::Lock lock(mutex_);
  if (const auto known = lines_.find(pool); known != lines_.end()) return known->second;
  std::erase_if(lines_, [](const auto& entry) { return entry.first.expired(); });
  return lines_.emplace(pool, std::make_shared<FrameLine>()).first->second;
}

}  // namespace pageio::detail
