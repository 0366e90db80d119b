// Opens what a configuration asks for.
#pragma once

#include <filesystem>

#include "aiobench/config/config.hpp"
#include "aiobench/measure/data_file.hpp"

namespace aiobench {

pageio::IoOptions io_options(const Config& config, const std::filesystem::path& worker_path);

// What `automatic` comes to on this machine; any other method is itself. It opens a pool of its own
// to ask, because one that runs on a MethodTap only says `custom`.
pageio::Method effective_method(const pageio::IoOptions& io);

// A fresh pool with the data file open in it.
struct Rig {
  // `config.pool_bytes` must be set.
  static pageio::Result<Rig> open(const Config& config, const DataFile& data,
                                  const pageio::IoOptions& io);
  static pageio::Result<Rig> open(const Config& config, const DataFile& data) {
    return open(config, data, io_options(config, {}));
  }

  pageio::BufferPool pool;
  pageio::File file;
  std::filesystem::path folder;
};

}  // namespace aiobench
