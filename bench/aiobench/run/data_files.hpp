// Finds and makes the files that are scanned: the tool's own, or a user's.
#pragma once

#include "aiobench/base/logger.hpp"
#include "aiobench/config/config.hpp"
#include "aiobench/config/experiment.hpp"
#include "aiobench/measure/data_file.hpp"

namespace aiobench {

// The file that `config` scans. The tool's own may not exist yet, and for a workload that writes,
// the path is that of the scratch file's folder. Throws if a user's file is unusable.
// `index` chooses among the user's files.
DataFile locate_data_file(const Experiment& experiment, const Config& config,
                          std::size_t index = 0);

// Gives an empty file the pages that the tool's own have.
void fill_scratch_file(const DataFile& data, const Config& config, Logger& logger);

// Makes those of the tool's own files that the experiment needs and that are missing, having
// checked that there is room for all. A file gets its name only once it is complete and durable.
void make_data_files(const Experiment& experiment, Logger& logger);

}  // namespace aiobench
