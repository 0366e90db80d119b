#pragma once

#include <pthread.h>

namespace pageio::os {

// Holds back pthread_cancel. It would unwind from a system call in the middle of a request that
// others wait for. So each public call that can make one has this, and is no cancellation point.
class NoCancellation {
 public:
  NoCancellation() noexcept { ::pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &before_); }
  NoCancellation(const NoCancellation&) = delete;
  NoCancellation& operator=(const NoCancellation&) = delete;
  ~NoCancellation() { ::pthread_setcancelstate(before_, &before_); }

 private:
  int before_ = PTHREAD_CANCEL_ENABLE;
};

}  // namespace pageio::os
