// The files that worker processes may ask for, and who has which.
#pragma once

#include <pageio/io_method.hpp>

#include <bitset>
#include <cstdint>
#include <unordered_map>

#include "os/channel.hpp"
#include "workers/protocol.hpp"

namespace pageio::detail {

// Not thread-safe. Only `add` allocates.
class SharedFiles {
 public:
  using Holders = std::bitset<max_io_workers>;

  void add(const IoFile& file) { files_[file.id].descriptor = file.descriptor; }
  void remove(std::uint64_t id) { files_.erase(id); }

  // The workers that may have a copy of the file's descriptor.
  [[nodiscard]] Holders holders(std::uint64_t id) const {
    const auto found = files_.find(id);
    return found == files_.end() ? Holders() : found->second.holders;
  }

  // Answers a worker's want_file. False if the channel is broken.
  bool send(std::uint64_t id, std::uint32_t worker, int channel) {
    const wire::Message answer{.kind = wire::Kind::file, .value = id};
    if (const auto found = files_.find(id); found != files_.end()) {
      found->second.holders[worker] = true;
      if (os::send_message(channel, answer, found->second.descriptor) == 0) return true;
    }
    return os::send_message(channel, answer) == 0;
  }

  void note_closed(std::uint64_t id, std::uint32_t worker) {
    if (const auto found = files_.find(id); found != files_.end())
      found->second.holders[worker] = false;
  }

  void note_death(std::uint32_t worker) {
    for (auto& [id, entry] : files_) entry.holders[worker] = false;
  }

 private:
  struct Entry {
    int descriptor = -1;
    Holders holders;
  };

  std::unordered_map<std::uint64_t, Entry> files_;
};

}  // namespace pageio::detail
