#include "sim/step_log.hpp"

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <memory>
#include <string>

#include "base/errors.hpp"

namespace pageio::sim {
namespace {

constexpr std::array step_names{"load", "store", "update", "go on", "lock", "unlock",
                                "wait", "wake",  "sleep",  "start", "join"};

// The project's own lines among those that were inlined at the call, from the innermost out.
std::string source_of(const void* return_address) {
  Dl_info ignored{};
  link_map* program = nullptr;
  ::dladdr1(return_address, &ignored, reinterpret_cast<void**>(&program), RTLD_DL_LINKMAP);
  const std::uintptr_t call =
      reinterpret_cast<std::uintptr_t>(return_address) - program->l_addr - 1;
  const std::string command =
      detail::text("addr2line -i -e /proc/", ::getpid(), "/exe ", std::hex, call);
  // NOLINTNEXTLINE(cert-env33-c, bugprone-command-processor): the command has only numbers in it.
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> lines(::popen(command.c_str(), "r"),
                                                              ::pclose);
  std::string source;
  for (std::array<char, 1024> room{}; lines && std::fgets(room.data(), room.size(), lines.get());) {
    std::string line(room.data(), std::strcspn(room.data(), "\n"));
    line.erase(std::min(line.size(), line.rfind(" (discriminator")));
    if (line.find("/include/c++/") != std::string::npos) continue;
    line.erase(0, line.rfind('/') + 1);
    if (line.starts_with("primitives.") || line.starts_with("lock.hpp")) continue;
    source += (source.empty() ? " at " : " < ") + line;
  }
  return source;
}

}  // namespace

void StepLog::print(std::ostream& out) const {
  for (std::uint64_t i = count_ - std::min(count_, entries_.size()); i < count_; ++i) {
    const Entry& entry = entries_[i % entries_.size()];
    out << "  step " << entry.number << ": " << step_names.at(static_cast<std::size_t>(entry.kind))
        << ' ' << entry.object << source_of(entry.return_address) << '\n';
  }
}

}  // namespace pageio::sim
