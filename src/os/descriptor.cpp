#include "os/descriptor.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/errors.hpp"
#include "os/kept_descriptors.hpp"

namespace pageio::os {
namespace {

Error open_error(int number, const char* operation, const std::string& path) {
  Error::Context context{.operation = operation, .path = path};
  rlimit limit{};
  if (number == EMFILE && ::getrlimit(RLIMIT_NOFILE, &limit) == 0) {
    context.detail = detail::text("cannot ", operation, ": the process has reached its limit of ",
                                  limit.rlim_cur, " descriptors (RLIMIT_NOFILE): raise ulimit -n");
  }
  return {detail::errno_code(number), std::move(context)};
}

}  // namespace

Result<Descriptor> Descriptor::adopt(int returned, const char* operation, const std::string& path) {
  if (returned < 0) return open_error(errno, operation, path);
  if (returned <= STDERR_FILENO) {
    const int moved = ::fcntl(returned, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    const int number = errno;
    ::close(returned);
    if (moved < 0) return open_error(number, operation, path);
    returned = moved;
  }
  if (!close_in_children(returned)) {
    ::close(returned);
    return Error(Errc::out_of_memory);
  }
  Descriptor descriptor;
  descriptor.number_ = returned;
  return descriptor;
}

Descriptor::~Descriptor() {
  if (number_ < 0 || is_borrowed_ || owner_.in_forked_child()) return;
  const NoCancellation no_cancellation;
  spares_locks_ ? close_or_keep(number_) : close_owned(number_);
}

}  // namespace pageio::os
