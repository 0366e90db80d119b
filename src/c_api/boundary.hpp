// What every call of the C API does on its way in and out: handles, structures that can grow, and
// errors.
#pragma once

// The header itself is plain C, so that generators of bindings can read it.
#include <cstddef>
#include <cstdint>
#pragma GCC visibility push(default)
#include <pageio/pageio.h>
#pragma GCC visibility pop

#include <pageio/pageio.hpp>

#include <algorithm>
#include <cstring>
#include <span>

#include "base/errors.hpp"

struct pageio_pool {
  pageio::BufferPool handle;
};
struct pageio_file {
  pageio::File handle;
};
struct pageio_stream {
  pageio::ReadStream handle;
};

namespace pageio::detail::c_api {

// A null handle stands for an empty one.
template <class Wrapper>
auto& handle_of(Wrapper* wrapper) {
  if (wrapper != nullptr) [[likely]]
    return wrapper->handle;
  static Wrapper empty{};
  return empty.handle;
}

// Keeps the error's message for pageio_last_error, and returns its code.
int report(const Error& error) noexcept;

// The same for the exception that is being handled. It passes on the cancellation of a thread.
int report_exception();

// For a code that one of the caller's callbacks returned.
Error error_of_callback(int code, const char* callback);

// Runs the body of a call, which returns a Result<void> or a code.
template <class Body>
int guarded(Body body) try {
  if constexpr (std::same_as<decltype(body()), int>) {
    return body();
  } else {
    const Result<void> outcome = body();
    return outcome ? PAGEIO_OK : report(outcome.error());
  }
} catch (...) {
  return report_exception();
}

// The same for a body that returns a Result with a value, which goes to `out` unless that is null.
template <class T, class Body>
int guarded(T* out, Body body) {
  return guarded([&]() -> Result<void> {
    const auto value = body();
    if (!value) return value.error();
    if (out != nullptr) *out = *value;
    return {};
  });
}

// The same for one that makes a handle. Its room comes first, so that a file is not created by a
// call that then fails.
template <class Wrapper, class Body>
int make_handle(Wrapper** out, Body body) {
  *out = nullptr;
  return guarded([&] {
    auto wrapper = std::make_unique<Wrapper>();
    wrapper->handle = body().value();
    *out = wrapper.release();
    return int{PAGEIO_OK};
  });
}

// These three throw BadResultAccess, with invalid_argument.

template <class... Parts>
[[noreturn]] void refuse(const Parts&... parts) {
  throw BadResultAccess(explained(Errc::invalid_argument, "", parts...));
}

// Checks `struct_size`, which is the first field of the structure at `given`.
std::size_t size_of_structure(const void* given, const char* name);

// The caller's options, in this release's layout.
template <class Options>
Options read_options(const Options* given, const char* name) {
  static_assert(std::has_unique_object_representations_v<Options>,
                "padding would hide a new field");
  Options options{};
  if (given == nullptr) return options;
  const std::span bytes(reinterpret_cast<const std::byte*>(given), size_of_structure(given, name));
  const std::size_t known = std::min(bytes.size(), sizeof options);
  if (std::ranges::any_of(bytes.subspan(known),
                          [](std::byte each) { return each != std::byte{0}; })) {
    refuse(name, " sets a field that this release of pageio does not have");
  }
  std::memcpy(&options, given, known);
  return options;
}

CheckpointOptions checkpoint_options_of(const pageio_checkpoint_options* given_options);

}  // namespace pageio::detail::c_api
