#include "aiobench/verify/targets.hpp"

#include <algorithm>

#include "aiobench/base/errors.hpp"
#include "aiobench/postgres/data_directory.hpp"

namespace aiobench {
namespace {

namespace fs = std::filesystem;

// The kernel's limit on links in one path ends a loop of them.
void add_all(Targets& targets, const fs::directory_entry& entry, Target kind, bool is_postgres,
             Logger& logger) try {
  if (is_postgres && !has_pages(entry.path().filename())) return;
  if (!entry.is_directory()) {
    if (is_postgres && is_incremental_file(entry.path())) {
      fail("{}: this backup is incremental: verify the whole one that pg_combinebackup makes of it",
           entry.path().string());
    }
    if (is_postgres && is_tar_file(entry.path())) {
      targets.problems.push_back(entry.path().string() +
                                 ": this is a tar file: unpack it, and name the data directory");
      return;
    }
    const std::uint64_t bytes = entry.file_size();
    if (kind.segment_pages > 0 && !filenode_of(entry.path())) {
      logger.say(entry.path().string() + ": it is no relation's file, and is left out");
      return;
    }
    kind.path = entry.path();
    kind.bytes = bytes;
    targets.files.push_back(std::move(kind));
    return;
  }
  if (is_postgres && is_data_directory(entry.path())) {
    targets.problems.push_back(entry.path().string() + ": this is a cluster: name it by itself");
    return;
  }
  // By name, which is roughly the order in which a cluster's files were made.
  std::vector<fs::directory_entry> entries(fs::directory_iterator(entry.path()), {});
  std::ranges::sort(entries, {}, [](const fs::directory_entry& each) -> const std::string& {
    return each.path().native();
  });
  for (const fs::directory_entry& each : entries) {
    const bool is_special = !each.is_symlink() && !each.is_regular_file() && !each.is_directory();
    if (!is_special) add_all(targets, each, kind, is_postgres, logger);
  }
} catch (const fs::filesystem_error& error) {
  targets.problems.push_back(
      fmt::format("{}: cannot read: {}", entry.path().string(), error.code().message()));
}

void add_path(Targets& targets, const fs::path& path, const Config& config, Logger& logger) {
  const bool is_postgres = config.checksum == pageio::Checksum::Algorithm::postgres;
  const std::optional<DataDirectory> cluster =
      is_postgres ? DataDirectory::around(path) : std::nullopt;
  if (!cluster) {
    const std::size_t before = targets.files.size() + targets.problems.size();
    add_all(targets, fs::directory_entry(path), {{}, config.block_bytes}, is_postgres, logger);
    // It may be where a backup should have been mounted.
    if (targets.files.size() + targets.problems.size() == before && fs::is_directory(path))
      fail("{}: it has no files to verify", path.string());
    return;
  }
  const std::string name = cluster->root;
  if (!cluster->may_have_relations(path) && fs::exists(path)) {
    logger.say(path.string() +
               ": it has no page checksums, and is left out: in a cluster, only base, global and "
               "tablespaces do");
    return;
  }
  if (!cluster->has_checksums)
    fail("{}: the cluster has no data checksums: pg_checksums --enable adds them", name);
  if (cluster->is_running) {
    targets.problems.push_back(fmt::format(
        "{}: the cluster is running, or has crashed. A page that is being written can look "
        "damaged, and new ones are missed: shut the server down cleanly to be sure",
        name));
  }
  const bool is_whole = cluster->root == path;
  if (is_whole) {
    for (const std::string& oid : cluster->unlinked_tablespaces()) {
      targets.problems.push_back(fmt::format(
          "{0}: tablespace {1} was not read: make pg_tblspc/{1} a link to the folder where "
          "{1}.tar is unpacked",
          name, oid));
    }
  }
  for (const fs::path& part : is_whole ? cluster->folders() : std::vector{path}) {
    fs::directory_entry entry;
    std::error_code reported_later;
    entry.assign(part, reported_later);
    add_all(targets, entry, {{}, cluster->page_bytes, cluster->segment_pages, cluster->replayed},
            is_postgres, logger);
  }
}

}  // namespace

Targets find_targets(std::span<const fs::path> paths, const Config& config,
                     std::optional<std::uint64_t> filenode, Logger& logger) {
  Targets targets;
  for (const fs::path& path : paths) {
    logger.progress("listing " + path.string());
    try {
      add_path(targets, path, config, logger);
    } catch (const fs::filesystem_error& error) {
      targets.problems.push_back(
          fmt::format("{}: cannot read: {}", error.path1().string(), error.code().message()));
    } catch (const std::runtime_error& error) {
      targets.problems.emplace_back(error.what());
    }
  }
  if (filenode)
    std::erase_if(targets.files,
                  [&](const Target& file) { return filenode_of(file.path) != filenode; });
  if (targets.files.empty() && targets.problems.empty()) {
    targets.problems.push_back(
        fmt::format("{}: it has no files to verify{}", paths[0].string(),
                    filenode ? fmt::format(" with the filenode {}", *filenode) : ""));
  }
  // Many paths may lie in one cluster.
  targets.problems.erase(std::ranges::unique(targets.problems).begin(), targets.problems.end());
  return targets;
}

}  // namespace aiobench
