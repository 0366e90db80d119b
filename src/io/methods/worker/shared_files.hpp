// The files that worker processes may ask for, and who has which.
#pragma once

#include <pageio/io_method.hpp>

#include <bitset>
#include <cstdint>
#include <mutex>
#include <unordered_map>

#include "os/channel.hpp"
#include "workers/protocol.hpp"
#include "workers/roster.hpp"

namespace pageio::detail {

// Thread-safe.
class SharedFiles {
 public:
  explicit SharedFiles(wire::Roster& roster) : roster_(roster) {}

  void add(const IoFile& file) {
    const std::scoped_lock lock(mutex_);
    files_[file.id].descriptor = file.descriptor;
  }

  // Workers close their copies soon after, so that a deleted file's space comes back.
  void remove(const IoFile& file) {
    const std::scoped_lock lock(mutex_);
    const auto entry = files_.extract(file.id);
    for (std::uint32_t worker = 0; entry && worker < max_io_workers; ++worker) {
      if (entry.mapped().holders[worker]) roster_.post(worker, wire::Mail::forget_files);
    }
  }

  // Answers a worker's want_file. False if the channel is broken.
  bool send(std::uint64_t id, std::uint32_t worker, int channel) {
    const wire::Message answer{.kind = wire::Kind::file};
    const std::scoped_lock lock(mutex_);
    if (const auto found = files_.find(id); found != files_.end()) {
      found->second.holders[worker] = true;
      if (os::send_message(channel, answer, found->second.descriptor) == 0) return true;
    }
    return os::send_message(channel, answer) == 0;
  }

 private:
  struct Entry {
    int descriptor = -1;
    std::bitset<max_io_workers> holders;
  };

  wire::Roster& roster_;
  std::mutex mutex_;
  std::unordered_map<std::uint64_t, Entry> files_;
};

}  // namespace pageio::detail
