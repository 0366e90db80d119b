#include "file/double_write/file_copies.hpp"

#include <array>

#include "io/batch.hpp"

namespace pageio::detail::double_write {

void FileCopies::note_write(const PageWrite& write, std::span<const std::byte> page,
                            bool succeeded) noexcept try {
  ++changes;
  if (succeeded) write.stored.set(write.staged);
  if (succeeded && !has_suspects) return;
  const os::Lock lock(suspects_mutex);
  if (succeeded) {
    suspects.erase(write.block);
  } else {
    const auto known = suspects.find(write.block);
    SuspectPage suspect{known != suspects.end() ? known->second.entries : std::vector<Entry>(),
                        {page.begin(), page.end()}};
    for (const PageVersion version : {write.stored, write.staged}) {
      Entry entry{.kind = Entry::kind_of(version.kind()), .block = write.block};
      if (entry.kind == Entry::Kind::version)
        entry.sums.assign(version.sums().begin(), version.sums().end());
      std::erase_if(suspect.entries, [&](const Entry& earlier) {
        return earlier.kind == entry.kind && earlier.sums == entry.sums;
      });
      suspect.entries.push_back(std::move(entry));
    }
    // All of them must fit into a header, however often the write fails.
    if (constexpr std::ptrdiff_t kept = 8; std::ssize(suspect.entries) > kept + 2) {
      suspect.entries.erase(suspect.entries.begin() + 2, suspect.entries.end() - kept);
      suspect.entries[1] = {.kind = Entry::Kind::unknown, .block = write.block};
    }
    suspects.insert_or_assign(write.block, std::move(suspect));
  }
  has_suspects = !suspects.empty();
} catch (const std::bad_alloc&) {
  sync_failed = true;  // Then all its entries are kept for recovery.
}

void FileCopies::forget_suspects_from(BlockNumber first) {
  const os::Lock lock(suspects_mutex);
  suspects.erase(suspects.lower_bound(first), suspects.end());
  has_suspects = !suspects.empty();
}

FileCopies::Suspicion FileCopies::suspicion_of(BlockNumber block) {
  if (!has_suspects) return Suspicion::none;
  const os::Lock lock(suspects_mutex);
  const auto suspect = suspects.find(block);
  if (suspect == suspects.end()) return Suspicion::none;
  const bool is_in_doubt = suspect->second.entries[0].kind == Entry::Kind::doubt;
  return is_in_doubt ? Suspicion::doubt : Suspicion::failed_write;
}

void FileCopies::note_repair(BlockNumber block) {
  const os::Lock lock(suspects_mutex);
  if (repaired.insert(block).second) target.counters->add(Counters::pages_repaired);
  doubtful.erase(block);
  suspects.erase(block);
  has_suspects = !suspects.empty();
}

void FileCopies::note_doubt(BlockNumber block, std::vector<std::uint32_t> sums) {
  const os::Lock lock(suspects_mutex);
  doubtful.insert(block);
  if (sums.empty()) return;
  suspects[block] = {{{.kind = Entry::Kind::doubt, .block = block, .sums = std::move(sums)}}};
  has_suspects = true;
}

// A file may have a sync of its own running, and the kernel tells only one of the two of a failure.
// So each waits for the other.
IoError sync_files(Io& io, std::span<FileCopies* const> files) {
  std::array<AwaitedRequest, Io::max_syncs_at_once> outcomes;
  std::array<std::uint64_t, Io::max_syncs_at_once> changes{};
  for (std::size_t i = 0; i < files.size(); ++i) {
    changes[i] = files[i]->changes;
    outcomes[i].failure_flag = &files[i]->sync_failed;
    Batch batch(io);
    if (!batch.begin(IoOperation::sync, files[i]->target, 0, outcomes[i])) {
      files[i]->sync_failed = true;
      continue;
    }
    batch.commit();
    batch.submit(files.size() == 1 ? Batch::Then::wait : Batch::Then::carry_on);
  }
  IoError first_failure;
  for (std::size_t i = 0; i < files.size(); ++i) {
    FileCopies& file = *files[i];
    io.finish_syncs_of(file.target.file.id);
    if (!file.sync_failed) {
      os::raise_to(file.synced_changes, changes[i]);
      continue;
    }
    // The kernel marks pages clean that it failed to write. A repair must not take them for stored.
    os::drop_from_page_cache(file.target.file.descriptor);
    if (!first_failure)
      first_failure = outcomes[i].io_error ? outcomes[i].io_error : Errc::sync_failed;
  }
  return first_failure;
}

}  // namespace pageio::detail::double_write
