// Every workload. bench/CMakeLists.txt lists their files, and the build declares a function
// register_NAME for each NAME.cpp, through which that file adds its own.
#pragma once

#include <cstddef>
#include <string_view>

#include "aiobench/workload_files.hpp"
#include "aiobench/workloads/workload.hpp"

namespace aiobench {

// In the order of the build's list, which is that of the help.
const Workloads& workloads();

// Null if there is none.
const Workload* find_workload(std::string_view name);

// For a name that the program itself gives. Throws std::logic_error if there is none.
const Workload* workload_named(std::string_view name);

// Its place in a report, where those that only read come first.
std::size_t report_rank(const Workload& workload);

}  // namespace aiobench
