// Stands in for pageio-worker, through a link. The file named like the link plus ".fault" says how
// to misbehave; without it, this becomes the real worker. Each start adds a line to ".starts".
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <string>
#include <thread>

#include "os/channel.hpp"
#include "os/memory.hpp"
#include "os/process.hpp"
#include "workers/protocol.hpp"
#include "workers/work_queue.hpp"

namespace {

using namespace pageio;
constexpr int channel = os::Process::channel_descriptor;

// Takes a request, spoils its memory, and raises `signal`. For 0 it ends once it is ready.
void fall_at_work(int signal) {
  wire::Message message{.kind = wire::Kind::hello, .value = wire::protocol_version};
  int queue_descriptor = -1;
  int memory_descriptor = -1;
  os::send_message(channel, message);
  os::receive_message(channel, message, &queue_descriptor);
  const auto index = static_cast<std::uint32_t>(message.value);
  os::receive_message(channel, message, &memory_descriptor);
  const auto queue_memory = os::Mapping::share(queue_descriptor);
  const auto memory = os::Mapping::share(memory_descriptor);
  os::send_message(channel, wire::Message{.kind = wire::Kind::ready});

  if (signal == 0) return;
  const wire::WorkQueue queue(queue_memory->bytes());
  for (;; std::this_thread::yield()) {
    const auto slot = queue.claim(index);
    if (!slot) continue;
    const IoRequest request = queue.request(*slot);
    for (const IoSegment& segment : request.segments) {
      std::ranges::fill(memory->bytes().subspan(segment.offset, segment.bytes), std::byte{0xBD});
    }
    (void)std::raise(signal);
  }
}

}  // namespace

int main(int /*argc*/, char** argv) try {
  const std::string link = argv[0];
  std::ofstream(link + ".starts", std::ios::app) << ::getpid() << '\n';
  std::string fault;
  std::ifstream(link + ".fault") >> fault;
  if (fault.ends_with("_once")) (void)std::remove((link + ".fault").c_str());

  if (fault.empty()) ::execv(REAL_WORKER, argv);
  if (fault.starts_with("die_at_work")) fall_at_work(SIGKILL);
  if (fault.starts_with("stop_at_work")) fall_at_work(SIGSTOP);
  // The pause is the fault: it is longer than a worker's trial.
  constexpr std::chrono::milliseconds pause(300);
  if (fault == "die_after_slow_start") std::this_thread::sleep_for(pause);
  if (fault == "die_after_slow_start" || fault == "die_when_ready") fall_at_work(0);
  if (fault == "die_after_idling") {
    fall_at_work(0);
    std::this_thread::sleep_for(pause);
  }
  if (fault == "other_version") {
    os::send_message(channel, wire::Message{wire::Kind::hello, wire::protocol_version + 1});
    ::pause();
  }
  return EXIT_FAILURE;
} catch (...) {
  return EXIT_FAILURE;
}
