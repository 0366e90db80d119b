// The pool's memory, as the host's core dumps, locks and limits see it.
#include <pthread.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <pageio/tape.hpp>

#include <sstream>

#include "support/rig.hpp"

namespace pageio::test {
namespace {

using Memory = Rig;
constexpr std::size_t mib = std::size_t{1} << 20;

// The names of pageio's shared mappings in that process that a core dump would hold.
std::vector<std::string> dumped_mappings(int process) {
  std::vector<std::string> names;
  std::string name;
  std::istringstream lines(read_text("/proc/" + std::to_string(process) + "/smaps"));
  for (std::string line; std::getline(lines, line);) {
    if (const std::size_t at = line.find("memfd:pageio"); at != std::string::npos)
      name = line.substr(at);
    if (!line.starts_with("VmFlags:") || name.empty()) continue;
    if (line.find(" dd") == std::string::npos) names.push_back(name);
    name.clear();
  }
  return names;
}

TEST_F(Memory, IsLeftOutOfCoreDumpsUnlessAnOptionAsksForIt) {
  io = {.method = Method::worker};
  const TapeSet tapes = TapeSet::open({.directory = dir.path()}).value();
  open_pool(64);
  EXPECT_THAT(dumped_mappings(::getpid()), testing::IsEmpty());
  pool_options.frames_in_core_dumps = true;
  open_pool(64);
  EXPECT_THAT(dumped_mappings(::getpid()), testing::ElementsAre(HasSubstr("pageio-pool")));
  EXPECT_THAT(dumped_mappings(pool.stats().workers.process_ids.at(0)), testing::IsEmpty());
}

TEST_F(Memory, OfTheLargestPoolThatIsAcceptedFitsInTheCgroup) {
  with_private_mounts([&] {
    mount_tmpfs("/sys/fs/cgroup");
    write_text("/sys/fs/cgroup/memory.max", std::to_string(64 * mib));
    PoolOptions options{.pool_bytes = 64 * mib, .io = io, .prefault = true};
    while (code_of(BufferPool::open(options)) == Errc::out_of_memory) options.pool_bytes -= mib / 4;
    EXPECT_GE(options.pool_bytes, 44 * mib);
    options.io = tap.on(io);
    pool = BufferPool::open(options).value();
    EXPECT_LE(tap.memory.size() + (216 * pool.frame_count()), 64 * mib);  // With its bookkeeping.

    write_text("/sys/fs/cgroup/memory.max", std::to_string(8 * mib));
    EXPECT_THAT(message_of(BufferPool::open({.pool_bytes = mib})),
                HasSubstr("cgroup's memory limit"));
  });
}

TEST_F(Memory, IsFreedByCloseThoughTheHostLocksAllOfItsOwn) {
  if (sanitized) GTEST_SKIP() << "a sanitizer's shadow memory is too large to lock";
  if (::geteuid() != 0) GTEST_SKIP() << "only root may lock that much";
  in_own_process([&] {
    int memory = -1;
    io.method_factory = [&](const MethodContext& context) {
      memory = ::dup(context.memory_descriptor);
      return make_io_method({.method = Method::sync}, context);
    };
    const auto bytes_taken = [&] {
      struct stat status{};
      EXPECT_EQ(::fstat(memory, &status), 0);
      return 512 * static_cast<std::size_t>(status.st_blocks);
    };
    ASSERT_EQ(::mlockall(MCL_CURRENT | MCL_FUTURE), 0);
    open(4096, 1);
    EXPECT_GE(bytes_taken(), 16 * mib);
    pool.close().value();
    EXPECT_EQ(bytes_taken(), 0);
    ASSERT_EQ(::mlockall(MCL_CURRENT), 0);
    EXPECT_EQ(bytes_taken(), 0);
  });
}

TEST_F(Memory, OfAPoolThatHasWrittenOnePageIsFarLessThanAHugePage) {
  file_options.mode = OpenMode::read_write;
  file_options.repair_torn_pages = false;
  int memory = -1;
  io.method_factory = [&](const MethodContext& context) {
    memory = context.memory_descriptor;
    return make_io_method({.method = Method::sync}, context);
  };
  open(32768, 4);
  file.write(1).value().mark_dirty();
  file.flush().value();
  struct stat status{};
  ASSERT_EQ(::fstat(memory, &status), 0);
  EXPECT_LT(512 * static_cast<std::size_t>(status.st_blocks), mib / 8);
}

TEST_F(Memory, GetsHugePagesOnlyIfThePoolHoldsOneOfThisSystems) {
  const std::string stated = read_text("/sys/kernel/mm/transparent_hugepage/hpage_pmd_size");
  if (stated.empty()) GTEST_SKIP() << "this kernel has no transparent huge pages";
  const std::size_t huge_page = system_huge_page_bytes();
  ASSERT_EQ(huge_page, std::stoull(stated));
  open((huge_page / page_size) - 1, 10);
  EXPECT_FALSE(pool.effective().huge_pages);

  // The last huge page would reach past the frames.
  const std::size_t frames = (huge_page / page_size) + 100;
  file_options.mode = OpenMode::read_write;
  open(frames, frames);
  EXPECT_TRUE(pool.effective().huge_pages) << pool.effective().reason;
  EXPECT_TRUE(can_pin_every_frame());
}

TEST_F(Memory, ThatCannotBeMappedIsNeverBlamedOnAnotherLimit) {
  if (sanitized) GTEST_SKIP() << "a sanitizer does not survive a limit on its address space";
  for (const IoOptions& options : {IoOptions{.method = Method::io_uring},
                                   {.method = Method::worker, .io_workers = 1},
                                   {.method = Method::worker, .worker_threads = true}}) {
    if (!BufferPool::open({.pool_bytes = mib, .io = {.method = options.method}})) continue;
    in_own_process([&] {
      // Larger than any stack that the C library has kept, so each thread must map its own.
      pthread_attr_t attributes;
      ::pthread_attr_init(&attributes);
      ::pthread_attr_setstacksize(&attributes, 16 * mib);
      ::pthread_setattr_default_np(&attributes);
      int failures = 0;
      // The steps are smaller than the smallest mapping, which is posix_spawn's stack.
      for (std::uint64_t room = 12 * mib;; room += mib / 32, ++failures) {
        const SoftLimit limit(RLIMIT_AS, memory_status_bytes("VmSize") + room);
        const auto opened =
            BufferPool::open({.pool_bytes = mib, .io = options, .background_writer = true});
        if (opened) break;
        ASSERT_THAT(message_of(opened), HasSubstr("not enough memory"));
      }
      EXPECT_GT(failures, 100);
    });
  }
}

}  // namespace
}  // namespace pageio::test
