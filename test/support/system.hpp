// Looking at processes, and taking facilities away from them.
#pragma once

#include <sys/resource.h>

#include <cstdint>
#include <filesystem>
#include <functional>
#include <ostream>
#include <source_location>
#include <string>
#include <vector>

namespace pageio::test {

// For what the library does in the background and announces to nobody. If that never comes, it
// ends the process before the test's time-out does, and says which wait it was.
void wait_until(const std::function<bool()>& condition,
                std::source_location place = std::source_location::current());

// Returns once every other thread of this process is asleep or gone.
void wait_until_others_sleep();

// The letter that ps shows, or 0 if there is no such process.
char process_state(int id);
bool is_alive(int id);

// Returns once every thread of it has stopped.
void stop_process(int id);

std::vector<std::string> open_descriptors(int process);

// What a pool could leak.
struct Holdings {
  std::size_t descriptors = 0;
  std::size_t shared_mappings = 0;
  bool has_children = false;

  friend bool operator==(const Holdings&, const Holdings&) = default;
};

Holdings holdings();
std::ostream& operator<<(std::ostream& out, const Holdings& held);

// Root is exempt from permissions and several limits.
void become_unprivileged();

// Sets a resource limit of this process while it lives.
class SoftLimit {
 public:
  SoftLimit(int resource, std::uint64_t value);
  SoftLimit(const SoftLimit&) = delete;
  SoftLimit& operator=(const SoftLimit&) = delete;
  ~SoftLimit();

 private:
  int resource_;
  rlimit before_{};
};

// Runs `body` in a new process, where it may wreck what it likes. Its failures fail the test.
void in_own_process(const std::function<void()>& body);

// The same, in a mount namespace of its own. The test is skipped if this user may not have one.
void with_private_mounts(const std::function<void()>& body);
void mount_tmpfs(const std::filesystem::path& folder, const char* options = "");

// A figure from /proc/self/status, such as "RssShmem".
std::uint64_t memory_status_bytes(const std::string& name);

}  // namespace pageio::test
