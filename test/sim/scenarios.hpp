// What the simulation runs. The seed chooses the scenario and its settings, as well as the
// schedule.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <initializer_list>

#include "sim/scheduler.hpp"

namespace pageio::sim {

struct SeedOutcome : Outcome {
  const char* scenario = "";
};

SeedOutcome run_seed(std::uint64_t seed);

// The model's histories, over the simulated disk with faults, or over workers that get killed.
void run_history_on_disk(const std::filesystem::path& directory);
void run_history_on_workers(const std::filesystem::path& directory);

// Threads that do nothing but change pages of one file, flush it and ask for the oldest dirty LSN.
void run_flushes(const std::filesystem::path& directory);

// Threads that pin one page at a time, in a pool that has only one unpinned frame for each.
void run_crowded_pool(const std::filesystem::path& directory);

// Threads that use a file while another closes or destroys it, or its pool. After a close that
// succeeds, the file must hold every change.
void run_closing(const std::filesystem::path& directory);

// Threads that spill to tapes and read them back, in too little memory.
void run_tapes(const std::filesystem::path& directory);

// Calls `body(i)` on a thread of its own for each i below `count`, and waits for them all.
void on_threads(std::size_t count, const std::function<void(std::size_t)>& body);

template <class T>
T one_of(std::initializer_list<T> choices) {
  return std::data(choices)[prng().below(choices.size())];
}

}  // namespace pageio::sim
