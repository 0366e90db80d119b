#include "io/methods/worker/supervisor.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <span>
#include <utility>

#include "base/errors.hpp"
#include "os/channel.hpp"
#include "os/limits.hpp"
#include "os/thread.hpp"
#include "workers/protocol.hpp"

namespace pageio::detail {
namespace {

using namespace std::chrono_literals;

constexpr auto start_deadline = 10s;
constexpr auto stop_deadline = 1s;
constexpr auto inspection_interval = 250ms;
constexpr std::uint32_t max_starting_at_once = 8;

// The pause before a start doubles with each failure. After the last, requests fail, and another
// start comes when one waits, or after the long pause.
constexpr auto first_pause = 10ms;
constexpr auto long_pause = 5s;
constexpr std::uint32_t max_failures = 5;

}  // namespace

Supervisor::~Supervisor() {
  if (!thread_.joinable()) return;
  {
    const os::Lock lock(mutex_);
    ending_ = true;
  }
  wake_up_.notify();
  thread_.join();
}

Result<void> Supervisor::start(std::optional<std::uint32_t> count) {
  auto event = os::EventFd::create();
  if (!event) return event.error();
  wake_up_ = *std::move(event);
  set_count(count);
  const os::Lock lock(mutex_);
  auto thread = os::start_thread("pageio-monitor", [this] { run(); });
  if (!thread) return thread.error();
  thread_ = *std::move(thread);
  while (!first_start_) first_start_ended_.wait(mutex_);
  return *first_start_;
}

void Supervisor::set_count(std::optional<std::uint32_t> count) {
  const os::Lock lock(mutex_);
  target_ = count.value_or(wire::automatic_workers);
  queue_.workers().set_automatic(!count);
  failures_ = 0;
  wake_up_.notify();
}

void Supervisor::share_file(const IoFile& file) {
  const os::Lock lock(mutex_);
  files_[file.id] = {.descriptor = file.descriptor};
}

void Supervisor::withdraw_file(const IoFile& file) {
  const wire::Message order{.kind = wire::Kind::close_file, .value = file.id};
  const os::Lock lock(mutex_);
  const auto& holders = files_.at(file.id).holders;
  for (const auto& [index, member] : members_) {
    if (holders[index] && os::send_message(member.worker->channel.get(), order) != 0) {
      member.worker->process->kill();
    }
  }
  // A worker that has been stopped never answers. An inspection finds it, and it is then killed.
  ++files_closing_;
  while (holders.any()) file_closed_.wait(mutex_);
  --files_closing_;
  files_.erase(file.id);
}

WorkerStats Supervisor::stats() const {
  const os::Lock lock(mutex_);
  WorkerStats stats = totals_;
  stats.running = count_ready();
  if (last_start_error_) stats.last_failure = last_start_error_->message();
  for (const auto& [index, member] : members_) {
    if (!member.worker->process) continue;
    stats.cpu_time += member.worker->process->cpu_time();
    if (member.ready) stats.process_ids.push_back(member.worker->process->id());
  }
  return stats;
}

void Supervisor::run() {
  const os::Lock lock(mutex_);
  follow_the_hosts_rights();
  while (!ending_) {
    reconcile();
    wait_for_events();
  }
  for (const auto& [index, member] : members_) {
    queue_.workers().dismiss(index);
    if (member.worker->process) member.worker->process->kill();
  }
  members_.clear();
}

void Supervisor::reconcile() {
  inspect();
  start_and_retire();
  const std::uint32_t ready = count_ready();
  totals_.peak = std::max(totals_.peak, ready);
  if (ready >= target_) report_start({});
  if (ready == 0 && failures_ >= max_failures && std::exchange(failure_dooms_requests_, false)) {
    fail_queued_requests();
  }
}

void Supervisor::wait_for_events() {
  std::array<pollfd, (2 * max_io_workers) + 1> room;
  std::array<std::uint32_t, max_io_workers> indexes;
  std::size_t count = 0;
  for (const auto& [index, member] : members_) {
    room[2 * count] = {member.worker->exit_descriptor(), 0, 0};
    room[(2 * count) + 1] = {member.worker->channel.get(), 0, 0};
    indexes[count++] = index;
  }
  const std::span watched = std::span(room).first((2 * count) + 1);
  watched.back() = {wake_up_.descriptor(), 0, 0};
  os::Timeout timeout;
  if (const auto next = std::exchange(next_call_, std::nullopt)) {
    timeout = std::max(0ms, std::chrono::ceil<std::chrono::milliseconds>(*next - Clock::now()));
  }

  {
    const os::Unlock unlocked(mutex_);
    os::wait_readable(watched, timeout);
  }

  if (watched.back().revents != 0) wake_up_.clear();
  follow_the_hosts_rights();  // Before a worker is given anything.
  for (std::size_t i = 0; i < count; ++i) {
    if (watched[(2 * i) + 1].revents != 0) read_message(indexes[i], members_.at(indexes[i]));
    if (watched[2 * i].revents != 0) reap(indexes[i]);
  }
}

void Supervisor::read_message(std::uint32_t index, Member& member) {
  const int channel = member.worker->channel.get();
  wire::Message message;
  if (!os::receive_message(channel, message)) message = {};
  const auto number = static_cast<int>(message.value);
  const auto file = files_.find(message.value);
  switch (message.kind) {
    case wire::Kind::hello:
      if (auto welcomed = or_out_of_memory([&] {
            mutex_.assert_held();
            return launcher_.welcome(*member.worker, index, message.value, rights_);
          });
          !welcomed) {
        reject(member, welcomed.error());
      }
      return;
    case wire::Kind::ready: member.ready = true; return;
    case wire::Kind::no_thread:
      reject(member,
             or_out_of_memory([&] { return os::start_error(number, "start a worker's thread"); }));
      return;
    case wire::Kind::no_mapping:
      reject(member, or_out_of_memory(
                         [&] { return os::mapping_error(number, "map the pool in a worker"); }));
      return;
    case wire::Kind::want_file:
      message.kind = wire::Kind::file;
      if (file != files_.end()) {
        file->second.holders[index] = true;
        if (os::send_message(channel, message, file->second.descriptor) == 0) return;
      }
      if (os::send_message(channel, message) == 0) return;
      break;
    case wire::Kind::file_closed:
      if (file != files_.end()) file->second.holders[index] = false;
      file_closed_.notify_all();
      return;
    default: break;
  }
  reject(member, launcher_.failure("ended, or did not answer as a worker does"));
}

void Supervisor::reject(Member& member, const Error& why) {
  if (!member.ready && member.worker->channel) note_failure(member, why);
  member.worker->process->kill();
  member.worker->channel = {};
}

void Supervisor::reap(std::uint32_t index) {
  Member& member = members_.at(index);
  if (const auto& process = member.worker->process) {
    totals_.cpu_time += process->cpu_time();
    reject(member, launcher_.failure("ended, or did not answer as a worker does"));
  }
  if (member.ready && !member.leaving) {
    if (!forget_failures_if_it_works(member))
      note_failure(member, launcher_.failure("ended before it did any work"));
    ++totals_.replaced;
  }
  members_.erase(index);
  for (auto& [id, file] : files_) file.holders[index] = false;
  file_closed_.notify_all();
  queue_.workers().remove(index);
  queue_.recover(index, ECANCELED);
  if (queue_.backlog() > 0) queue_.workers().wake_one();
}

// False if nobody has taken a request since it started. Only a worker that started after the last
// failure shows that starting works again.
bool Supervisor::forget_failures_if_it_works(const Member& member) {
  if (!member.ready || queue_.claims() == member.claims_before) return false;
  if (member.started >= last_failure_) failures_ = 0;
  return true;
}

void Supervisor::note_failure(const Member& member, const Error& why) {
  report_start(why);
  last_start_error_ = why;
  failure_dooms_requests_ = member.had_work;
  if (member.started < last_failure_) return;
  failures_ = std::min(failures_ + 1, max_failures);
  last_failure_ = Clock::now();
}

// We may no longer be allowed to kill a worker, but it ends when it finds its channel closed.
void Supervisor::follow_the_hosts_rights() {
  if (!launcher_.starts_processes()) return;
  const os::Rights now = os::Rights::of_this_thread();
  if (std::exchange(rights_, now) == now) return;
  for (auto& [index, member] : members_) {
    member.leaving = true;
    member.worker->process->kill();
    member.worker->channel = {};
  }
}

void Supervisor::inspect() {
  const Clock::time_point now = Clock::now();
  const bool is_due = now >= next_inspection_;
  if (is_due) is_resting_ = !launcher_.starts_processes();  // First, so that no push is missed.
  const bool has_work = is_due && queue_.has_unfinished();
  const bool has_had_work =
      is_due && std::exchange(claims_at_inspection_, queue_.claims()) != queue_.claims();
  for (auto& [index, member] : members_) {
    forget_failures_if_it_works(member);
    if (!member.worker->channel) continue;  // A thread, or killed already.
    if (!member.ready && now >= member.started + start_deadline) {
      reject(member, launcher_.failure("did not answer in time"));
    } else if (is_due && (has_work || has_had_work || files_closing_ > 0 || member.leaving ||
                          member.stopped_since)) {
      kill_if_stopped(member, now);
    }
  }
  // Slow requests may have all the run permits, with nobody waiting for those behind them.
  if (has_work && !has_had_work && queue_.backlog() > 0) {
    queue_.workers().count_running_as_blocked();
    queue_.workers().wake_one();
  }
  if (has_work) is_resting_ = false;
  if (is_due) next_inspection_ = now + inspection_interval;
  if (!is_resting_) call_again_at(next_inspection_);
}

// Time alone proves nothing, because the disk may be slow.
void Supervisor::kill_if_stopped(Member& member, Clock::time_point now) {
  if (!member.worker->process->is_stopped()) {
    member.stopped_since.reset();
    return;
  }
  member.stopped_since = member.stopped_since.value_or(now);
  if (now >= *member.stopped_since + stop_deadline)
    reject(member, launcher_.failure("was stopped"));
}

void Supervisor::start_and_retire() {
  std::uint32_t starting = 0;
  for (auto& [index, member] : members_) {
    if (!member.ready) ++starting;
    if (index >= target_ && !std::exchange(member.leaving, true)) {
      queue_.workers().dismiss(index);
    }
  }

  const bool has_work = queue_.backlog() > 0;
  for (std::uint32_t index = 0; index < target_ && starting < max_starting_at_once; ++index) {
    if (members_.contains(index)) continue;
    const Clock::time_point now = Clock::now();
    if (failures_ > 0) {
      // One at a time, until one succeeds.
      if (starting > 0) return;
      const bool is_urgent = failures_ < max_failures || has_work;
      const Clock::time_point resume =
          last_failure_ + (is_urgent ? first_pause * (1U << (failures_ - 1)) : long_pause);
      if (now < resume) {
        call_again_at(resume);
        return;
      }
    }
    const auto newcomer = [&] {
      return Member{.started = now, .claims_before = queue_.claims(), .had_work = has_work};
    };
    const Result<void> started = or_out_of_memory([&] {
      mutex_.assert_held();
      return start_member(index, newcomer());
    });
    if (!started) {
      note_failure(newcomer(), started.error());
      call_again_at(now);
      return;
    }
    if (members_.at(index).ready) {
      failures_ = 0;
    } else {
      ++starting;
    }
  }
}

Result<void> Supervisor::start_member(std::uint32_t index, Member member) {
  Members newcomer;  // Allocated first, because a thread cannot be taken back.
  Member& added = newcomer[index] = std::move(member);
  queue_.workers().admit(index);
  auto worker = launcher_.start(index);
  if (!worker) return worker.error();
  added.worker = *std::move(worker);
  added.ready = !launcher_.starts_processes();
  members_.merge(newcomer);
  return {};
}

void Supervisor::fail_queued_requests() const {
  while (const auto slot = queue_.claim(max_io_workers)) {
    queue_.finish(*slot, {.id = queue_.request(*slot).id, .error = ECHILD});
  }
}

void Supervisor::report_start(const Result<void>& outcome) {
  if (first_start_) return;
  first_start_ = outcome;
  first_start_ended_.notify_all();
}

void Supervisor::call_again_at(Clock::time_point time) {
  next_call_ = std::min(time, next_call_.value_or(time));
}

std::uint32_t Supervisor::count_ready() const {
  return static_cast<std::uint32_t>(
      std::ranges::count_if(members_, [](const auto& entry) { return entry.second.ready; }));
}

}  // namespace pageio::detail
