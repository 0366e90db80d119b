#include "file/double_write/double_write.hpp"

#include <unistd.h>

#include "base/errors.hpp"

namespace pageio::detail::double_write {
namespace {

namespace fs = std::filesystem;

fs::path usual_place(const fs::path& file) { return file.parent_path() / usual_name; }

Error without_copies(const Error& cause, const std::string& path) {
  const std::error_code code = cause.code();
  if (code == Errc::out_of_memory || code == Errc::locked) return cause;
  return {code,
          {.operation = "open",
           .path = path,
           .detail = text("cannot keep the copies that repair torn pages (", cause.message(),
                          "): allow that, or name another place with PoolOptions::double_write_"
                          "path, or set FileOptions::repair_torn_pages to false")}};
}

}  // namespace

// The file may have crashed before the engine chose a place.
Result<void> DoubleWrite::for_each_trace(const Seeker& seeker, const Leftovers::Visit& visit) {
  std::vector<std::shared_ptr<Pipeline>> own;
  if (context_.keeps_closed_files) {
    const os::Lock lock(mutex_);
    for (const auto& [place, known] : pipelines_) {
      if (auto pipeline = known.lock()) own.push_back(std::move(pipeline));
    }
  }
  IoError kept;
  for (const auto& pipeline : own) {
    if (const IoError io_error = pipeline->let_go_of_closed_files()) kept = io_error;
  }
  std::vector firsts{usual_place(seeker.path)};
  if (has_chosen_place() && path_ != firsts[0]) firsts.push_back(path_);
  Result<void> outcome = leftovers_.for_each_trace(firsts, seeker, visit);
  if (outcome || !kept || outcome.error().code() != Errc::locked) return outcome;
  return context_.io.explain(kept.code(), {.operation = "retire the copies", .path = seeker.path});
}

Result<void> DoubleWrite::attach(const std::shared_ptr<FileCopies>& file, const std::string& path,
                                 const os::FileStatus& status, const FileOptions& options,
                                 bool needs_copies) {
  const Result<fs::path> resolved = os::resolve(path);
  if (!resolved) return needs_copies ? without_copies(resolved.error(), path) : Result<void>();
  const Seeker seeker{
      .path = *resolved,
      .status = status,
      .inode = {status.identity.second, os::inode_generation(file->target.file.descriptor)},
      .may_write = options.mode != OpenMode::read_only,
      .has_lock = options.lock,
      .insists = needs_copies};
  file->identity = status.identity;
  file->home = {.name = resolved->lexically_relative(path_.empty() ? resolved->parent_path()
                                                                   : path_.parent_path()),
                .checksum = of_any_page(options.checksum),
                .first_block = options.first_block,
                .inode = seeker.inode,
                .id = file->target.file.id};
  file->announced_first = file->written_end =
      (status.bytes + context_.page_bytes - 1) / context_.page_bytes;

  Result<void> recovered = for_each_trace(
      seeker, [&](const Evidence& evidence) { return recover(file, path, seeker, evidence); });
  if (!recovered) {
    const std::error_code code = recovered.error().code();
    if (code == std::errc::permission_denied) return without_copies(recovered.error(), path);
    if (!lacks_space(code)) return recovered;
    file->refusal = IoError::of(code);  // New writes would make its trace stale.
  }
  if (!seeker.may_write || (!needs_copies && !file->refusal)) return {};
  const Result<void> protecting = protect(file, seeker);
  return protecting ? protecting : without_copies(protecting.error(), path);
}

// A killed process may have left both its copies and its writes in the page cache. The copies must
// be durable before a repair begins, and the file before they are given up.
Result<bool> DoubleWrite::recover(const std::shared_ptr<FileCopies>& file, const std::string& path,
                                  const Seeker& seeker, const Evidence& evidence) {
  const auto error = [&](IoError io_error, const char* operation) {
    return context_.io.explain(io_error.code(), {.operation = operation, .path = path});
  };
  if (const IoError io_error = seeker.may_write ? evidence.copies.sync(false) : IoError();
      io_error && !lacks_space(io_error.code())) {
    return evidence.copies.error(io_error, "sync");
  }
  const Result<void> repaired =
      repair(Scratch(context_), evidence, *file, path, seeker.status.bytes, seeker.may_write);
  if (!repaired) return repaired.error();
  if (!seeker.may_write || file->refusal) return false;
  if (const IoError io_error = sync_files(context_.io, std::array{file.get()}))
    return error(io_error, "sync");
  if (!file->has_suspects) return true;
  if (auto protecting = protect(file, seeker); !protecting) return protecting.error();
  const IoError io_error = file->pipeline->record_suspects(*file);
  return io_error ? Result<bool>(error(io_error, "record the doubtful pages")) : true;
}

Result<void> DoubleWrite::protect(const std::shared_ptr<FileCopies>& file, const Seeker& seeker) {
  if (file->pipeline) return {};
  const fs::path first = path_.empty() ? usual_place(seeker.path) : path_;
  const Result<os::FileIdentity> folder = os::identity_at(first.parent_path());
  if (!folder) return folder.error();
  const auto owner = ::geteuid() == 0 ? std::optional(seeker.status.owner) : std::nullopt;

  os::Lock lock(mutex_);
  if (std::has_single_bit(pipelines_.size()))
    std::erase_if(pipelines_, [](const auto& each) { return each.second.expired(); });
  std::weak_ptr<Pipeline>& known = pipelines_[{*folder, first, owner}];
  std::shared_ptr<Pipeline> pipeline = known.lock();
  if (!pipeline) known = pipeline = std::make_shared<Pipeline>(context_, first, owner);
  lock.unlock();
  return pipeline->attach(file);
}

Result<void> DoubleWrite::forget(const fs::path& path) {
  const Result<fs::path> resolved = os::resolve(path, /*may_be_missing=*/true);
  if (!resolved) return resolved.error();
  Seeker seeker{*resolved, {}, {}, /*may_write=*/true, /*has_lock=*/true, /*insists=*/false};
  if (const Result<os::Descriptor> file = os::open_regular_file(*resolved, {})) {
    os::read_status(file->get(), seeker.status);
    seeker.inode = {seeker.status.identity.second, os::inode_generation(file->get())};
  }
  return for_each_trace(seeker, [](const Evidence& /*evidence*/) { return true; });
}

}  // namespace pageio::detail::double_write
