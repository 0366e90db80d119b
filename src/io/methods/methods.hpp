// The built-in methods. One that cannot start says why, and what to do.
#pragma once

#include <pageio/io_method.hpp>

#include <memory>

namespace pageio::detail {

std::unique_ptr<IoMethod> make_sync_method(const MethodContext& context);

Result<std::unique_ptr<IoMethod>> make_worker_method(const IoOptions& options,
                                                     const MethodContext& context);

Result<std::unique_ptr<IoMethod>> make_io_uring_method(const MethodContext& context);

}  // namespace pageio::detail
