// An awaited pin, read or write. This is the life of one that misses, from its start to its
// handler:
//
//   the caller      `step` claims a frame, submits the read, and watches the request (Io::watch).
//   a ring's thread Ring::turn passes the read to the kernel, and later verifies the page. It calls
//                   MethodContext::announce, and Io::finish makes the frame valid and wakes the
//                   watcher, which announces the operation. The queue's descriptor is now readable.
//   the loop        CompletionQueue::ready gives the tag. In `collect`, `step` pins and latches the
//                   page, or starts again if it has gone.
//
// Under `worker`, a worker and a thread of the host play the middle part. Under `sync`, a helper
// waits for the request, and so carries it out.
#pragma once

#include <memory>

#include "await/frame_line.hpp"
#include "await/operation.hpp"
#include "buffer/latch.hpp"
#include "pool/pool.hpp"

namespace pageio::detail {

class PageOperation : public Operation, private IoWatcher, private LatchWaiter {
 public:
  // `pool` is null only for a page that is pinned already.
  PageOperation(Ticket ticket, std::shared_ptr<Pool> pool, Hold hold, Pin page = {})
      : Operation(std::move(ticket)),
        LatchWaiter(hold, Kind::awaited),
        pool_(std::move(pool)),
        page_(take_page(page)) {}

  void aim_at(std::shared_ptr<OpenFile> file, BlockNumber block) {
    file_ = std::move(file);
    block_ = block;
  }

 protected:
  Step step(When when) override;
  Step get_page(When when);  // The same, without counting a hit or a miss.
  void withdraw() noexcept override;

  const std::shared_ptr<Pool> pool_;
  std::shared_ptr<OpenFile> file_;
  BlockNumber block_ = 0;
  PinStats pin_stats_;
  bool is_new_visit_ = true;
  bool has_waited_ = false;  // For a read.

 private:
  enum class Next : std::uint8_t { look_again, wait, go_on };

  Result<Next> pin(When when);
  Result<Next> watch(IoWaitRef read);
  Result<Next> start_read();
  bool take_latch();
  Result<PageRef> hand_over();
  void leave_line();

  void request_stepped() noexcept override { announce(); }
  void wake() noexcept override { announce(); }

  std::shared_ptr<FrameLine> line_;  // From its first miss on.
  FrameLine::Place place_{*this};
  Result<void> made_room_;
  bool may_have_reserved_ = false;

  PageRef page_;  // Once it is pinned.
  bool is_queued_for_latch_ = false;
};

}  // namespace pageio::detail
