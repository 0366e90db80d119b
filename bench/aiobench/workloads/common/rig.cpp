#include "aiobench/workloads/common/rig.hpp"

#include <algorithm>
#include <utility>

#include "aiobench/workloads/common/pg18_model.hpp"
#include "aiobench/workloads/workload.hpp"

namespace aiobench {

pageio::IoOptions io_options(const Config& config, const std::filesystem::path& worker_path) {
  pageio::IoOptions io{
      .method = config.method, .io_workers = config.workers, .worker_path = worker_path};
  io.max_requests = std::clamp(config.io_concurrency.value_or(0) * (config.clients + 1),
                               io.max_requests, pageio::max_io_requests);
  return config.like_pg18 ? pg18::io_options(config, io) : io;
}

pageio::Method effective_method(const pageio::IoOptions& io) {
  if (io.method != pageio::Method::automatic) return io.method;
  return pageio::BufferPool::open(
             {.pool_bytes = std::size_t{1} << 20, .io = {.worker_path = io.worker_path}})
      .value()
      .effective()
      .method;
}

pageio::Result<Rig> Rig::open(const Config& config, const DataFile& data,
                              const pageio::IoOptions& io) {
  auto pool = pageio::BufferPool::open({.pool_bytes = config.pool_bytes.value_or(0),
                                        .page_bytes = config.block_bytes,
                                        .io = io,
                                        .prefault = true,
                                        .background_writer = config.background_writer});
  if (!pool) return pool.error();
  auto file = pool->open_file(
      data.path, {.mode = config.workload->writes(config) ? pageio::OpenMode::read_write
                                                          : pageio::OpenMode::read_only,
                  .direct = config.direct,
                  .checksum = data.is_ours ? checksum_of_our_pages(config) : checksum_of(config),
                  .first_block = data.first_block,
                  .repair_torn_pages = config.repairs_torn_pages});
  if (!file) return file.error();
  return Rig{.pool = *std::move(pool), .file = *std::move(file), .folder = data.folder};
}

}  // namespace aiobench
