// Makes the requests of a simulated disk take virtual time.
#pragma once

#include <pageio/io_method.hpp>
#include <pageio/simulated_disk.hpp>

#include <functional>

#include "sim/scheduler.hpp"

namespace pageio::sim {

struct DiskTiming {
  // A request is not handed over before this much time has passed.
  std::function<Clock::duration(const IoRequest&)> latency;

  // Whether the request is to give EIO, although the disk has carried it out. Unlike the disk's own
  // io_error, this loses nothing in a sync: other threads could read what was lost before the pool
  // has been told, and no model could say which bytes they should get.
  std::function<bool(const IoRequest&)> fails = [](const IoRequest&) { return false; };
  bool announces = true;       // If not, it refuses `watch`.
  bool wants_threads = false;  // MethodTraits::needs_threads_to_overlap_syncs.
  bool has_queue = false;      // MethodTraits::has_device_queue. No read is then served by a cache.
};

// For DiskTiming::latency: each request takes a random time in this range.
inline auto random_latency(Clock::duration least, Clock::duration most) {
  return [=](const IoRequest& /*request*/) { return random_time(least, most); };
}

// For IoOptions::method_factory.
MethodFactory timed_disk(const SimulatedDisk& disk, DiskTiming timing);

}  // namespace pageio::sim
