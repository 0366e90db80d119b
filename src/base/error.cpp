#include <pageio/error.hpp>
#include <pageio/result.hpp>

#include <utility>

#include "base/errors.hpp"

namespace pageio {

const char* detail::describe(Errc code) noexcept {
  switch (code) {
    case Errc::invalid_argument: return "invalid argument";
    case Errc::out_of_range: return "the block is past the end of the file";
    case Errc::corrupt_page: return "the page failed its checksum";
    case Errc::file_shrank:
      return "the file shrank after it was opened: another program has truncated it";
    case Errc::partial_page: return "the file ends in an incomplete page: truncate it first";
    case Errc::pool_exhausted: return "every frame is pinned: release pages or enlarge the pool";
    case Errc::closed: return "the file or its pool is closed";
    case Errc::busy: return "a page is pinned: release it first";
    case Errc::page_held: return "this thread has latched a dirty page: release it first";
    case Errc::already_open: return "the file is already open in this pool";
    case Errc::locked: return "another pool or program has locked the file";
    case Errc::read_only: return "the file was opened read-only";
    case Errc::wrong_process: return "the pool belongs to the parent of this forked process";
    case Errc::not_a_file: return "not a regular file";
    case Errc::direct_io_unsupported: return "the file system refuses direct I/O: turn it off";
    case Errc::method_unavailable: return "the I/O method cannot start";
    case Errc::worker_failed: return "no I/O worker could be kept running";
    case Errc::out_of_memory: return "not enough memory";
    case Errc::sync_failed: return "an earlier sync failed: discard the file and recover it";
    case Errc::latched: return "the page is latched";
    case Errc::log_failed: return "the log could not be made durable";
    case Errc::size_cap_reached: return "the tapes' file has reached its cap";
    case Errc::budget_too_small: return "the memory budget is too small for the tapes";
    case Errc::callback_failed: return "a callback threw, or exited its thread";
    case Errc::file_grew:
      return "another program has lengthened the file: close it and open it again";
    case Errc::page_changed: return "the page has changed: read it again";
    case Errc::file_deleted:
      return "the file was deleted or replaced while it was open, so its changes would be lost: "
             "copy out what you need, and discard it";
    case Errc::changes_lost: return "a file was destroyed, and some of its changes were not stored";
  }
  return "unknown error";
}

namespace {

class Category final : public std::error_category {
 public:
  [[nodiscard]] const char* name() const noexcept override { return "pageio"; }
  [[nodiscard]] std::string message(int code) const override {
    return detail::describe(static_cast<Errc>(code));
  }
};

}  // namespace

std::error_code make_error_code(Errc code) noexcept {
  static const Category category;
  return {static_cast<int>(code), category};
}

void detail::throw_bad_result_access(const Error& error) { throw BadResultAccess(error); }

Error::Error(std::error_code code) : code_(code) {}

Error::Error(std::error_code code, Context context)
    : code_(code), context_(std::make_shared<const Context>(std::move(context))) {}

const Error::Context& Error::context() const noexcept {
  static const Context none;
  return context_ ? *context_ : none;
}

const std::string& Error::operation() const noexcept { return context().operation; }
const std::string& Error::path() const noexcept { return context().path; }
std::optional<BlockNumber> Error::block() const noexcept { return context().block; }

std::string Error::message() const {
  const Context& about = context();
  std::string line = about.path;
  if (about.block) line += (line.empty() ? "block " : " block ") + std::to_string(*about.block);
  if (!line.empty()) line += ": ";
  if (!about.detail.empty()) return line + about.detail;
  if (!about.operation.empty()) line += "cannot " + about.operation + ": ";
  return line + code_.message();
}

}  // namespace pageio
