// What stands behind a Tape.
//
//   writing --rewind--> reading --rewind--> reading ...
//
// A block has its checksum (4 bytes), the length of its payload (4), and the payload. The length is
// never 0, which tells a block that was never written.
#pragma once

#include <pageio/tape.hpp>

#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "os/lock.hpp"
#include "tape/read_ahead.hpp"
#include "tape/tape_set_impl.hpp"
#include "tape/write_behind.hpp"

namespace pageio::detail {

// The members that mirror Tape have its contracts.
class TapeImpl final : private BufferHolder {
 public:
  explicit TapeImpl(std::shared_ptr<TapeSetImpl> set);
  TapeImpl(const TapeImpl&) = delete;
  TapeImpl& operator=(const TapeImpl&) = delete;
  ~TapeImpl();

  Result<void> append(std::span<const std::byte> bytes);
  Result<void> rewind(TapeReading how);
  Result<std::size_t> read(std::span<std::byte> into);

  [[nodiscard]] std::uint64_t size_bytes() const { return size_bytes_; }
  [[nodiscard]] std::uint64_t position() const { return position_; }
  [[nodiscard]] bool in_forked_child() const { return set_->in_forked_child(); }

 private:
  Result<void> prepare_to_append(std::uint64_t bytes);
  void begin_block();
  void end_block();
  Result<void> end_writing();
  Result<void> load_block();
  void look_past_this_tape(TapeIndex index, bool has_read_all);
  // WriteBehind answers this without the mutex.
  [[nodiscard]] IoError write_error() const NO_THREAD_SAFETY_ANALYSIS { return writes_.io_error(); }

  Result<void> claim_memory(const char* operation);
  void release_block();
  void release_memory();
  void keep_at_most(std::uint32_t count) override;
  std::uint64_t read_early(std::uint64_t blocks) noexcept override;

  [[nodiscard]] TapeIndex blocks_for(std::uint64_t bytes) const {
    return (bytes + payload_bytes_ - 1) / payload_bytes_;
  }

  const std::shared_ptr<TapeSetImpl> set_;
  const IoTarget target_;
  const std::uint32_t payload_bytes_;

  // Only the tape's user changes these.
  std::optional<TapeReading> reading_;
  bool has_share_ = false;
  bool is_near_end_ = false;  // It has started the reads of the tapes behind it.
  std::optional<BufferId> in_hand_;
  std::span<std::byte> rest_;  // Of that block's payload: not yet filled, or not yet read.
  std::uint64_t size_bytes_ = 0;
  std::uint64_t position_ = 0;
  std::uint32_t prealloc_blocks_;
  TapeIndex freed_blocks_ = 0;

  // Other tapes call `keep_at_most` and `read_early`, so there is a mutex, taken once for a block.
  os::Mutex mutex_{os::LockRank::tape};
  BlockMap map_;  // Only the tape's user changes it, under the mutex.
  WriteBehind writes_ GUARDED_BY(mutex_){*set_, target_, map_};
  ReadAhead reads_ GUARDED_BY(mutex_){*set_, target_, map_};
};

}  // namespace pageio::detail
