// The store's command line.
#include <getopt.h>

#include <array>
#include <cerrno>
#include <fstream>
#include <iostream>
#include <span>
#include <system_error>

#include "pairs.hpp"
#include "store.hpp"

namespace {

using Arguments = std::span<char* const>;

enum ExitStatus : std::uint8_t { success, failure, bad_usage };

constexpr std::uint64_t pairs_per_commit = 1000;

constexpr const char* usage =
    R"(usage: kv [--method=sync|worker|io_uring] [--direct] [--no-images] COMMAND
  load STORE [FILE]       store each line of FILE or standard input: a key, a tab, a value
  get STORE KEY           print a key's value
  scan STORE [FROM [TO]]  print the pairs from FROM up to, but not including, TO
  check STORE             verify every page of the tree
)";

ExitStatus load(kv::Store& store, std::istream& input, const std::string& name) {
  kv::PairReader reader(input);
  std::uint64_t count = 0;
  const auto acknowledge = [&] {
    store.commit();
    std::cout << "stored " << count << '\n' << std::flush;
  };
  try {
    while (const auto pair = reader.next()) {
      store.put(pair->first, pair->second);
      if (++count % pairs_per_commit == 0) acknowledge();
    }
  } catch (const std::exception& error) {
    std::cerr << "kv: " << name << " line " << reader.line_number() << ": " << error.what() << '\n';
    acknowledge();
    return failure;
  }
  if (count == 0 || count % pairs_per_commit != 0) acknowledge();
  return success;
}

ExitStatus get(const kv::Store& store, std::string_view key) {
  const std::optional<std::string> value = store.get(key);
  if (!value) {
    std::cerr << "kv: no such key: " << key << '\n';
    return failure;
  }
  std::cout << *value << '\n';
  return success;
}

void scan(const kv::Store& store, Arguments bounds) {
  kv::KeyRange range;
  if (!bounds.empty()) range.from = bounds[0];
  if (bounds.size() > 1) range.to = bounds[1];
  store.scan(range, [](auto key, auto value) { std::cout << key << '\t' << value << '\n'; });
}

void check(const kv::Store& store) {
  const kv::Summary tree = store.check();
  std::cout << "ok: " << tree.keys << " keys in " << tree.nodes << " pages, " << tree.levels
            << " levels\n";
}

ExitStatus run(std::string_view command, const char* path, Arguments rest, kv::Options options) {
  const bool valid =
      (command == "load" && rest.size() <= 1) || (command == "get" && rest.size() == 1) ||
      (command == "scan" && rest.size() <= 2) || (command == "check" && rest.empty());
  if (!valid) return bad_usage;
  options.create = command == "load";
  std::ifstream file;
  if (command == "load" && !rest.empty()) {
    file.open(rest[0], std::ios::binary);
    if (!file) throw std::system_error(errno, std::generic_category(), rest[0]);
  }

  kv::Store store(path, options);
  ExitStatus status = success;
  if (command == "load") {
    status = rest.empty() ? load(store, std::cin, "standard input") : load(store, file, rest[0]);
  }
  if (command == "get") status = get(store, rest[0]);
  if (command == "scan") scan(store, rest);
  if (command == "check") check(store);
  store.close();
  if (!std::cout.flush()) throw std::runtime_error("cannot write to standard output");
  return status;
}

ExitStatus parse_and_run(int argc, char** argv) {
  using pageio::Method;
  constexpr std::array<option, 4> flags{{{"method", required_argument, nullptr, 'm'},
                                         {"direct", no_argument, nullptr, 'd'},
                                         {"no-images", no_argument, nullptr, 'n'},
                                         {}}};
  kv::Options options;
  for (int flag = 0; (flag = ::getopt_long(argc, argv, "+", flags.data(), nullptr)) != -1;) {
    if (flag == 'd') {
      options.direct = true;
      continue;
    }
    if (flag == 'n') {
      options.page_images = false;
      continue;
    }
    if (flag != 'm') return bad_usage;
    constexpr std::array methods{Method::sync, Method::worker, Method::io_uring};
    const auto* named = std::ranges::find(methods, std::string_view(optarg), pageio::to_string);
    if (named == methods.end()) return bad_usage;
    options.io.method = *named;
  }
  const Arguments words(argv + optind, argv + argc);
  return words.size() < 2 ? bad_usage : run(words[0], words[1], words.subspan(2), options);
}

}  // namespace

int main(int argc, char** argv) try {
  std::ios::sync_with_stdio(false);
  const ExitStatus status = parse_and_run(argc, argv);
  if (status == bad_usage) std::cerr << usage;
  return status;
} catch (const std::exception& error) {
  std::cerr << "kv: " << error.what() << '\n';
  return failure;
}
