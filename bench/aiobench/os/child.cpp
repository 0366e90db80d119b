#include "aiobench/os/child.hpp"

#define BOOST_PROCESS_USE_STD_FS
#include <boost/version.hpp>
#if BOOST_VERSION >= 108600  // From here on, the plain name may be a library that must be linked.
#include <boost/process/v1.hpp>
namespace process = boost::process::v1;
#else
#include <boost/process.hpp>
namespace process = boost::process;
#endif
#include <fmt/ranges.h>

#include <iterator>

#include "aiobench/os/interrupt.hpp"

namespace aiobench {

struct Child::Process {
  process::ipstream output;
  process::child child;
};

Child::Child(const Command& command)
    : name_(fmt::format("{}", fmt::join(command, " "))), process_(std::make_unique<Process>()) {
  const std::filesystem::path name = command.at(0);
  std::error_code error;
  process_->child =
      process::child(name.has_parent_path() ? name : process::search_path(name),
                     Command(command.begin() + 1, command.end()), error,
                     (process::std_in < process::null), (process::std_out > process_->output));
  if (error) fail("{}: cannot start: {}", command[0], error.message());
}

Child::~Child() {
  std::error_code ignored;
  if (process_->child.running(ignored)) ::kill(id(), SIGINT);
  process_->output.pipe().close();
  process_->child.wait(ignored);
}

std::string Child::finish() {
  std::string text(std::istreambuf_iterator<char>(process_->output), {});
  process_->child.wait();
  if (process_->child.native_exit_code() == 0) return text;
  check_interrupted();
  fail("{}: it failed", name_);
}

bool Child::has_ended() const { return !process_->child.running(); }

pid_t Child::id() const { return process_->child.id(); }

}  // namespace aiobench
