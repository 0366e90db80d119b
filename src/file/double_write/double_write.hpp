// Torn-page protection, as a pool sees it: opening a file repairs it, and gives it a Pipeline.
//
//   writing:   pipeline --> record --> record_file --+
//                                                    +--> shared_file, format
//   recovery:  leftover --> chain, repair -----------+
#pragma once

#include <pageio/file.hpp>

#include <map>
#include <memory>
#include <tuple>

#include "file/double_write/leftover.hpp"
#include "file/double_write/pipeline.hpp"

namespace pageio::detail::double_write {

// Thread-safe. The members block on I/O.
class DoubleWrite {
 public:
  // `path` is PoolOptions::double_write_path, resolved.
  DoubleWrite(Context& context, std::filesystem::path path)
      : context_(context), path_(std::move(path)), leftovers_(context) {}

  // Repairs a file that has a name, or checks one that is only to be read. With `needs_copies`, or
  // if it has doubtful pages, a writer gets a pipeline, and must leave that even after a failure.
  Result<void> attach(const std::shared_ptr<FileCopies>& file, const std::string& path,
                      const os::FileStatus& status, const FileOptions& options, bool needs_copies);
  // As BufferPool::forget_copies, for a file that is not open for writing.
  Result<void> forget(const std::filesystem::path& path);

  [[nodiscard]] bool has_chosen_place() const { return !path_.empty(); }

 private:
  Result<void> for_each_trace(const Seeker& seeker, const Leftovers::Visit& visit);
  Result<bool> recover(const std::shared_ptr<FileCopies>& file, const std::string& path,
                       const Seeker& seeker, const Evidence& evidence);
  Result<void> protect(const std::shared_ptr<FileCopies>& file, const Seeker& seeker);

  Context& context_;
  const std::filesystem::path path_;
  Leftovers leftovers_;

  // By the folder, which may be renamed or replaced, and by the owner to whom root gives the
  // copies.
  using Place = std::tuple<os::FileIdentity, std::string, std::optional<unsigned>>;
  os::Mutex mutex_{os::LockRank::pipeline_table};
  std::map<Place, std::weak_ptr<Pipeline>> pipelines_ GUARDED_BY(mutex_);
};

}  // namespace pageio::detail::double_write
