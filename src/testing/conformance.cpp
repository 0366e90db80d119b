#include <fcntl.h>

#include <pageio/buffer_pool.hpp>
#include <pageio/conformance.hpp>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <future>

#include "base/errors.hpp"
#include "testing/method_bench.hpp"
#include "testing/prng.hpp"

namespace pageio {
namespace {

using detail::MethodBench;
using detail::require;
using Path = std::filesystem::path;

constexpr std::uint64_t page_bytes = MethodBench::page_bytes;

// Every byte of page n of a test's file is n + 1.
std::byte byte_of(std::uint64_t block) { return static_cast<std::byte>(block + 1); }

bool is_filled(std::span<const std::byte> page, std::byte value) {
  return std::ranges::count(page, value) == std::ssize(page);
}

void make_file(const Path& path, std::uint64_t pages) {
  std::ofstream file(path, std::ios::binary);
  for (std::uint64_t block = 0; block < pages; ++block)
    file << std::string(page_bytes, static_cast<char>(byte_of(block)));
  require(file.flush().good(), "the test can write its file");
}

std::vector<std::byte> stored_page(const Path& path, std::uint64_t block) {
  std::vector<std::byte> page(page_bytes);
  std::ifstream(path, std::ios::binary)
      .seekg(static_cast<std::streamoff>(block * page_bytes))
      .read(reinterpret_cast<char*>(page.data()), page_bytes);
  return page;
}

// No two are neighbours, and they descend.
MethodBench::Pages scattered_pages(std::uint32_t count) {
  MethodBench::Pages pages(count);
  std::ranges::generate(pages, [next = 2 * count]() mutable { return (next -= 2); });
  return pages;
}

template <class Body>
void on_four_threads(Body body) {
  std::array<std::future<void>, 4> threads;
  for (std::uint32_t index = 0; index < threads.size(); ++index)
    threads[index] = std::async(std::launch::async, body, index);
  for (std::future<void>& thread : threads) thread.get();
}

void check_reads(MethodBench& bench, const Path& path) {
  make_file(path, 200);
  const IoFile file = bench.attach(path, O_RDONLY);
  for (const std::uint32_t count : {1U, 2U, max_request_pages}) {
    const MethodBench::Pages pages = scattered_pages(count);
    require(bench.run(IoOperation::read, file, 7 * page_bytes, pages).bytes == count * page_bytes,
            "it reads all that is asked");
    for (std::uint32_t i = 0; i < count; ++i) {
      require(is_filled(bench.page(pages[i]), byte_of(7 + i)),
              "each segment gets its part of the file");
      require(is_filled(bench.page(pages[i] + 1), {}), "it touches no memory outside the segments");
    }
  }
  const IoCompletion last =
      bench.run(IoOperation::read, file, 198 * page_bytes, scattered_pages(5));
  require(last.error == 0 && last.bytes == 2 * page_bytes,
          "the end of the file gives 0 bytes, and no error");
}

void check_writes(MethodBench& bench, const Path& path) {
  make_file(path, 200);
  const IoFile file = bench.attach(path, O_RDWR);
  const MethodBench::Pages pages = scattered_pages(max_request_pages);
  for (std::uint32_t i = 0; i < pages.size(); ++i)
    std::ranges::fill(bench.page(pages[i]), byte_of(i));
  require(
      bench.run(IoOperation::write, file, 3 * page_bytes, pages).bytes == pages.size() * page_bytes,
      "it writes all that is asked");
  for (std::uint64_t block = 0; block < 200; ++block) {
    const bool written = block >= 3 && block < 3 + pages.size();
    require(is_filled(stored_page(path, block), byte_of(written ? block - 3 : block)),
            "each segment goes to its part of the file, and nothing else changes");
  }
  require(bench.run(IoOperation::write, bench.attach(path, O_RDONLY), 0, {0}).error != 0,
          "a failure is reported as a completion");
}

void check_resizes_and_syncs(MethodBench& bench, const Path& path) {
  make_file(path, 4);
  const IoFile file = bench.attach(path, O_RDWR);
  for (const std::uint64_t pages : {9U, 2U, 3U}) {
    require(bench.run(IoOperation::resize, file, pages * page_bytes).error == 0 &&
                file_size(path) == pages * page_bytes,
            "a resize makes the file as long as its offset");
  }
  require(is_filled(stored_page(path, 1), byte_of(1)) && is_filled(stored_page(path, 2), {}),
          "a resize keeps the old pages, and adds zeros");
  require(bench.run(IoOperation::sync, file, 0).error == 0, "a file can be synced");
  const int error =
      bench.run(IoOperation::sync, bench.attach(path.parent_path(), O_RDONLY | O_DIRECTORY), 0)
          .error;
  require(error == 0 || error == EINVAL, "a directory can be synced");
}

void check_checksums(MethodBench& bench, const Path& path) {
  make_file(path, 3);
  const IoFile file = bench.attach(path, O_RDWR);
  const PageChecks checks{Checksum::crc32c(8, 5), 10, page_bytes, 0b111};
  for (std::uint32_t i = 0; i < 3; ++i) {
    std::ranges::fill(bench.page(i), byte_of(i));
    if (!bench.stamps_pages()) checks.checksum.stamp(bench.page(i), 10 + i);
  }
  bench.run(IoOperation::write, file, 0, {0, 1, 2}, bench.stamps_pages() ? checks : PageChecks());
  require(checks.checksum.verify(stored_page(path, 2), 12), "it stamps pages if it says so");
  bench.page(1)[100] ^= std::byte{1};
  bench.run(IoOperation::write, file, page_bytes, {1});
  const IoCompletion done = bench.run(IoOperation::read, file, 0, {4, 5, 6}, checks);
  require((done.damaged & done.checked) == (done.checked & PageSet(0b010)),
          "what it says of checked pages is true");
}

// Every slot is in use, the submitter is gone, and all threads wait for each request.
void check_hand_over(MethodBench& bench, const Path& path) {
  make_file(path, MethodBench::slots);
  const IoFile file = bench.attach(path, O_RDONLY);
  for (std::uint32_t round = 0; round < 20; ++round) {
    std::vector<IoRequest> requests;
    requests.reserve(MethodBench::slots);
    const auto block_of = [&](std::uint32_t slot) {
      return ((7 * slot) + round) % MethodBench::slots;
    };
    for (std::uint32_t slot = 0; slot < MethodBench::slots; ++slot) {
      requests.push_back(
          bench.prepare(slot, IoOperation::read, file, block_of(slot) * page_bytes, {slot}));
    }
    on_four_threads(
        [&](std::size_t thread) { bench.submit(std::span(requests).subspan(16 * thread, 16)); });
    on_four_threads([&](std::uint32_t thread) {
      for (std::uint32_t n = 0; n < MethodBench::slots; ++n) {
        const std::uint32_t slot = thread % 2 == 0 ? n : MethodBench::slots - 1 - n;
        const IoCompletion done = bench.await(requests[slot].id, /*polls_first=*/thread >= 2);
        require(done.bytes > 0 || MethodBench::is_passing(done.error),
                "a request outlives the thread that submitted it");
        require(is_filled(bench.page(slot).first(std::min(done.bytes, page_bytes)),
                          byte_of(block_of(slot))),
                "the bytes are there when the completion is handed over");
      }
    });
    bench.check_hand_overs();
  }
}

// Each thread counts its changes to its own pages, in a pool that is much too small for them.
void check_under_a_pool(const ConformanceOptions& options, const Path& path) {
  constexpr std::uint64_t pages_each = 60;
  BufferPool pool =
      BufferPool::open({.pool_bytes = 64 * page_bytes, .page_bytes = page_bytes, .io = options.io})
          .value();
  const File file =
      pool.open_file(path, {OpenMode::create_new, options.direct, Checksum::crc32c(0)}).value();
  on_four_threads([&](std::uint32_t thread) {
    detail::Prng prng(thread);
    const BlockNumber first = file.extend(pages_each).value();
    std::array<std::uint8_t, pages_each> changes{};
    for (int round = 0; round < 5; ++round) {
      for (int i = 0; i < 50; ++i) {
        const std::uint64_t index = prng.below(pages_each);
        WriteGuard page = file.write(first + index).value();
        page.bytes().back() = std::byte{++changes[index]};
        page.mark_dirty();
      }
      if (thread == 0) pool.checkpoint().value();
      ReadStream pages = file.stream(BlockRange::between(first, first + pages_each)).value();
      while (std::optional<Result<Pin>> pin = pages.next()) {
        const ReadGuard page = std::move(*pin).value().read();
        require(page.bytes().back() == std::byte{changes[page.block() - first]},
                "a page keeps its changes");
      }
    }
  });
  pool.close().value();
}

}  // namespace

std::vector<std::string> check_conformance(const ConformanceOptions& options) {
  std::string folder = options.directory / "pageio-XXXXXX";
  if (::mkdtemp(folder.data()) == nullptr) {
    return {detail::system_error(errno, "make a folder", options.directory).message()};
  }
  std::vector<std::string> faults;
  const auto check = [&](const std::string& name, auto body) {
    try {
      body(Path(folder) / name);
    } catch (const BadResultAccess& failure) {
      faults.push_back(name + ": " + failure.what());
    } catch (const std::exception& rule) {
      faults.push_back(name + ": this rule was broken: " + rule.what());
    }
  };
  for (const auto& test : {std::pair("reads", &check_reads),
                           {"writes", check_writes},
                           {"resizes", check_resizes_and_syncs},
                           {"checksums", check_checksums},
                           {"hand-over", check_hand_over}}) {
    check(test.first, [&](const Path& path) {
      MethodBench bench(options);
      test.second(bench, path);
      bench.check_hand_overs();
    });
  }
  // A pool stops the process at some faults.
  if (faults.empty()) check("pool", [&](const Path& path) { check_under_a_pool(options, path); });
  std::error_code ignored;
  std::filesystem::remove_all(folder, ignored);
  return faults;
}

}  // namespace pageio
