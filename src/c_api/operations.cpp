// The C API's queues, and the operations that are awaited on them.
#include <string>
#include <variant>

#include "c_api/boundary.hpp"
#include "c_api/pages.hpp"

struct pageio_queue {
  pageio::CompletionQueue handle;
};

struct pageio_operation {
  std::variant<pageio::Pending<pageio::Pin>, pageio::Pending<pageio::ReadGuard>,
               pageio::Pending<pageio::WriteGuard>, pageio::Pending<void>>
      handle;
  std::string failure;
};

namespace pageio::detail::c_api {
namespace {

using Started = Result<decltype(pageio_operation::handle)>;

template <class Start>
int start(pageio_queue* queue, pageio_operation** operation, Start start_on) {
  return make_handle(operation, [&]() -> Started {
    if (handle_of(queue).descriptor() < 0)
      return Error(Errc::closed, {.operation = "start an operation"});
    return start_on(queue->handle);
  });
}

template <class T>
int collect(Pending<T>& pending, pageio_page* page) {
  if (page == nullptr && !std::same_as<T, void>)
    refuse("page is null, and the operation gives one");
  std::optional<Result<T>> result = pending.collect();
  if (!result) return PAGEIO_PENDING;
  if (!*result) return report(result->error());
  if constexpr (!std::same_as<T, void>) {
    return **result ? hand_over(std::move(**result), *page) : PAGEIO_END;
  }
  return PAGEIO_OK;
}

}  // namespace
}  // namespace pageio::detail::c_api

using namespace pageio::detail::c_api;
using pageio::CompletionQueue;

int pageio_queue_open(pageio_queue** queue) { return make_handle(queue, CompletionQueue::open); }

void pageio_queue_free(pageio_queue* queue) { delete queue; }

int pageio_queue_descriptor(const pageio_queue* queue) { return handle_of(queue).descriptor(); }

size_t pageio_queue_ready(pageio_queue* queue, uint64_t* tags, size_t room) {
  return handle_of(queue).ready({tags, room});
}

int pageio_start_pin(pageio_queue* queue, pageio_file* file, uint64_t block, uint32_t latch,
                     uint64_t tag, pageio_operation** operation) {
  return start(queue, operation, [&](const CompletionQueue& on) -> Started {
    check_latch(latch);
    if (latch == PAGEIO_LATCH_NONE) return on.pin(handle_of(file), block, tag);
    if (latch == PAGEIO_LATCH_SHARED) return on.read(handle_of(file), block, tag);
    return on.write(handle_of(file), block, tag);
  });
}

int pageio_start_latch(pageio_queue* queue, pageio_page* page, uint32_t latch, uint64_t tag,
                       pageio_operation** operation) {
  return start(queue, operation, [&](const CompletionQueue& on) -> Started {
    check_latch(latch);
    if (latch == PAGEIO_LATCH_NONE) refuse("latch is 0: ask for a shared or an exclusive one");
    pageio::Pin pin = take_pin(*page);
    if (latch == PAGEIO_LATCH_SHARED) return on.read(std::move(pin), tag);
    return on.write(std::move(pin), tag);
  });
}

int pageio_start_next(pageio_queue* queue, pageio_stream* stream, uint64_t tag,
                      pageio_operation** operation) {
  return start(queue, operation,
               [&](const CompletionQueue& on) { return on.next(handle_of(stream), tag); });
}

int pageio_start_flush(pageio_queue* queue, pageio_file* file, uint64_t tag,
                       pageio_operation** operation) {
  return start(queue, operation,
               [&](const CompletionQueue& on) { return on.flush(handle_of(file), tag); });
}

int pageio_start_checkpoint(pageio_queue* queue, pageio_pool* pool,
                            const pageio_checkpoint_options* options, uint64_t tag,
                            pageio_operation** operation) {
  return start(queue, operation, [&](const CompletionQueue& on) {
    return on.checkpoint(handle_of(pool), checkpoint_options_of(options), tag);
  });
}

int pageio_operation_collect(pageio_operation* operation, pageio_page* page) {
  if (page != nullptr) make_empty(*page);
  const int code = guarded([&] {
    return std::visit([&](auto& pending) { return collect(pending, page); }, handle_of(operation));
  });
  if (operation == nullptr || code == PAGEIO_OK || code >= PAGEIO_END) return code;
  guarded([&] { return operation->failure = pageio_last_error(), code; });
  return code;
}

const char* pageio_operation_error(const pageio_operation* operation) {
  return operation != nullptr ? operation->failure.c_str() : "";
}

void pageio_operation_free(pageio_operation* operation) { delete operation; }
