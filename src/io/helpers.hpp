// The threads that do blocking work for callers who must not block.
//
// With one queue, a few stalled checkpoints or callbacks could take every thread, and a page would
// wait behind them. So each kind of work has a queue and a limit of its own. A thread starts when a
// task may run and none is free, and ends when it has been idle for a second.
#pragma once

#include <pageio/result.hpp>

#include <cstdint>
#include <functional>
#include <memory>

namespace pageio::detail {

// Thread-safe. Nobody joins its threads, because one may be waiting for the caller's latch.
class Helpers {
 public:
  enum class Work : std::uint8_t {
    copies,      // Serves a double-write file.
    request,     // Waits for a request that ends only if a thread does so.
    sync,        // The same for a checkpoint's syncs.
    eviction,    // Writes dirty victims, and so may run the log hook.
    callback,    // Asks a stream's callback for blocks.
    checkpoint,  // Or a flush.
    warm_up,
    memory,  // Makes huge pages ahead of their use.
  };

  Helpers();
  Helpers(const Helpers&) = delete;
  Helpers& operator=(const Helpers&) = delete;
  ~Helpers();

  // The task must not throw, but it may exit its thread. Fails with: closed, out_of_memory, or the
  // errno with which no thread could be started.
  template <class Task>
  Result<void> add(Work kind, Task task) try {
    return add_task(kind, std::move(task));
  } catch (const std::bad_alloc&) {
    return Error(Errc::out_of_memory);
  }

  // Refuses later tasks of that kind, and waits for the others, but not for the caller's own.
  void finish(Work kind);

 private:
  class Shared;

  Result<void> add_task(Work kind, std::function<void()> task);

  std::shared_ptr<Shared> shared_;
};

}  // namespace pageio::detail
