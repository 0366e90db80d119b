// The whole of a hit, for C++ and for C.
#pragma once

#include "pool/pool.hpp"

namespace pageio::detail {

// Pins the page and takes its latch. The frame is null if that would have to wait, or fail. A
// closed file has no pages, so a hit need not ask whether it is open.
//
// A pin can land for a moment on a frame that has just been given another page. That page's file
// would not write it in its destructor under an exclusive latch, so that latch is a second step.
[[gnu::always_inline]] inline PageRef try_hit(const File& handle, BlockNumber block, Hold hold) {
  const OpenFile* file = FileAccess::of(handle).get();
  if (file == nullptr) return {};
  FrameStore& store = *file->index.store;
  if (store.in_forked_child()) return {};
  const bool writes = hold == Hold::exclusive;
  Frame* frame = store.try_pin(*file, block, state::valid | (writes ? state::writable : 0),
                               hold == Hold::pin ? 0 : FrameWord::obstacles_to(hold),
                               writes ? Hold::pin : hold);
  if (frame == nullptr) return {};
  if (writes) {
    const bool has_latch = try_latch(*frame, hold);
    if (!has_latch || !begin_change(store, *frame)) {
      release(*frame, store, has_latch ? hold : Hold::pin);
      return {};
    }
  }
  file->counters.add(Counters::hits);
  return store.reference(*frame, block);
}

}  // namespace pageio::detail
