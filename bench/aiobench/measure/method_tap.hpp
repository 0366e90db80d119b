// A method that stands on a built-in one, to show the tool what a pool or a tape set keeps private.
#pragma once

#include <pageio/io_method.hpp>

#include <span>

#include "aiobench/measure/measurement.hpp"

namespace aiobench {

// It must outlive whatever is opened with its options.
struct MethodTap {
  pageio::IoOptions on(pageio::IoOptions options);

  bool takes_completions =
      false;  // The caller drives `method`, so the pool must not be told of them.
  pageio::IoMethod* method = nullptr;  // The built-in one.
  std::span<std::byte> memory;
  pageio::IoFile file;  // The last to be attached.
  IssuedRequests reads;
  IssuedRequests writes;
};

}  // namespace aiobench
