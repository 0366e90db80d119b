// What a worker does, be it a process or a thread.
#pragma once

#include <pageio/io_method.hpp>

#include <cstddef>
#include <cstdint>
#include <span>

#include "workers/work_queue.hpp"

namespace pageio::wire {

// Where a worker gets its descriptors. As it stands it suits a thread, which has the host's.
// Thread-safe.
class WorkerFiles {
 public:
  virtual ~WorkerFiles() = default;

  // -1 if it cannot be had just now.
  virtual int descriptor(const IoFile& file) { return file.descriptor; }

  // A request that got a descriptor no longer uses it.
  virtual void done_with(const IoFile& /*file*/) {}
};

// Serves requests until it is told to quit.
void run_worker(const WorkQueue& queue, std::uint32_t index, std::span<std::byte> memory,
                WorkerFiles& files);

}  // namespace pageio::wire
