#include "testing/simulated_volume.hpp"

#include <algorithm>
#include <utility>

#include "base/errors.hpp"

namespace pageio::detail {

std::shared_ptr<SimulatedFile> SimulatedVolume::open(const IoFile& file,
                                                     const std::filesystem::path& path) {
  const std::filesystem::path itself = text("/proc/self/fd/", file.descriptor);
  if (std::filesystem::is_directory(itself)) return nullptr;
  const os::FileStatus status = os::file_status(file.descriptor, path).value();
  auto entry = std::ranges::find(entries_, status.identity, &Entry::identity);
  if (entry != entries_.end() && !is_settled(*entry)) return entry->file;

  // An open file of our own has neither the pool's lock nor its direct I/O.
  auto own = os::open_regular_file(itself, {.write = true});
  if (!own) own = os::open_regular_file(itself, {});
  auto opened =
      std::make_shared<SimulatedFile>(std::move(own).value(), status.bytes, sector_bytes_);
  if (entry == entries_.end()) {
    std::error_code unnamed;
    entry = entries_.insert(
        entry,
        {status.identity, {}, status.bytes == 0 ? canonical(itself, unnamed) : "", files_seen_++});
  }
  return entry->file = std::move(opened);
}

bool SimulatedVolume::is_settled(const Entry& entry) {
  return entry.file.use_count() == 1 && entry.file->is_durable();
}

void SimulatedVolume::forget_durable_files() {
  entries_.remove_if([](const Entry& entry) {
    if (entry.file.use_count() == 1 && entry.file->is_deleted()) return true;
    return is_settled(entry) && entry.new_name.empty() && entry.file->size() > 0;
  });
}

void SimulatedVolume::sync_directory(const std::filesystem::path& directory,
                                     SimulatedFile::Moment moment) {
  const std::filesystem::path resolved = std::filesystem::canonical(directory);
  for (Entry& entry : entries_) {
    if (entry.seen < moment && entry.new_name.parent_path() == resolved) entry.new_name.clear();
  }
}

void SimulatedVolume::lose_power(Prng& prng) {
  for (Entry& entry : entries_) {
    entry.file->lose_power(prng);
    const std::filesystem::path name = std::exchange(entry.new_name, {});
    if (name.empty() || prng.coin()) continue;
    // The engine may have given the name to another file since.
    const auto named = os::open_regular_file(name, {});
    if (named && os::file_status(named->get(), {}).value().identity == entry.identity) remove(name);
  }
  forget_durable_files();
}

}  // namespace pageio::detail
