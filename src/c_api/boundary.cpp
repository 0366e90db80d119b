#include "c_api/boundary.hpp"

#include <array>
#include <exception>
#include <string_view>

namespace pageio::detail::c_api {
namespace {

constexpr bool is_same_code(int code, Errc errc) { return code == static_cast<int>(errc); }
static_assert(is_same_code(PAGEIO_INVALID_ARGUMENT, Errc::invalid_argument) &&
              is_same_code(PAGEIO_SYNC_FAILED, Errc::sync_failed) &&
              is_same_code(PAGEIO_LATCHED, Errc::latched) &&
              is_same_code(PAGEIO_PAGE_CHANGED, Errc::page_changed) &&
              is_same_code(PAGEIO_CHANGES_LOST, Errc::changes_lost));

// A size beyond this is garbage, and not that of a later release.
constexpr std::uint64_t max_structure_bytes = 4096;

// It is no std::string, so that a failure can be told when there is no memory.
thread_local std::array<char, 2048> last_message{};

// Of a message that is too long, the end is kept: it has the cause, and the start has a path.
void keep_message(std::string_view message) noexcept {
  message.remove_prefix(message.size() - std::min(message.size(), last_message.size() - 1));
  *std::ranges::copy(message, last_message.begin()).out = '\0';
}

}  // namespace

int report(const Error& error) noexcept {
  const std::error_code code = error.code();
  const int number = code.category() == make_error_code(Errc::corrupt_page).category()
                         ? code.value()
                         : -code.value();
  try {
    keep_message(error.message());
  } catch (const std::bad_alloc&) {
    keep_message(pageio_strerror(number));
  }
  return number;
}

int report_exception() try { throw; } catch (const BadResultAccess& failure) {
  return report(failure.error());
} catch (const std::bad_alloc&) {
  return report(Error(Errc::out_of_memory));
} catch (const std::length_error&) {
  return report(Error(Errc::out_of_memory));
} catch (...) {
  if (!std::current_exception()) throw;
  keep_message("a callback threw an exception");
  return PAGEIO_CALLBACK_FAILED;
}

Error error_of_callback(int code, const char* callback) {
  const bool is_errno = code < 0 && code > -4096;
  const bool is_ours = code > 0 && code <= PAGEIO_CHANGES_LOST;
  if (!is_errno && !is_ours)
    return explained(Errc::callback_failed, "", callback, " returned ", code);
  return explained(is_errno ? errno_code(-code) : static_cast<Errc>(code), "", callback,
                   " failed: ", pageio_strerror(code));
}

std::size_t size_of_structure(const void* given, const char* name) {
  std::uint64_t size = 0;
  std::memcpy(&size, given, sizeof size);
  if (size < sizeof size || size > max_structure_bytes || size % sizeof(std::uint32_t) != 0) {
    refuse("struct_size is ", size, ": set it to sizeof(", name, ")");
  }
  return size;
}

}  // namespace pageio::detail::c_api

static_assert(PAGEIO_VERSION_NUMBER == PAGEIO_BUILT_VERSION_NUMBER,
              "pageio.h and CMakeLists.txt disagree");

const char* pageio_version() { return PAGEIO_VERSION; }

const char* pageio_last_error() { return pageio::detail::c_api::last_message.data(); }

const char* pageio_strerror(int code) {
  if (code == PAGEIO_OK) return "success";
  if (code == PAGEIO_END) return "the stream has ended";
  if (code == PAGEIO_PENDING) return "the operation has not ended";
  if (code == PAGEIO_ABSENT) return "the page is not in the pool";
  const char* of_errno = code < 0 && code > -4096 ? ::strerrordesc_np(-code) : nullptr;
  return of_errno != nullptr ? of_errno : pageio::detail::describe(static_cast<pageio::Errc>(code));
}
