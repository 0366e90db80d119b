// Every allocation and every system call of start-up fails in turn.
#include "support/allocations.hpp"
#include "support/rig.hpp"
#include "support/system_calls.hpp"

namespace pageio::test {
namespace {

class StartUp : public EveryMethod {
 protected:
  void SetUp() override {
    EveryMethod::SetUp();
    make_pages(path, 8, page_size, usual_checksum);
    pool_options = {
        .pool_bytes = 16 * page_size, .page_bytes = page_size, .io = io, .background_writer = true};
    file_options.mode = OpenMode::create;
    before = holdings();
  }

  // It allocates nothing of its own.
  void start() {
    Result<BufferPool> opened = BufferPool::open(pool_options);
    if (!opened) {
      failure = opened.error();
      return;
    }
    pool = *std::move(opened);
    Result<File> added = pool.open_file(path, file_options);
    if (added) {
      file = *std::move(added);
    } else {
      failure = added.error();
    }
  }

  // What did start must work, and what did not must start at the next try.
  void expect_clean_outcome() try {
    if (failure) {
      EXPECT_FALSE(failure->message().empty());
      if (pool.frame_count() > 0) file = open_file(path);
    }
    if (pool.frame_count() > 0) {
      EXPECT_TRUE(scans(ascending(0, 8)));
      pool.close().value();
    }
    file = {};
    pool = {};
    failures += std::exchange(failure, std::nullopt) ? 1 : 0;
  } catch (const std::exception& error) {
    ADD_FAILURE() << error.what();
  }

  Holdings before;
  std::optional<Error> failure;
  int failures = 0;
};

TEST_P(StartUp, SurvivesTheFailureOfEachAllocation) {
  for (const bool lasting : {false, true}) {
    std::int64_t nth = 0;
    do {
      SCOPED_TRACE(++nth);
      {
        const AllocationFailure failing(nth, lasting);
        start();
      }
      if (failure) {
        EXPECT_THAT(failure->message(), HasSubstr("not enough memory"));
      }
      expect_clean_outcome();
      ASSERT_EQ(holdings(), before);
    } while (AllocationFailure::has_struck());
    std::cout << nth - 1 << " allocations\n";
  }
  EXPECT_GT(failures, 20);
}

TEST_P(StartUp, SurvivesTheFailureOfEachSystemCall) {
  if (sanitized) GTEST_SKIP() << "a sanitizer does not survive the failure of its own calls";
  if (io.io_workers) pool_options.io.io_workers = 1;
  for (std::int64_t nth = 1;; ++nth) {
    const SystemCallFailure call =
        fail_system_call(nth, ENOMEM, [&] { start(); }, [&] { expect_clean_outcome(); });
    if (!call.supported) GTEST_SKIP() << "this kernel has no seccomp notifications";
    ASSERT_FALSE(HasFailure()) << "call " << nth << " has number " << call.struck;
    ASSERT_EQ(holdings(), before) << "call " << nth << " has number " << call.struck;
    if (call.struck >= 0) continue;
    std::cout << nth - 1 << " system calls\n";
    break;
  }
  EXPECT_GT(failures, 10);
}

INSTANTIATE_TEST_SUITE_P(
    On, StartUp,
    testing::Values(Variant{"sync", {.method = Method::sync}},
                    Variant{"worker", {.method = Method::worker, .io_workers = 2}},
                    Variant{"worker_threads", {.method = Method::worker, .worker_threads = true}},
                    Variant{"io_uring_direct", {.method = Method::io_uring}, true},
                    Variant{"automatic", {}}),
    [](const auto& variant) { return variant.param.name; });

}  // namespace
}  // namespace pageio::test
