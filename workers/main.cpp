// pageio-worker: reads and writes a host's pages. The host starts it with every signal blocked, so
// that it outlasts a SIGTERM to the whole service and can serve the last checkpoint.
#include <sys/prctl.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <unordered_map>
#include <utility>

#include "os/channel.hpp"
#include "os/limits.hpp"
#include "os/lock.hpp"
#include "os/memory.hpp"
#include "os/process.hpp"
#include "os/thread.hpp"
#include "workers/protocol.hpp"
#include "workers/worker_loop.hpp"

namespace pageio::wire {
namespace {

constexpr int channel = os::Process::channel_descriptor;

// The descriptor that comes with the host's next message; empty if none does. Ends the process if
// the host has gone.
os::Descriptor receive(Message& message) {
  int descriptor = -1;
  if (!os::receive_message(channel, message, &descriptor)) std::_Exit(EXIT_FAILURE);
  return os::Descriptor::adopt(descriptor, "receive a descriptor").value_or(os::Descriptor());
}

// The host is waiting for the message. If that cannot be sent, our death is the answer.
void send_or_exit(const Message& message) {
  if (os::send_message(channel, message) != 0) std::_Exit(EXIT_FAILURE);
}

// Our copies of the host's descriptors. A thread of its own listens to the host, so that closing a
// file never waits for a slow request on another. The host closes only a file that has no request
// in flight, so the listener never closes a descriptor that is in use.
class HostFiles final : public WorkerFiles {
 public:
  int descriptor(const IoFile& file) override {
    const os::Lock lock(mutex_);
    Copy& copy = copies_[file.id];
    ++copy.users;
    if (!copy.descriptor && !std::exchange(copy.is_asked_for, true))
      send_or_exit({.kind = Kind::want_file, .value = file.id});
    while (copy.is_asked_for) answered_.wait(mutex_);
    if (copy.descriptor) return copy.descriptor.get();
    // We may be out of descriptors. The host will try again.
    --copy.users;
    std::erase_if(copies_, [](const auto& entry) { return entry.second.users == 0; });
    return -1;
  }

  void done_with(const IoFile& file) override {
    const os::Lock lock(mutex_);
    --copies_.at(file.id).users;
  }

  [[noreturn]] void listen() {
    for (Message message;;) {
      os::Descriptor received = receive(message);
      const os::Lock lock(mutex_);
      if (message.kind == Kind::close_file) {
        copies_.erase(message.value);
        send_or_exit({.kind = Kind::file_closed, .value = message.value});
        continue;
      }
      Copy& copy = copies_.at(message.value);
      copy.descriptor = std::move(received);
      copy.is_asked_for = false;
      answered_.notify_all();
    }
  }

 private:
  struct Copy {
    os::Descriptor descriptor;
    std::uint32_t users = 0;
    bool is_asked_for = false;
  };

  os::Mutex mutex_{os::LockRank::unranked};
  os::CondVar answered_;
  std::unordered_map<std::uint64_t, Copy> copies_ GUARDED_BY(mutex_);  // By the file's id.
};

[[noreturn]] void give_up(Kind kind, const Error& why) {
  os::send_message(channel, Message{kind, static_cast<std::uint64_t>(why.code().value())});
  std::_Exit(EXIT_FAILURE);
}

// It ends the process itself, because the listener never stops using `files`.
[[noreturn]] void serve_host() {
  ::prctl(PR_SET_NAME, "pageio-worker");
  ::prctl(PR_SET_DUMPABLE, 0);  // Else we would be a way into a host that allows no debugger.
  const int error = os::send_message(channel, Message{Kind::hello, protocol_version});
  if (error == EPIPE || error == ECONNRESET) std::_Exit(EXIT_FAILURE);  // The host has just ended.
  if (error != 0) {
    (void)std::fputs("pageio-worker is started by programs that use pageio, not by hand\n", stderr);
    std::_Exit(2);
  }
  // The death signal ends even a stopped worker, and follows a thread that lives as long as the
  // pool. But it is not delivered once the host has dropped its privileges. The listener then ends
  // us, when it finds the channel closed.
  if (::prctl(PR_SET_PDEATHSIG, SIGKILL) != 0) std::_Exit(EXIT_FAILURE);
  // The host's current directory would keep its volume from being unmounted.
  if (::chdir("/") != 0) std::_Exit(EXIT_FAILURE);
  os::lift_soft_limits();  // The host keeps to its own, and may raise them while we live.

  Message welcome;
  const auto queue = os::Mapping::share(receive(welcome).get());
  const auto index = static_cast<std::uint32_t>(welcome.value);
  const auto memory = os::Mapping::share(receive(welcome).get());
  if (welcome.value != 0) ::prctl(PR_SET_DUMPABLE, 1);
  if (!queue || !memory) give_up(Kind::no_mapping, queue ? memory.error() : queue.error());
  HostFiles files;
  auto listener = os::start_thread("pageio-listen", [&] { files.listen(); });
  if (!listener) give_up(Kind::no_thread, listener.error());
  listener->detach();
  send_or_exit({.kind = Kind::ready});
  run_worker(WorkQueue(queue->bytes()), index, memory->bytes(), files);
  std::_Exit(EXIT_SUCCESS);
}

}  // namespace
}  // namespace pageio::wire

int main() {
  try {
    pageio::wire::serve_host();
  } catch (...) {
    std::_Exit(EXIT_FAILURE);  // The host replaces us.
  }
}
