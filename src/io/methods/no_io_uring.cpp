// Stands in for the `io_uring` method in a build without liburing.
#include "base/errors.hpp"
#include "io/methods/methods.hpp"

namespace pageio::detail {

Result<std::unique_ptr<IoMethod>> make_io_uring_method(const MethodContext& /*context*/) {
  return explained(Errc::method_unavailable, "start io_uring",
                   "io_uring was not built into this pageio (it needs liburing 2.3 and "
                   "PAGEIO_WITH_IO_URING=ON): use the worker method");
}

}  // namespace pageio::detail
