// Serves one file of memory through FUSE, with the timing of a cloud volume: requests pass one at a
// time through quotas of count and of bytes, and each is answered a fixed latency after that.
// bench/slow_disk/with puts a loop device and a file system on it.
#define FUSE_USE_VERSION 35
#include <CLI/CLI.hpp>
#include <fuse_lowlevel.h>
#include <sys/prctl.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <queue>
#include <span>
#include <thread>
#include <vector>

namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

constexpr fuse_ino_t image_inode = FUSE_ROOT_ID + 1;
constexpr double never_expires = 1e9;

struct Shape {
  std::size_t mib = 4096;
  double latency_us = 1000;
  double iops = 16'000;
  double mib_per_second = 1000;
};

class Volume {
 public:
  // The memory is touched now. Under a block device, waiting for memory could deadlock.
  explicit Volume(const Shape& shape) : shape_(shape), bytes_(shape.mib << 20) {}

  static Volume& of(fuse_req_t request) {
    return *static_cast<Volume*>(fuse_req_userdata(request));
  }

  [[nodiscard]] struct stat status_of(fuse_ino_t inode) const {
    struct stat status{};
    status.st_ino = inode;
    status.st_mode = inode == image_inode ? S_IFREG | 0600 : S_IFDIR | 0700;
    status.st_nlink = 1;
    status.st_size = std::ssize(bytes_);
    return status;
  }

  std::span<char> part(off_t offset, std::size_t length) {
    const auto rest =
        std::span(bytes_).subspan(std::min(static_cast<std::size_t>(offset), bytes_.size()));
    return rest.first(std::min(length, rest.size()));
  }

  void admit(std::size_t length, std::function<void()> reply) {
    const Seconds cost(
        std::max(1 / shape_.iops, static_cast<double>(length) / (shape_.mib_per_second * 0x1p20)));
    const std::scoped_lock lock(mutex_);
    quota_spent_until_ = std::max(quota_spent_until_, Time(Clock::now())) + cost;
    replies_.emplace(quota_spent_until_ + Seconds(shape_.latency_us / 1e6), std::move(reply));
    if (replies_.size() == 1) has_replies_.notify_one();
  }

  [[noreturn]] void reply_in_time() {
    ::prctl(PR_SET_TIMERSLACK, 1000);
    for (std::unique_lock lock(mutex_);; lock.lock()) {
      has_replies_.wait(lock, [&] { return !replies_.empty(); });
      const auto [due, reply] = std::move(replies_.front());
      replies_.pop();
      lock.unlock();
      std::this_thread::sleep_until(due);
      reply();
    }
  }

 private:
  using Time = std::chrono::time_point<Clock, Seconds>;

  const Shape shape_;
  std::vector<char> bytes_;
  std::mutex mutex_;
  std::condition_variable has_replies_;
  std::queue<std::pair<Time, std::function<void()>>> replies_;
  Time quota_spent_until_;
};

fuse_lowlevel_ops operations() {
  fuse_lowlevel_ops all{};
  all.init = [](void* /*volume*/, fuse_conn_info* connection) {
    connection->max_background = connection->congestion_threshold = 4096;
  };
  all.lookup = [](fuse_req_t request, fuse_ino_t /*folder*/, const char* /*any_name*/) {
    fuse_entry_param entry{};
    entry.ino = image_inode;
    entry.attr = Volume::of(request).status_of(image_inode);
    entry.attr_timeout = entry.entry_timeout = never_expires;
    fuse_reply_entry(request, &entry);
  };
  all.getattr = [](fuse_req_t request, fuse_ino_t inode, fuse_file_info* /*file*/) {
    const struct stat status = Volume::of(request).status_of(inode);
    fuse_reply_attr(request, &status, never_expires);
  };
  all.read = [](fuse_req_t request, fuse_ino_t /*inode*/, std::size_t length, off_t offset,
                fuse_file_info* /*file*/) {
    const std::span<char> part = Volume::of(request).part(offset, length);
    Volume::of(request).admit(length, [=] { fuse_reply_buf(request, part.data(), part.size()); });
  };
  all.write = [](fuse_req_t request, fuse_ino_t /*inode*/, const char* data, std::size_t length,
                 off_t offset, fuse_file_info* /*file*/) {
    const std::span<char> part = Volume::of(request).part(offset, length);
    std::copy_n(data, part.size(), part.begin());
    Volume::of(request).admit(length, [=] { fuse_reply_write(request, part.size()); });
  };
  all.fsync = [](fuse_req_t request, fuse_ino_t /*inode*/, int /*data_only*/,
                 fuse_file_info* /*file*/) {
    Volume::of(request).admit(0, [=] { fuse_reply_err(request, 0); });
  };
  return all;
}

int serve(int argc, char** argv) {
  Shape shape;
  std::string folder;
  CLI::App app("Serves a slow disk's image in a folder, until that is unmounted.");
  app.option_defaults()->always_capture_default();
  app.add_option("folder", folder)->required();
  app.add_option("--size-mib", shape.mib, "It takes that much memory")
      ->check(CLI::Range(64, 1 << 20));
  app.add_option("--latency-us", shape.latency_us)->check(CLI::NonNegativeNumber);
  app.add_option("--iops", shape.iops)->check(CLI::PositiveNumber);
  app.add_option("--mib-per-second", shape.mib_per_second)->check(CLI::PositiveNumber);
  CLI11_PARSE(app, argc, argv);

  Volume volume(shape);
  ::prctl(PR_SET_IO_FLUSHER, 1, 0, 0, 0);
  const fuse_lowlevel_ops all = operations();
  fuse_args name_only = FUSE_ARGS_INIT(1, argv);
  fuse_session* session = fuse_session_new(&name_only, &all, sizeof all, &volume);
  if (session == nullptr || fuse_session_mount(session, folder.c_str()) != 0) return 1;
  std::thread(&Volume::reply_in_time, &volume).detach();
  std::_Exit(fuse_session_loop(session) == 0 ? 0 : 1);  // That thread still uses the volume.
}

}  // namespace

int main(int argc, char** argv) try {
  return serve(argc, argv);
} catch (const std::exception& error) {
  std::cerr << "pageio-slow-disk: " << error.what() << '\n';
  return 1;
}
