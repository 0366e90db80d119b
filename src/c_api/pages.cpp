// The C API's pages.
#include "c_api/pages.hpp"

#include <new>

#include "api/hit.hpp"

namespace pageio::detail::c_api {
namespace {

// After a failure the caller still has the pin.
int latch_and_hand_over(Pin& pin, std::uint32_t latch, pageio_page& page) {
  if (latch == PAGEIO_LATCH_NONE) return hand_over(std::move(pin), page);
  if (latch == PAGEIO_LATCH_SHARED) return hand_over(std::move(pin).read(), page);
  Result<WriteGuard> guard = std::move(pin).write();
  return guard ? hand_over(*std::move(guard), page) : report(guard.error());
}

template <class Guard>
int hand_over_or_report(Result<Guard> guard, pageio_page& page) {
  return guard ? hand_over(std::move(*guard), page) : report(guard.error());
}

template <class Use>
int with_write_guard(pageio_page& page, Use use) {
  return guarded([&] {
    if (held_in(page).latch != PAGEIO_LATCH_EXCLUSIVE)
      refuse("the page must be latched exclusively");
    auto guard = take_back<WriteGuard>(page);
    const int code = guarded([&] { return use(guard), int{PAGEIO_OK}; });
    if (take_page(guard).frame == nullptr) make_empty(page);
    return code;
  });
}

[[gnu::noinline]] int pin_slowly(const File& file, BlockNumber block, std::uint32_t latch,
                                 pageio_page& page) {
  make_empty(page);
  return guarded([&] {
    check_latch(latch);
    if (latch == PAGEIO_LATCH_SHARED) return hand_over_or_report(file.read(block), page);
    if (latch == PAGEIO_LATCH_NONE) return hand_over_or_report(file.pin(block), page);
    return hand_over_or_report(file.write(block), page);
  });
}

template <Hold How>
int pin_with(const File& file, BlockNumber block, pageio_page& page) {
  const PageRef hit = try_hit(file, block, How);
  return hit.frame != nullptr ? fill_in(page, hit, How)
                              : pin_slowly(file, block, static_cast<std::uint32_t>(How), page);
}

static_assert(sizeof(OptimisticRead) <= sizeof(pageio_look::internal));

int describe_in(pageio_look& look, const OptimisticRead& read) {
  look.bytes = read.bytes().data();
  look.size = read.bytes().size();
  look.block = read.block();
  new (look.internal) OptimisticRead(read);
  return PAGEIO_OK;
}

OptimisticRead read_in(const pageio_look& look) {
  if (look.bytes == nullptr) return {};
  return *std::launder(reinterpret_cast<const OptimisticRead*>(look.internal));
}

template <class Guard>
int hand_over_upgraded(Result<Guard> guard, pageio_page& page) {
  if (!guard && guard.error().code() == Errc::page_changed) return PAGEIO_PAGE_CHANGED;
  if (!guard && guard.error().code() == Errc::latched) return PAGEIO_LATCHED;
  return hand_over_or_report(std::move(guard), page);
}

}  // namespace
}  // namespace pageio::detail::c_api

using namespace pageio::detail::c_api;

int pageio_file_pin(pageio_file* file, uint64_t block, uint32_t latch, pageio_page* page) {
  using pageio::detail::Hold;
  switch (latch) {
    case PAGEIO_LATCH_NONE: return pin_with<Hold::pin>(handle_of(file), block, *page);
    case PAGEIO_LATCH_SHARED: return pin_with<Hold::shared>(handle_of(file), block, *page);
    case PAGEIO_LATCH_EXCLUSIVE: return pin_with<Hold::exclusive>(handle_of(file), block, *page);
    default: return pin_slowly(handle_of(file), block, latch, *page);
  }
}

int pageio_file_try_pin(pageio_file* file, uint64_t block, uint32_t latch, pageio_page* page) {
  make_empty(*page);
  return guarded([&]() -> int {
    check_latch(latch);
    std::optional<pageio::Pin> pin = handle_of(file).try_pin(block);
    return pin ? latch_and_hand_over(*pin, latch, *page) : PAGEIO_ABSENT;
  });
}

int pageio_file_overwrite(pageio_file* file, uint64_t block, pageio_page* page) {
  make_empty(*page);
  return guarded([&] { return hand_over_or_report(handle_of(file).overwrite(block), *page); });
}

int pageio_stream_next(pageio_stream* stream, uint32_t latch, pageio_page* page) {
  make_empty(*page);
  return guarded([&]() -> int {
    check_latch(latch);
    std::optional<pageio::Result<pageio::Pin>> pin = handle_of(stream).next();
    if (!pin) return PAGEIO_END;
    return *pin ? latch_and_hand_over(**pin, latch, *page) : report(pin->error());
  });
}

int pageio_page_latch(pageio_page* page, uint32_t latch) {
  const Held held = held_in(*page);
  pageio::Pin pin;
  const int code = guarded([&]() -> int {
    check_latch(latch);
    if (held.frame != nullptr && latch == held.latch) return PAGEIO_OK;
    if (held.latch == PAGEIO_LATCH_EXCLUSIVE && latch == PAGEIO_LATCH_SHARED)
      return hand_over(take_back<pageio::WriteGuard>(*page).downgrade(), *page);
    pin = take_pin(*page);
    return latch_and_hand_over(pin, latch, *page);
  });
  if (pin) hand_over(std::move(pin), *page);
  return code;
}

void pageio_page_release(pageio_page* page) {
  const Held held = held_in(*page);
  make_empty(*page);
  if (held.frame != nullptr) {
    pageio::detail::release(*held.frame, *held.store,
                            static_cast<pageio::detail::Hold>(held.latch));
  }
}

int pageio_page_mark_dirty(pageio_page* page) {
  return with_write_guard(*page, [](pageio::WriteGuard& guard) { guard.mark_dirty(); });
}

int pageio_page_mark_logged(pageio_page* page, uint64_t lsn) {
  return with_write_guard(*page, [&](pageio::WriteGuard& guard) { guard.mark_dirty(lsn); });
}

int pageio_page_mark_imaged(pageio_page* page, uint64_t record_end) {
  return with_write_guard(*page, [&](pageio::WriteGuard& guard) { guard.mark_imaged(record_end); });
}

int pageio_page_needs_image(pageio_page* page, int* needs_image) {
  return with_write_guard(
      *page, [&](const pageio::WriteGuard& guard) { *needs_image = guard.needs_image() ? 1 : 0; });
}

int pageio_page_mark_dead(pageio_page* page) {
  return with_write_guard(*page, [](pageio::WriteGuard& guard) { guard.mark_dead(); });
}

int pageio_page_mark_dead_logged(pageio_page* page, uint64_t record_end) {
  return with_write_guard(*page, [&](pageio::WriteGuard& guard) { guard.mark_dead(record_end); });
}

int pageio_page_abandon(pageio_page* page) {
  return with_write_guard(*page, [](pageio::WriteGuard& guard) { guard.abandon().value(); });
}

int pageio_file_look(pageio_file* file, uint64_t block, int waits, pageio_look* look) {
  look->bytes = nullptr;
  look->size = look->block = 0;
  return guarded([&] {
    using enum pageio::IfLatched;
    const auto read = handle_of(file).read_optimistic(block, waits != 0 ? wait : go_on);
    return read ? describe_in(*look, *read) : report(read.error());
  });
}

int pageio_page_downgrade_to_look(pageio_page* page, pageio_look* look) {
  *look = {};
  return guarded([&] {
    if (held_in(*page).latch == PAGEIO_LATCH_NONE) refuse("the page must be latched");
    pageio_page_latch(page, PAGEIO_LATCH_SHARED);
    return describe_in(
        *look, take_back<pageio::ReadGuard>(std::exchange(*page, {})).downgrade_to_optimistic());
  });
}

int pageio_look_validate(const pageio_look* look) {
  return read_in(*look).validate() ? PAGEIO_OK : PAGEIO_PAGE_CHANGED;
}

int pageio_look_latch(const pageio_look* look, uint32_t latch, int waits, pageio_page* page) {
  make_empty(*page);
  return guarded([&] {
    check_latch(latch);
    if (latch == PAGEIO_LATCH_NONE) refuse("a look can only become a shared or an exclusive latch");
    const pageio::OptimisticRead read = read_in(*look);
    if (latch == PAGEIO_LATCH_SHARED)
      return hand_over_upgraded(waits != 0 ? read.read() : read.try_read(), *page);
    return hand_over_upgraded(waits != 0 ? read.write() : read.try_write(), *page);
  });
}
