// The public handles on a queue and its operations.
#include <pageio/completion_queue.hpp>

#include <cerrno>

#include "await/operation.hpp"
#include "os/cancellation.hpp"

namespace pageio {
namespace {

using detail::Hold;
using detail::Operation;
using detail::ReadyList;

template <class T, class Make, class... Arguments>
Pending<T> start(const std::shared_ptr<ReadyList>& list, std::uint64_t tag, Make make,
                 Arguments&&... arguments) {
  if (!list || list->in_forked_child()) return Pending<T>();
  const os::NoCancellation no_cancellation;
  std::shared_ptr<Operation> operation = make({list, tag}, std::forward<Arguments>(arguments)...);
  operation->start();
  return Pending<T>(std::move(operation));
}

}  // namespace

std::optional<Result<detail::PageRef>> detail::collect(std::shared_ptr<Operation>& operation) {
  if (!operation) return Error(errno_code(ECANCELED));
  const os::NoCancellation no_cancellation;
  Operation::Step outcome =
      operation->list().in_forked_child() ? Error(Errc::wrong_process) : operation->collect();
  if (outcome) cancel(operation);
  return outcome;
}

void detail::cancel(std::shared_ptr<Operation>& operation) noexcept {
  if (operation->list().in_forked_child()) {
    // Its locks may belong to threads that do not exist, so it leaks.
    std::construct_at(&operation);
    return;
  }
  const os::NoCancellation no_cancellation;
  std::exchange(operation, nullptr)->end();
}

Result<CompletionQueue> CompletionQueue::open() {
  const os::NoCancellation no_cancellation;
  return detail::or_out_of_memory([]() -> Result<CompletionQueue> {
    auto event = os::EventFd::create();
    if (!event) return event.error();
    CompletionQueue queue;
    queue.list_ = std::make_shared<ReadyList>(*std::move(event));
    return queue;
  });
}

int CompletionQueue::descriptor() const noexcept {
  return list_ && !list_->in_forked_child() ? list_->descriptor() : -1;
}

std::size_t CompletionQueue::ready(std::span<std::uint64_t> tags) const noexcept {
  return descriptor() < 0 ? 0 : list_->take_tags(tags);
}

Pending<Pin> CompletionQueue::pin(const File& file, BlockNumber block, std::uint64_t tag) const {
  return start<Pin>(list_, tag, detail::page_operation, file, block, Hold::pin);
}

Pending<ReadGuard> CompletionQueue::read(const File& file, BlockNumber block,
                                         std::uint64_t tag) const {
  return start<ReadGuard>(list_, tag, detail::page_operation, file, block, Hold::shared);
}

Pending<WriteGuard> CompletionQueue::write(const File& file, BlockNumber block,
                                           std::uint64_t tag) const {
  return start<WriteGuard>(list_, tag, detail::page_operation, file, block, Hold::exclusive);
}

Pending<ReadGuard> CompletionQueue::read(Pin page, std::uint64_t tag) const {
  return start<ReadGuard>(list_, tag, detail::latch_operation, std::move(page), Hold::shared);
}

Pending<WriteGuard> CompletionQueue::write(Pin page, std::uint64_t tag) const {
  return start<WriteGuard>(list_, tag, detail::latch_operation, std::move(page), Hold::exclusive);
}

Pending<Pin> CompletionQueue::next(ReadStream& stream, std::uint64_t tag) const {
  return start<Pin>(list_, tag, detail::stream_operation, stream);
}

Pending<void> CompletionQueue::flush(const File& file, std::uint64_t tag) const {
  return start<void>(list_, tag, detail::flush_operation, file);
}

Pending<void> CompletionQueue::checkpoint(const BufferPool& pool, CheckpointOptions options,
                                          std::uint64_t tag) const {
  return start<void>(list_, tag, detail::checkpoint_operation, pool, std::move(options));
}

}  // namespace pageio
