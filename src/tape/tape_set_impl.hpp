// What stands behind a TapeSet: the parts that its tapes share.
#pragma once

#include <pageio/tape.hpp>

#include <cstdint>
#include <memory>

#include "io/io.hpp"
#include "os/fork.hpp"
#include "os/primitives.hpp"
#include "tape/tape_buffers.hpp"
#include "tape/tape_file.hpp"

namespace pageio::detail {

// Thread-safe.
class TapeSetImpl {
 public:
  static Result<std::shared_ptr<TapeSetImpl>> open(const TapeSetOptions& options);

  [[nodiscard]] const TapeSetOptions& options() const { return options_; }
  [[nodiscard]] TapeBuffers& buffers() { return *buffers_; }
  [[nodiscard]] Io& io() { return *io_; }
  [[nodiscard]] TapeFile& file() { return file_; }
  [[nodiscard]] bool in_forked_child() const { return process_.in_forked_child(); }

  // The most blocks in one request.
  [[nodiscard]] std::uint32_t combine_blocks() const;
  // The most that one reader should have in flight.
  [[nodiscard]] std::uint64_t depth_blocks() const;
  // What each tape could have if all were merged into a new one.
  [[nodiscard]] std::uint64_t first_window() const { return buffers_->count() / (tape_count_ + 1); }

  // If each tape of a merge tried the kernel's read-ahead, and that was too slow, the merge would
  // wait for each in turn. So one tape in 64 tries it, and the others go by the last outcome.
  [[nodiscard]] bool may_try_kernel(const IoTarget& tape) const {
    return kernel_keeps_up_ || tape.checksum.salt() % 64 == 1;
  }
  void note_kernel_keeps_up(bool keeps_up) {
    if (kernel_keeps_up_ != keeps_up) kernel_keeps_up_ = keeps_up;
  }

  // A tape's salt is its number, so that another tape's block never passes for its own.
  IoTarget add_tape();
  void remove_tape() { --tape_count_; }

  [[nodiscard]] EffectiveSettings effective() const;
  [[nodiscard]] TapeSetStats stats() const;

 private:
  TapeSetImpl(TapeSetOptions options, std::unique_ptr<TapeBuffers> buffers, std::unique_ptr<Io> io)
      : options_(std::move(options)), buffers_(std::move(buffers)), io_(std::move(io)) {}

  const TapeSetOptions options_;
  const os::ProcessMark process_;
  const std::unique_ptr<TapeBuffers> buffers_;
  const std::unique_ptr<Io> io_;
  TapeFile file_{*io_, options_};
  os::Atomic<std::uint64_t> tapes_made_{0};
  os::Atomic<std::uint64_t> tape_count_{0};
  os::Atomic<bool> kernel_keeps_up_{false};
};

}  // namespace pageio::detail
