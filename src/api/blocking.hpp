#pragma once

#include <pageio/result.hpp>

#include "os/cancellation.hpp"

namespace pageio::detail {

// Makes a public call that may block, unless its handle is empty.
template <class Pointer, class Call>
auto blocking(const Pointer& handle, Call call) -> decltype(call()) {
  if (!handle) return Error(Errc::closed);
  const os::NoCancellation no_cancellation;
  return call();
}

}  // namespace pageio::detail
