// A tape's next blocks, on their way from the file.
#pragma once

#include <cstdint>
#include <vector>

#include "io/sequential_run.hpp"
#include "tape/tape_set_impl.hpp"

namespace pageio::detail {

// Not thread-safe.
class ReadAhead final : private IoClient {
 public:
  // All three must outlive it.
  ReadAhead(TapeSetImpl& set, const IoTarget& target, const BlockMap& map)
      : set_(set), target_(target), map_(map) {}

  // Hands over the block at `index`, with its outcome in TapeBuffers::io_error_of, and reads on
  // towards `end`. Until `keep_at_most(0)`, each call must ask for the next block.
  BufferId take(TapeIndex index, TapeIndex end);

  // Only reads on, until it holds up to `window` blocks from `index`.
  void fill(TapeIndex index, TapeIndex end, std::uint64_t window);
  [[nodiscard]] std::size_t held() const { return blocks_.size() - taken_; }

  // The blocks that it drops are read again in their turn.
  void keep_at_most(std::uint32_t count) noexcept;

 private:
  struct Block {
    BufferId buffer;
    IoWaitRef wait_ref;
    bool ends_request;
  };

  void start_reads(TapeIndex first, std::uint64_t count, std::uint64_t step);
  void finished(const Transfer& transfer) noexcept override;

  TapeSetImpl& set_;
  const IoTarget& target_;
  const BlockMap& map_;
  std::vector<Block> blocks_;
  std::size_t taken_ = 0;  // From the front of `blocks_`.
  std::uint32_t requests_ = 0;
  SequentialRun sequential_run_{/*reads_on=*/true};  // Every block of the file will be read.
};

}  // namespace pageio::detail
