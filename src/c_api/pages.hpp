// A pageio_page has the parts of a pin or a guard, and each call puts that together again for as
// long as it runs.
#pragma once

#include "c_api/boundary.hpp"

namespace pageio::detail::c_api {

// What `pageio_page::internal` holds.
struct Held {
  Frame* frame;
  FrameStore* store;
  std::byte* bytes;
  std::uintptr_t latch;
};

static_assert(sizeof(Held) <= sizeof(pageio_page::internal));

inline Held held_in(const pageio_page& page) {
  Held held{};
  std::memcpy(&held, page.internal, sizeof held);
  return held;
}

template <Hold How>
int hand_over(PageHandle<How>&& handle, pageio_page& page) {
  const PageRef taken = take_page(handle);
  const Held held{taken.frame, taken.store, taken.bytes.data(), static_cast<std::uintptr_t>(How)};
  page = {.bytes = How == Hold::pin ? nullptr : held.bytes,
          .size = taken.bytes.size(),
          .block = taken.block,
          .tag = taken.tag,
          .internal = {}};
  std::memcpy(page.internal, &held, sizeof held);
  return PAGEIO_OK;
}

static_assert(PAGEIO_LATCH_SHARED == static_cast<int>(Hold::shared) &&
              PAGEIO_LATCH_EXCLUSIVE == static_cast<int>(Hold::exclusive));

// The caller must hand it over again.
template <class Handle>
Handle take_back(const pageio_page& page) {
  const Held held = held_in(page);
  return Handle(PageRef{held.frame, held.store, {held.bytes, page.size}, page.block, page.tag});
}

inline void check_latch(std::uint32_t latch) {
  if (latch > PAGEIO_LATCH_EXCLUSIVE) refuse("latch is ", latch, ": use a PAGEIO_LATCH_ value");
}

// Gives up the page's latch, and leaves it empty.
inline Pin take_pin(pageio_page& page) {
  const Held held = held_in(page);
  if (held.frame == nullptr) refuse("the page is empty");
  const pageio_page taken = std::exchange(page, {});
  if (held.latch == PAGEIO_LATCH_SHARED) return take_back<ReadGuard>(taken).unlatch();
  if (held.latch == PAGEIO_LATCH_EXCLUSIVE) return take_back<WriteGuard>(taken).unlatch();
  return take_back<Pin>(taken);
}

}  // namespace pageio::detail::c_api
