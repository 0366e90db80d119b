// strace's output. Only the calls that name their offset are replayed, and with the length that
// they returned. Lines that are no calls are passed over, since the traced program may print its
// own.
#include <algorithm>
#include <array>
#include <cctype>

#include "aiobench/base/errors.hpp"
#include "aiobench/base/units.hpp"
#include "aiobench/traces/format.hpp"

namespace aiobench {
namespace {

constexpr std::string_view unfinished = "<unfinished ...>";
constexpr std::string_view resumed = " resumed>";

// "[pid 7] 12:00:00.5 pread64(3, ..." or "7 <... pread64 resumed>...".
struct Call {
  static std::optional<Call> in(std::string_view line);

  [[nodiscard]] bool has_offset() const {
    return name.starts_with("pread") || name.starts_with("pwrite");
  }

  std::string_view thread{};  // Empty without -f.
  std::string_view name{};
  bool is_resumed = false;
  std::string_view rest{};  // What follows the bracket.
};

std::string_view leading_digits(std::string_view text) {
  return text.substr(0, text.find_first_not_of("0123456789"));
}

std::optional<Call> Call::in(std::string_view line) {
  Call call;
  if (line.starts_with("[pid")) line = trim(line.substr(4));
  if (const std::string_view id = leading_digits(line);
      line.substr(id.size(), 1).find_first_of(" \t]<") == 0) {
    call.thread = id;
    line.remove_prefix(id.size());
    // -Y adds the name of the program.
    if (!id.empty() && line.starts_with('<')) line.remove_prefix(line.find('>') + 1);
  }
  // Time stamps and the like come first. None begins with a letter.
  for (line = trim(line); !line.empty(); take_first_word(line)) {
    call.is_resumed = line.starts_with("<... ");
    if (!call.is_resumed && std::islower(static_cast<unsigned char>(line[0])) == 0) continue;
    if (call.is_resumed) line.remove_prefix(5);
    call.name = line.substr(0, line.find_first_not_of("abcdefghijklmnopqrstuvwxyz_0123456789"));
    const std::string_view bracket = call.is_resumed ? resumed : "(";
    if (!line.substr(call.name.size()).starts_with(bracket)) return std::nullopt;
    call.rest = line.substr(call.name.size() + bracket.size());
    return call;
  }
  return std::nullopt;
}

// On standard error, the program's own output can come first on the line, and may itself look like
// a call. What follows an open bracket, though, is an argument.
std::optional<Call> call_within(std::string_view line) {
  std::optional<Call> call = Call::in(line);
  for (const std::string_view start : {"[pid ", "<... ", "pread", "pwrite"}) {
    if (call && call->has_offset()) break;
    const std::size_t at = line.find(start);
    if (at == std::string_view::npos) continue;
    const std::string_view before = line.substr(0, at);
    if (call && std::ranges::count(before, '(') > std::ranges::count(before, ')')) continue;
    if (const std::optional<Call> later = Call::in(line.substr(at))) call = later;
  }
  return call;
}

// The end of a call, which is "ARGUMENTS) = RESULT".
struct CallEnd {
  static std::optional<CallEnd> in(std::string_view text) {
    const std::size_t equals = text.rfind(" = ");
    const std::string_view before = trim(text.substr(0, equals));
    if (equals == std::string_view::npos || !before.ends_with(')')) return std::nullopt;
    return CallEnd{before.substr(0, before.size() - 1), text.substr(equals + 3)};
  }

  std::string_view arguments;
  std::string_view result;
};

std::string_view take_last_argument(std::string_view& arguments) {
  const std::size_t comma = arguments.rfind(',');
  if (comma == std::string_view::npos) fail("the call has too few arguments");
  const std::string_view last = trim(arguments.substr(comma + 1));
  arguments = arguments.substr(0, comma);
  return last;
}

// What a file is, if its reads would never go through a pool of pages. Else empty.
std::string_view kind_without_pages(std::string_view path) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 17> marks{
      {{"/pg_wal/", "logs"},
       {"/pg_xlog/", "logs"},
       {"-wal>", "logs"},
       {"-journal>", "logs"},
       {"/ib_logfile", "logs"},
       {"/#ib_redo", "logs"},
       {".log>", "logs"},
       {"/pg_xact/", "PostgreSQL's status files"},
       {"/pg_subtrans/", "PostgreSQL's status files"},
       {"/pg_multixact/", "PostgreSQL's status files"},
       {"/pg_commit_ts/", "PostgreSQL's status files"},
       {"/pg_control>", "PostgreSQL's status files"},
       {"/pgsql_tmp", "temporary files"},
       {"/etilqs_", "temporary files"},
       {".so>", "libraries"},
       {".so.", "libraries"},
       {"</proc/", "files in /proc"}}};
  const auto* found = std::ranges::find_if(
      marks, [&](const auto& mark) { return path.find(mark.first) != std::string_view::npos; });
  return found != marks.end() ? found->second : "";
}

class Strace {
 public:
  explicit Strace(TraceBuilder& builder) : builder_(builder) {}

  void operator()(std::string_view line) {
    const std::optional<Call> call = call_within(line);
    if (!call) {
      if (CallEnd::in(line)) {
        builder_.add_caveat(
            "some calls are cut in two by other output, and are skipped: capture with strace -o "
            "FILE, and without -z");
      }
    } else if (!call->has_offset()) {
      if (!call->is_resumed) builder_.skip();
      if (call->name.starts_with("io_uring") || call->name == "io_submit") {
        builder_.add_caveat(
            "warning: the program used io_uring or AIO, whose reads are missing: trace it with "
            "blocking reads, as under io_method=sync");
      }
      if (call->name == "read")
        builder_.add_caveat("plain read and write name no offset, so they are skipped");
    } else if (call->rest.ends_with(unfinished)) {
      begun_[std::string(call->thread)] =
          call->rest.substr(0, call->rest.size() - unfinished.size());
    } else if (!call->is_resumed) {
      add(call->name, call->rest);
    } else {
      resume(*call);
    }
  }

 private:
  // On standard error, strace leaves out the id while it has only one thread.
  void resume(const Call& call) {
    auto found = begun_.find(call.thread);
    if (found == begun_.end()) found = call.thread.empty() ? begun_.begin() : begun_.find("");
    if (found == begun_.end()) {
      builder_.skip();
      return;
    }
    add(call.name, found->second.append(call.rest));
    begun_.erase(found);
  }

  // A call that failed, or was cut off, is skipped.
  void add(std::string_view name, std::string_view text) {
    std::optional<CallEnd> end = CallEnd::in(text);
    const std::optional<std::uint64_t> bytes =
        end ? parse_count(take_first_word(end->result)) : std::nullopt;
    if (!end || !bytes) {
      builder_.skip();
      return;
    }
    std::string_view arguments = end->arguments;
    if (name.ends_with("v2")) take_last_argument(arguments);  // The flags.
    const std::string_view offset = take_last_argument(arguments);
    if (offset == "-1") {  // The descriptor's own position, which is not known.
      builder_.skip();
      return;
    }
    const std::string_view file = file_in(arguments);
    if (const std::string_view kind = kind_without_pages(file); !kind.empty()) {
      builder_.add_caveat(fmt::format("{} are left out, since they hold no pages of a pool", kind));
      builder_.skip();
      return;
    }
    builder_.add(trim(file, "<>"), name.starts_with("pread") ? Operation::read : Operation::write,
                 number_in(offset, "offset"), *bytes);
  }

  // -y puts the path in angle brackets, and escapes any that it has itself.
  std::string_view file_in(std::string_view arguments) {
    const std::string_view descriptor = leading_digits(arguments);
    arguments.remove_prefix(descriptor.size());
    if (arguments.starts_with('<')) return arguments.substr(0, arguments.find('>') + 1);
    builder_.add_caveat("each descriptor is taken for one file: strace -y would name the files");
    return descriptor;
  }

  TraceBuilder& builder_;
  std::map<std::string, std::string, std::less<>> begun_;  // The arguments so far, by thread.
};

}  // namespace

LineReader strace_reader(Head head, TraceBuilder& builder) {
  const auto is_call = [](std::string_view line) {
    const bool has_end = line.find(" = ") != std::string_view::npos || line.ends_with(unfinished);
    return has_end && line.find('#') > line.find('(') && call_within(line);
  };
  if (std::ranges::none_of(head, is_call)) return {};
  builder.trace.format = "strace's output";
  return Strace(builder);
}

}  // namespace aiobench
