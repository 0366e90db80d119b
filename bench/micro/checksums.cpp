// Each checksum kernel, on a page that is in the CPU's cache.
#include <fmt/format.h>

#include <array>

#include "checksum/postgres.hpp"
#include "micro/suite.hpp"

namespace micro {
namespace {

template <class Kernel>
void add(const std::string& name, Kernel kernel) {
  benchmark::RegisterBenchmark(name.c_str(), [kernel](benchmark::State& state) {
    alignas(64) std::array<std::byte, page_bytes> page{};
    page.fill(std::byte{0x5A});
    pageio::BlockNumber block = 0;
    for ([[maybe_unused]] auto iteration : state) benchmark::DoNotOptimize(kernel(page, ++block));
    count_pages(state, iterations(state));
  });
}

}  // namespace

void register_checksums() {
  add("checksum/crc32c", [](std::span<const std::byte> page, pageio::BlockNumber block) {
    return pageio::Checksum::crc32c(0).verify(page, block);
  });
  for (const auto& kernel : pageio::detail::postgres_kernels()) {
    if (kernel.supported) add(fmt::format("checksum/postgres/{}", kernel.name), kernel.compute);
  }
}

}  // namespace micro
