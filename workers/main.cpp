// pageio-worker: reads and writes a host's pages. The host starts it with every signal blocked, so
// that it outlasts a SIGTERM to the whole service and can serve the last checkpoint.
#include <poll.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <unordered_map>

#include "os/channel.hpp"
#include "os/event.hpp"
#include "os/limits.hpp"
#include "os/memory.hpp"
#include "os/process.hpp"
#include "workers/protocol.hpp"
#include "workers/worker_loop.hpp"

namespace pageio::wire {
namespace {

constexpr int channel = os::Process::channel_descriptor;

// The descriptor that comes with the host's next message; empty if none does.
os::Descriptor receive(Message& message) {
  int descriptor = -1;
  if (!os::receive_message(channel, message, &descriptor)) std::_Exit(EXIT_FAILURE);
  return os::Descriptor::adopt(descriptor, "receive a descriptor").value_or(os::Descriptor());
}

class HostFiles final : public WorkerFiles {
 public:
  int descriptor(const IoFile& file) override {
    if (const auto known = open_.find(file.id); known != open_.end()) return known->second.get();
    Message message{.kind = Kind::want_file, .value = file.id};
    if (os::send_message(channel, message) != 0) return -1;
    os::Descriptor received = receive(message);
    if (received) return open_.emplace(file.id, std::move(received)).first->second.get();
    forget_all();  // We may be out of descriptors. The host will try again.
    return -1;
  }

  void forget_all() override { open_.clear(); }

 private:
  std::unordered_map<std::uint64_t, os::Descriptor> open_;
};

// The death signal ends even a stopped worker, and follows a thread that lives as long as the pool.
// But it is not delivered once the host has dropped its privileges, so the channel is watched too.
bool end_with_host() {
  if (::prctl(PR_SET_PDEATHSIG, SIGKILL) != 0) return false;
  auto watcher = os::start_thread("pageio-watch", [] {
    pollfd hang_up{.fd = channel, .events = POLLRDHUP, .revents = 0};
    os::retry_interrupted([&] { return ::poll(&hang_up, 1, -1); });
    std::_Exit(EXIT_SUCCESS);
  });
  if (watcher) watcher->detach();
  return watcher.has_value();
}

int serve_host() {
  ::prctl(PR_SET_NAME, "pageio-worker");
  if (os::send_message(channel, Message{.kind = Kind::hello, .value = protocol_version}) != 0) {
    (void)std::fputs("pageio-worker is started by programs that use pageio, not by hand\n", stderr);
    return 2;
  }
  if (!end_with_host()) return EXIT_FAILURE;
  os::lift_soft_limits();  // The host keeps to its own, and may raise them while we live.

  Message welcome;
  const auto queue = os::Mapping::share(receive(welcome).get());
  const auto index = static_cast<std::uint32_t>(welcome.value);
  const auto memory = os::Mapping::share(receive(welcome).get());
  if (!queue || !memory || os::send_message(channel, Message{.kind = Kind::ready}) != 0) {
    return EXIT_FAILURE;
  }
  HostFiles files;
  run_worker(WorkQueue(queue->bytes()), index, memory->bytes(), files);
  return EXIT_SUCCESS;
}

}  // namespace
}  // namespace pageio::wire

int main() {
  try {
    std::_Exit(pageio::wire::serve_host());  // The watcher is still running.
  } catch (...) {
    std::_Exit(EXIT_FAILURE);  // The host replaces us.
  }
}
