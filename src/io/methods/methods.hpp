// The built-in methods that can fail to start. They then say why, and what to do.
#pragma once

#include <pageio/io_method.hpp>

#include <memory>

namespace pageio::detail {

Result<std::unique_ptr<IoMethod>> make_worker_method(const IoOptions& options,
                                                     const MethodContext& context);

Result<std::unique_ptr<IoMethod>> make_io_uring_method(const MethodContext& context);

}  // namespace pageio::detail
