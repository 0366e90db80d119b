// The threads that wait for staging memory. If they all watched the writes, the end of each would
// wake them all, which costs many times the write. So only the first of each file does. It holds up
// no other file's, because its own writes may be slow.
#pragma once

#include <cstdint>

#include "base/list.hpp"
#include "os/lock.hpp"

namespace pageio::detail {

// Thread-safe. It does not allocate.
class StagingLine {
 public:
  // Making one waits until the file's earlier ones have gone.
  class Turn {
   public:
    Turn(StagingLine& line, std::uint64_t file_id) : line_(line), file_id_(file_id) {
      const os::Lock lock(line_.mutex_);
      line_.turns_.push_back(*this);
      while (line_.first_of(file_id_) != this) has_come_.wait(line_.mutex_);
    }
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn() {
      const os::Lock lock(line_.mutex_);
      line_.turns_.erase(*this);
      if (Turn* next = line_.first_of(file_id_)) next->has_come_.notify_one();
    }

   private:
    friend class StagingLine;

    StagingLine& line_;
    const std::uint64_t file_id_;
    os::CondVar has_come_;
    ListLink<Turn> link_;
  };

 private:
  [[nodiscard]] Turn* first_of(std::uint64_t file_id) const REQUIRES(mutex_) {
    Turn* turn = turns_.front();
    while (turn != nullptr && turn->file_id_ != file_id) turn = turn->link_.next;
    return turn;
  }

  os::Mutex mutex_{os::LockRank::staging_line};
  List<Turn, &Turn::link_> turns_ GUARDED_BY(mutex_);
};

}  // namespace pageio::detail
