// Sorts the lines of a file as `LC_ALL=C sort` does.
#include <getopt.h>

#include <array>
#include <cerrno>
#include <charconv>
#include <fstream>
#include <iostream>
#include <optional>
#include <system_error>

#include "sorter.hpp"

namespace {

constexpr const char* usage = R"(usage: external-sort [--memory-kib=N] [--dir=FOLDER] [FILE]
Sorts the lines of FILE or standard input, byte by byte, to standard output.
  --memory-kib  a whole number from 256 [65536]
  --dir         where the unnamed temporary file goes [the current directory]
)";

struct Arguments {
  std::uint32_t memory_kib = 65536;
  std::filesystem::path directory = ".";
  std::filesystem::path file = "/dev/stdin";
};

std::optional<Arguments> parse(int argc, char** argv) {
  constexpr std::array<option, 3> flags{{{"memory-kib", required_argument, nullptr, 'm'},
                                         {"dir", required_argument, nullptr, 'd'},
                                         {}}};
  Arguments given;
  for (int flag = 0; (flag = ::getopt_long(argc, argv, "", flags.data(), nullptr)) != -1;) {
    if (flag == '?') return std::nullopt;
    const std::string_view value = optarg;
    if (flag == 'd') {
      given.directory = value;
      continue;
    }
    const auto [end, error] = std::from_chars(value.begin(), value.end(), given.memory_kib);
    if (error != std::errc() || end != value.end()) return std::nullopt;
  }
  if (optind < argc) given.file = argv[optind++];
  if (optind < argc || given.memory_kib < external_sort::min_memory_bytes >> 10)
    return std::nullopt;
  return given;
}

void sort(const Arguments& given) {
  std::ifstream input(given.file, std::ios::binary);
  if (!input) throw std::system_error(errno, std::generic_category(), given.file);
  external_sort::Sorter sorter(given.directory, std::size_t{given.memory_kib} << 10);
  for (std::string line; std::getline(input, line);) sorter.add(line);
  if (input.bad()) throw std::system_error(errno, std::generic_category(), given.file);
  sorter.finish([](std::string_view line) { std::cout << line << '\n'; });
  if (!std::cout.flush())
    throw std::system_error(errno, std::generic_category(), "standard output");
}

}  // namespace

int main(int argc, char** argv) try {
  std::ios::sync_with_stdio(false);
  const std::optional<Arguments> given = parse(argc, argv);
  if (!given) {
    std::cerr << usage;
    return 2;
  }
  sort(*given);
  return 0;
} catch (const std::exception& error) {
  std::cerr << "external-sort: " << error.what() << '\n';
  return 1;
}
