// Lets a command that is interrupted leave by way of its destructors.
#pragma once

#include <atomic>
#include <csignal>
#include <initializer_list>

#include "aiobench/base/errors.hpp"

namespace aiobench {

inline std::atomic<bool> interrupted{false};

// From now on, these signals only set `interrupted`. With `only_once`, a second ends the process.
inline void defer_signals(std::initializer_list<int> signals, bool only_once = false) {
  struct sigaction action{};
  action.sa_handler = [](int /*signal*/) { interrupted = true; };
  action.sa_flags = static_cast<int>(SA_RESTART | (only_once ? SA_RESETHAND : 0));
  for (const int signal : signals) ::sigaction(signal, &action, nullptr);
}

inline void check_interrupted() {
  if (interrupted) fail("interrupted");
}

}  // namespace aiobench
