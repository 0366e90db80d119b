#include "aiobench/measure/measurement.hpp"

namespace aiobench {

void time_on_this_thread(Measurement& run, const std::function<void()>& work) {
  const Seconds cpu_before = cpu_time(CLOCK_PROCESS_CPUTIME_ID);
  const Seconds own_before = cpu_time(CLOCK_THREAD_CPUTIME_ID);
  run.wall = time_of(work);
  run.caller_cpu = cpu_time(CLOCK_THREAD_CPUTIME_ID) - own_before;
  run.cpu = cpu_time(CLOCK_PROCESS_CPUTIME_ID) - cpu_before;
}

void add_difference(Measurement& run, const pageio::PoolStats& before,
                    const pageio::PoolStats& after) {
  run.cpu += after.workers.cpu_time - before.workers.cpu_time;
  run.stall = after.cache.stall_time - before.cache.stall_time;
  run.hits = after.cache.hits - before.cache.hits;
  run.misses = after.cache.misses - before.cache.misses;
  run.reads = after.io.reads - before.io.reads;
  run.bytes_read = after.io.bytes_read - before.io.bytes_read;
  run.writes = after.io.writes - before.io.writes;
  run.bytes_written = after.io.bytes_written - before.io.bytes_written;
  run.write_stalls = after.cache.write_stalls - before.cache.write_stalls;
  run.pages_offloaded = after.io.pages_offloaded - before.io.pages_offloaded;
  run.workers_peak = after.workers.peak;
  (run.read_latency = after.io.read_latency) -= before.io.read_latency;
  (run.write_latency = after.io.write_latency) -= before.io.write_latency;
}

}  // namespace aiobench
