#include "os/channel.hpp"

#include <sys/socket.h>

#include <array>
#include <cstring>

namespace pageio::os {
namespace {

// One buffer, with room for one descriptor.
struct Envelope {
  Envelope(void* data, std::size_t bytes, bool with_descriptor) : part{data, bytes} {
    header.msg_iov = &part;
    header.msg_iovlen = 1;
    if (with_descriptor) {
      header.msg_control = control.data();
      header.msg_controllen = control.size();
    }
  }

  iovec part;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr header{};
};

}  // namespace

Result<std::pair<Descriptor, Descriptor>> make_channel() {
  constexpr const char* operation = "create a socket";
  std::array<int, 2> ends{-1, -1};
  ::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data());
  auto first = Descriptor::adopt(ends[0], operation);
  auto second = Descriptor::adopt(ends[1], operation);
  if (!first) return first.error();
  if (!second) return second.error();
  return std::pair(*std::move(first), *std::move(second));
}

int send_bytes(int channel, std::span<const std::byte> message, int descriptor) noexcept {
  Envelope envelope(const_cast<std::byte*>(message.data()), message.size(), descriptor >= 0);
  if (cmsghdr* control = CMSG_FIRSTHDR(&envelope.header)) {
    control->cmsg_level = SOL_SOCKET;
    control->cmsg_type = SCM_RIGHTS;
    control->cmsg_len = CMSG_LEN(sizeof descriptor);
    std::memcpy(CMSG_DATA(control), &descriptor, sizeof descriptor);
  }
  return ::sendmsg(channel, &envelope.header, MSG_DONTWAIT | MSG_NOSIGNAL) < 0 ? errno : 0;
}

bool receive_bytes(int channel, std::span<std::byte> message, int* descriptor) noexcept {
  Envelope envelope(message.data(), message.size(), descriptor != nullptr);
  const ssize_t bytes = retry_interrupted(
      [&] { return ::recvmsg(channel, &envelope.header, MSG_CMSG_CLOEXEC | MSG_TRUNC); });
  if (descriptor != nullptr) {
    *descriptor = -1;
    const cmsghdr* control = bytes > 0 ? CMSG_FIRSTHDR(&envelope.header) : nullptr;
    if (control != nullptr && control->cmsg_type == SCM_RIGHTS) {
      std::memcpy(descriptor, CMSG_DATA(control), sizeof *descriptor);
    }
  }
  return std::cmp_equal(bytes, message.size());
}

}  // namespace pageio::os
