// A tape's full blocks, on their way to the file.
#pragma once

#include <cstdint>
#include <vector>

#include "os/primitives.hpp"
#include "tape/tape_set_impl.hpp"

namespace pageio::detail {

// Not thread-safe.
class WriteBehind final : private IoClient {
 public:
  // All three must outlive it.
  WriteBehind(TapeSetImpl& set, const IoTarget& target, const BlockMap& map)
      : set_(set), target_(target), map_(map) {}

  // Takes the memory without which the other members could not work. They never throw.
  void prepare();

  // Takes over the tape's next block, which waits until it has neighbours to be merged with.
  void add(BufferId buffer);

  void keep_at_most(std::uint32_t count);

  // Starts the writes of the blocks that wait, or gives those up. With Then::wait, it also waits
  // for all writes.
  void submit(Batch::Then then = Batch::Then::carry_on);
  void abandon() noexcept;

  void finish() noexcept;  // Returns once every write has ended.

  // Of the first write that failed.
  [[nodiscard]] IoError io_error() const { return io_error_; }

 private:
  void wait_until_at_most(std::size_t requests) noexcept;
  void finished(const Transfer& transfer) noexcept override;

  TapeSetImpl& set_;
  const IoTarget& target_;
  const BlockMap& map_;
  TapeIndex submitted_ = 0;
  std::vector<BufferId> waiting_;
  std::vector<IoWaitRef> in_flight_;  // The oldest first.
  os::Atomic<IoError> io_error_{};
};

}  // namespace pageio::detail
