// Messages between processes, each of which can carry a descriptor.
#pragma once

#include <pageio/result.hpp>

#include <cstddef>
#include <span>
#include <type_traits>
#include <utility>

#include "os/descriptor.hpp"

namespace pageio::os {

// The two ends of a connected socket that keeps message boundaries.
Result<std::pair<Descriptor, Descriptor>> make_channel();

// Never blocks and raises no SIGPIPE. Returns an errno, or 0.
int send_bytes(int channel, std::span<const std::byte> message, int descriptor) noexcept;

// Blocks. False at the end of the channel, or for a message of another size. `descriptor` gets the
// one that came along, which the caller then owns, or -1; if it is null, that one is closed.
bool receive_bytes(int channel, std::span<std::byte> message, int* descriptor) noexcept;

template <class Message>
  requires std::has_unique_object_representations_v<Message>
int send_message(int channel, const Message& message, int descriptor = -1) noexcept {
  return send_bytes(channel, std::as_bytes(std::span(&message, 1)), descriptor);
}

template <class Message>
  requires std::has_unique_object_representations_v<Message>
bool receive_message(int channel, Message& message, int* descriptor = nullptr) noexcept {
  return receive_bytes(channel, std::as_writable_bytes(std::span(&message, 1)), descriptor);
}

}  // namespace pageio::os
