#pragma once

#include <utility>

namespace pageio::detail {

// Calls a function at the end of a scope, also if a callback throws or exits the thread.
template <class Function>
class ScopeExit {
 public:
  explicit ScopeExit(Function function) : function_(std::move(function)) {}
  ScopeExit(const ScopeExit&) = delete;
  ScopeExit& operator=(const ScopeExit&) = delete;
  ~ScopeExit() { function_(); }  // NOLINT(bugprone-exception-escape): it must not throw.

 private:
  Function function_;
};

}  // namespace pageio::detail
