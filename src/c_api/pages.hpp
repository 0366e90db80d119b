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
  std::uint64_t latch;
};

// These go word by word, for the reason that PageRef::by_members gives.
// NOLINTBEGIN(performance-no-int-to-ptr)
inline Held held_in(const pageio_page& page) {
  return {reinterpret_cast<Frame*>(page.internal[0]),
          reinterpret_cast<FrameStore*>(page.internal[1]),
          reinterpret_cast<std::byte*>(page.internal[2]), page.internal[3]};
}
// NOLINTEND(performance-no-int-to-ptr)

[[gnu::always_inline]] inline int fill_in(pageio_page& page, const PageRef& taken, Hold how) {
  page.bytes = how == Hold::pin ? nullptr : taken.bytes.data();
  page.size = taken.bytes.size();
  page.block = taken.block;
  page.tag = taken.tag;
  page.internal[0] = reinterpret_cast<std::uintptr_t>(taken.frame);
  page.internal[1] = reinterpret_cast<std::uintptr_t>(taken.store);
  page.internal[2] = reinterpret_cast<std::uintptr_t>(taken.bytes.data());
  page.internal[3] = static_cast<std::uint64_t>(how);
  return PAGEIO_OK;
}

// Assigning zeros to the whole would be a string instruction, which takes long to start.
inline void make_empty(pageio_page& page) { fill_in(page, {}, Hold::pin); }

template <Hold How>
int hand_over(PageHandle<How>&& handle, pageio_page& page) {
  return fill_in(page, take_page(handle), How);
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
