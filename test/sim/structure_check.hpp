// Checks that a pool's frames, page table, queues and requests agree with each other.
#pragma once

#include <pageio/buffer_pool.hpp>

#include <memory>

#include "pool/pool.hpp"

namespace pageio::detail {

// While it lives, the scheduler runs its checks between steps.
class StructureCheck {
 public:
  explicit StructureCheck(const BufferPool& pool);
  StructureCheck(const StructureCheck&) = delete;
  StructureCheck& operator=(const StructureCheck&) = delete;
  ~StructureCheck();

 private:
  void check_words() const;
  // These hold only while nobody has a partition's mutex. No thread runs meanwhile.
  void check_pages() const NO_THREAD_SAFETY_ANALYSIS;
  void check_queues() const NO_THREAD_SAFETY_ANALYSIS;

  const std::shared_ptr<Pool> pool_;
  FrameStore& store_ = pool_->store();
};

}  // namespace pageio::detail
