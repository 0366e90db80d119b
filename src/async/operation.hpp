// What all asynchronous operations share: one delivery, whoever gets there first.
#pragma once

#include <pageio/detail/async.hpp>

#include <cerrno>
#include <utility>

#include "base/errors.hpp"
#include "os/lock.hpp"

namespace pageio::detail {

class BasicOperation : public Operation {
 public:
  void start(Receiver& receiver) final {
    {
      const os::Lock lock(mutex_);
      receiver_ = &receiver;
    }
    try {
      begin();
    } catch (const std::bad_alloc&) {
      give_up();
      deliver(Error(Errc::out_of_memory));
    }
  }

  void cancel() noexcept final {
    give_up();  // First, so that the handler finds nothing held.
    deliver(Error(errno_code(ECANCELED)));
  }

  // False if there has been a delivery. The caller then still owns the page and `transit`.
  bool deliver(const Delivery& delivery, Transit&& transit = {}) {
    const os::Lock lock(mutex_);
    if (receiver_ == nullptr) return false;
    std::exchange(receiver_, nullptr)->receive(delivery, std::move(transit));
    return true;
  }

  [[nodiscard]] bool is_over() {
    const os::Lock lock(mutex_);
    return receiver_ == nullptr;
  }

 private:
  virtual void begin() = 0;  // If it throws, it must have left nothing for a helper to do.
  virtual void give_up() {}

  os::Mutex mutex_{os::LockRank::async_delivery};
  Receiver* receiver_ GUARDED_BY(mutex_) = nullptr;
};

}  // namespace pageio::detail
