// What the C API adds to the calls that it mirrors. test/compatibility uses it from C and Python.
#include <poll.h>

#include <pageio/pageio.h>

#include <cstring>
#include <future>
#include <numeric>
#include <thread>

#include "support/allocations.hpp"
#include "support/rig.hpp"

namespace pageio::test {
namespace {

template <class Structure>
Structure sized() {
  Structure structure{};
  structure.struct_size = sizeof structure;
  return structure;
}

class CApi : public testing::Test {
 protected:
  CApi() {
    make_pages(path, 40, page_size, {});
    pool_options.pool_bytes = 64 * page_size;
    pool_options.page_bytes = page_size;
    pool_options.method = PAGEIO_METHOD_SYNC;
    file_options.mode = PAGEIO_OPEN_READ_WRITE;
  }
  ~CApi() override { free_all(); }

  int open() {
    const int code = pageio_pool_open(&pool_options, &pool);
    return code != PAGEIO_OK ? code : pageio_file_open(pool, path.c_str(), &file_options, &file);
  }

  void free_all() {
    pageio_pool_free(std::exchange(pool, nullptr));
    pageio_file_free(std::exchange(file, nullptr));
    pageio_stream_free(std::exchange(stream, nullptr));
    pageio_page_release(&page);
  }

  TempDir dir;
  std::filesystem::path path = dir / "table";
  pageio_pool_options pool_options = sized<pageio_pool_options>();
  pageio_file_options file_options = sized<pageio_file_options>();
  pageio_pool* pool = nullptr;
  pageio_file* file = nullptr;
  pageio_stream* stream = nullptr;
  pageio_page page{};
};

TEST_F(CApi, AHitAllocatesNothing) {
  ASSERT_EQ(open(), PAGEIO_OK);
  ASSERT_EQ(pageio_file_overwrite(file, 3, &page), PAGEIO_OK);
  pageio_page_release(&page);
  const std::uint64_t before = allocations_of_this_thread();
  int codes = 0;
  for (const auto pin : {pageio_file_pin, pageio_file_try_pin}) {
    for (std::uint32_t latch = PAGEIO_LATCH_NONE; latch <= PAGEIO_LATCH_EXCLUSIVE; ++latch) {
      codes |= pin(file, 3, latch, &page);
      codes |= pageio_page_latch(&page, PAGEIO_LATCH_EXCLUSIVE);
      codes |= pageio_page_mark_logged(&page, 5);
      pageio_page_release(&page);
    }
  }
  EXPECT_EQ(allocations_of_this_thread(), before);
  EXPECT_EQ(codes, PAGEIO_OK);
}

TEST_F(CApi, ALookIsValidatedUpgradedAndDowngraded) {
  ASSERT_EQ(open(), PAGEIO_OK);
  pageio_look look{};
  EXPECT_EQ(pageio_look_validate(&look), PAGEIO_PAGE_CHANGED);
  EXPECT_EQ(pageio_file_look(file, 40, 1, &look), PAGEIO_OUT_OF_RANGE);
  ASSERT_EQ(pageio_file_look(file, 3, 1, &look), PAGEIO_OK);
  EXPECT_EQ(std::memcmp(look.bytes, pread_bytes(path, 3 * page_size, page_size).data(), look.size),
            0);
  const pageio_look old = look;
  EXPECT_EQ(pageio_look_validate(&old), PAGEIO_OK);

  ASSERT_EQ(pageio_look_latch(&look, PAGEIO_LATCH_EXCLUSIVE, 1, &page), PAGEIO_OK);
  EXPECT_EQ(pageio_page_mark_dead(&page), PAGEIO_OK);
  EXPECT_EQ(pageio_page_latch(&page, PAGEIO_LATCH_SHARED), PAGEIO_OK);
  pageio_page other;
  EXPECT_EQ(pageio_file_look(file, 3, 0, &look), PAGEIO_OK);
  EXPECT_EQ(pageio_look_latch(&look, PAGEIO_LATCH_EXCLUSIVE, 0, &other), PAGEIO_LATCHED);
  EXPECT_EQ(pageio_look_latch(&old, PAGEIO_LATCH_SHARED, 1, &other), PAGEIO_PAGE_CHANGED);
  EXPECT_EQ(pageio_page_downgrade_to_look(&page, &look), PAGEIO_OK);
  EXPECT_EQ(pageio_look_validate(&look), PAGEIO_OK);
  EXPECT_EQ(pageio_page_downgrade_to_look(&page, &look), PAGEIO_INVALID_ARGUMENT);

  EXPECT_EQ(pageio_file_close(file), PAGEIO_OK);
  auto stats = sized<pageio_stats>();
  EXPECT_EQ(pageio_file_stats(file, &stats), PAGEIO_OK);
  EXPECT_EQ(stats.writes, 0);
}

TEST_F(CApi, AWarmUpShowsInTheListAndTheHistogram) {
  ASSERT_EQ(open(), PAGEIO_OK);
  const std::array paths{path.c_str(), "not open", path.c_str()};
  const Blocks blocks{30, 1, 2};
  std::promise<std::uint64_t> end;
  const auto on_end = [](void* context, std::uint64_t pages) {
    std::exchange(*static_cast<std::promise<std::uint64_t>*>(context), {}).set_value(pages);
  };
  std::future<std::uint64_t> pages = end.get_future();
  ASSERT_EQ(pageio_pool_warm_up(pool, paths.data(), blocks.data(), 3, on_end, &end), PAGEIO_OK);
  EXPECT_EQ(pages.get(), 2);
  Blocks found;
  const auto visit = [](void* context, const char* /*path*/, std::uint64_t block) {
    static_cast<Blocks*>(context)->push_back(block);
  };
  EXPECT_EQ(pageio_pool_resident_pages(pool, visit, &found), PAGEIO_OK);
  EXPECT_THAT(found, testing::UnorderedElementsAre(2, 30));

  pageio_histogram reads;
  pageio_histogram writes;
  ASSERT_EQ(pageio_file_latencies(file, &reads, &writes), PAGEIO_OK);
  EXPECT_EQ(std::reduce(std::begin(reads.counts), std::end(reads.counts)), 2);
  EXPECT_GE(pageio_histogram_quantile(&reads, 1), reads.total_nanoseconds * 4 / 10);
  EXPECT_EQ(writes.total_nanoseconds, 0);
  writes.counts[100] = 1;
  EXPECT_EQ(pageio_histogram_quantile(&writes, 0.5) >> ((100 / 8) - 1), 8 + (100 % 8));
}

TEST_F(CApi, ZeroedOptionsRepairATornPageAndNameIt) {
  const Bytes old_half = pread_bytes(path, 3 * page_size, page_size / 2);
  ASSERT_EQ(open(), PAGEIO_OK);
  ASSERT_EQ(pageio_file_overwrite(file, 3, &page), PAGEIO_OK);
  std::memset(page.bytes, 7, page_size);
  pageio_page_release(&page);
  ASSERT_EQ(pageio_file_write_back(file), PAGEIO_OK);
  ASSERT_EQ(pageio_pool_discard(pool), PAGEIO_OK);
  free_all();
  pwrite_bytes(path, 3 * page_size, old_half);

  ASSERT_EQ(open(), PAGEIO_OK);
  using Visits = std::vector<std::pair<std::uint64_t, int>>;
  Visits visits;
  const auto visit = [](void* all, std::uint64_t block, int was_repaired) {
    static_cast<Visits*>(all)->emplace_back(block, was_repaired);
  };
  EXPECT_EQ(pageio_file_torn_pages(file, visit, &visits), PAGEIO_OK);
  EXPECT_EQ(visits, (Visits{{3, 1}}));
  EXPECT_TRUE(pread_bytes(path, 3 * page_size, page_size) == Bytes(page_size, std::byte{7}));
}

TEST_F(CApi, NoFailedAllocationLetsAnExceptionOut) {
  const std::array<std::uint64_t, 3> blocks{9, 1, 2};
  const std::vector<std::function<int()>> calls{
      [&] { return open(); },
      [&] { return pageio_file_prefetch(file, blocks.data(), blocks.size(), nullptr); },
      [&] { return pageio_stream_open_list(file, blocks.data(), blocks.size(), nullptr, &stream); },
      [&] { return pageio_stream_next(stream, PAGEIO_LATCH_EXCLUSIVE, &page); },
      [&] { return pageio_page_mark_dirty(&page); },
      [&] { return pageio_page_release(&page), pageio_file_write_back(file); },
      [&] { return pageio_pool_checkpoint(pool, nullptr); },
      [&] { return pageio_file_pin(file, 99, PAGEIO_LATCH_NONE, &page); }};
  for (std::int64_t nth = 1;; ++nth) {
    int code = PAGEIO_OK;
    {
      const AllocationFailure failure(nth, /*lasting=*/true);
      for (auto call = calls.begin(); code == PAGEIO_OK && call != calls.end(); ++call)
        code = (*call)();
      free_all();
    }
    EXPECT_STRNE(pageio_last_error(), "");
    if (!AllocationFailure::has_struck()) break;
    ASSERT_THAT(code, testing::AnyOf(PAGEIO_OUT_OF_MEMORY, PAGEIO_OUT_OF_RANGE)) << nth;
  }
  EXPECT_THAT(pageio_last_error(), HasSubstr("table block 99: past the end"));
}

TEST_F(CApi, AStructureOfALaterReleaseWorksUnlessItUsesANewField) {
  struct {
    pageio_pool_options known;
    std::uint64_t added = 1;
  } later{pool_options};
  later.known.struct_size = sizeof later;
  EXPECT_EQ(pageio_pool_open(&later.known, &pool), PAGEIO_INVALID_ARGUMENT);
  EXPECT_THAT(pageio_last_error(), HasSubstr("does not have"));
  later.added = 0;
  EXPECT_EQ(pageio_pool_open(&later.known, &pool), PAGEIO_OK);

  std::array<std::uint64_t, 20> words{};
  for (const std::size_t count : {2U, 19U}) {
    words.fill(7);
    words[0] = count * sizeof words[0];
    EXPECT_EQ(pageio_pool_stats(pool, reinterpret_cast<pageio_stats*>(words.data())), PAGEIO_OK);
    EXPECT_EQ(words[count - 1], 0U);
    EXPECT_EQ(words[count], 7U);
  }
}

TEST_F(CApi, ListsRequestsInFlightAndWorkers) {
  ASSERT_EQ(open(), PAGEIO_OK);
  ASSERT_EQ(pageio_file_prefetch_range(file, 3, 5, nullptr), PAGEIO_OK);
  using Request = std::tuple<std::uint32_t, std::string, std::uint64_t, std::uint64_t>;
  std::vector<Request> found;
  const auto visit = [](void* context, std::uint32_t io, const char* name, std::uint64_t offset,
                        std::uint64_t bytes, std::uint64_t /*age*/) {
    static_cast<std::vector<Request>*>(context)->emplace_back(io, name, offset, bytes);
  };
  EXPECT_EQ(pageio_pool_requests_in_flight(pool, visit, &found), PAGEIO_OK);
  EXPECT_EQ(pageio_file_requests_in_flight(file, visit, &found), PAGEIO_OK);
  const Request read(PAGEIO_IO_READ, path, 3 * page_size, 2 * page_size);
  EXPECT_THAT(found, testing::ElementsAre(read, read));

  std::size_t workers = 7;
  const auto count = [](void* context, const int* /*ids*/, std::size_t size, const char* failure) {
    *static_cast<std::size_t*>(context) = size + std::strlen(failure);
  };
  EXPECT_EQ(pageio_pool_workers(pool, count, &workers), PAGEIO_OK);
  EXPECT_EQ(workers, 0);
}

TEST_F(CApi, MistakesAreNamed) {
  const auto message_of_refusal = [](int code) {
    return code == PAGEIO_INVALID_ARGUMENT ? pageio_last_error() : "no refusal";
  };
  pool_options.struct_size = 0;
  EXPECT_THAT(message_of_refusal(open()), HasSubstr("sizeof(pageio_pool_options)"));
  pool_options.struct_size = sizeof pool_options;
  file_options.mode = 4;
  EXPECT_THAT(message_of_refusal(open()), HasSubstr("mode is 4"));
  EXPECT_EQ(pageio_file_pin(file, 0, PAGEIO_LATCH_NONE, &page), PAGEIO_CLOSED);
  EXPECT_EQ(pageio_stream_next(nullptr, PAGEIO_LATCH_NONE, &page), PAGEIO_END);

  ASSERT_EQ(pageio_file_open(pool, path.c_str(), nullptr, &file), PAGEIO_OK);
  EXPECT_THAT(message_of_refusal(pageio_file_pin(file, 0, 3, &page)), HasSubstr("latch is 3"));
  EXPECT_THAT(message_of_refusal(pageio_page_latch(&page, PAGEIO_LATCH_SHARED)),
              HasSubstr("empty"));
  ASSERT_EQ(pageio_file_pin(file, 0, PAGEIO_LATCH_SHARED, &page), PAGEIO_OK);
  EXPECT_THAT(message_of_refusal(pageio_page_mark_dirty(&page)), HasSubstr("exclusively"));
  EXPECT_EQ(pageio_page_latch(&page, PAGEIO_LATCH_EXCLUSIVE), PAGEIO_READ_ONLY);
  EXPECT_EQ(page.bytes, nullptr);
  EXPECT_EQ(pageio_file_close(file), PAGEIO_BUSY);
  pageio_page_release(&page);
  EXPECT_EQ(pageio_file_close(file), PAGEIO_OK);
}

TEST_F(CApi, ACallbacksFailureReachesTheCaller) {
  pool_options.flush_log = [](void*, std::uint64_t, std::uint64_t*) { return -ENOSPC; };
  ASSERT_EQ(open(), PAGEIO_OK);
  pageio_file_overwrite(file, 0, &page);
  pageio_page_mark_logged(&page, 5);
  pageio_page_release(&page);
  EXPECT_EQ(pageio_file_flush(file), -ENOSPC);
  EXPECT_THAT(pageio_last_error(), HasSubstr("the log hook failed"));

  auto options = sized<pageio_checkpoint_options>();
  options.on_progress = [](void*, const pageio_checkpoint_progress*) { return 1; };
  EXPECT_EQ(pageio_pool_checkpoint(pool, &options), -ECANCELED);

  const auto thrower = [](void*, std::uint64_t*, std::uint64_t*) -> int {
    throw std::runtime_error("no");
  };
  ASSERT_EQ(pageio_stream_open_callback(file, thrower, nullptr, nullptr, &stream), PAGEIO_OK);
  EXPECT_EQ(pageio_stream_next(stream, PAGEIO_LATCH_NONE, &page), PAGEIO_CALLBACK_FAILED);
}

TEST_F(CApi, ACallbackThatSetsNoAnswerHasFailed) {
  pool_options.flush_log = [](void*, std::uint64_t, std::uint64_t*) { return 0; };
  ASSERT_EQ(open(), PAGEIO_OK);
  const std::string before = read_text(path);
  pageio_file_overwrite(file, 0, &page);
  pageio_page_mark_logged(&page, 5);
  pageio_page_release(&page);
  EXPECT_EQ(pageio_pool_checkpoint(pool, nullptr), PAGEIO_LOG_FAILED);
  EXPECT_THAT(pageio_last_error(), HasSubstr("without setting *durable"));
  EXPECT_EQ(pageio_file_truncate_logged(file, 1, 9), PAGEIO_LOG_FAILED);
  EXPECT_TRUE(read_text(path) == before);

  const auto silent = [](void*, std::uint64_t*, std::uint64_t*) { return 0; };
  ASSERT_EQ(pageio_stream_open_callback(file, silent, nullptr, nullptr, &stream), PAGEIO_OK);
  EXPECT_EQ(pageio_stream_next(stream, PAGEIO_LATCH_NONE, &page), PAGEIO_CALLBACK_FAILED);
}

TEST_F(CApi, FreeingStoresWhatWasNeitherAbandonedNorDiscarded) {
  const std::string before = read_text(path);
  for (const bool discards : {true, false}) {
    ASSERT_EQ(open(), PAGEIO_OK);
    ASSERT_EQ(pageio_file_overwrite(file, 1, &page), PAGEIO_OK);
    EXPECT_EQ(pageio_page_abandon(&page), PAGEIO_OK);
    EXPECT_EQ(page.bytes, nullptr);
    ASSERT_EQ(pageio_file_pin(file, 0, PAGEIO_LATCH_EXCLUSIVE, &page), PAGEIO_OK);
    EXPECT_EQ(pageio_page_abandon(&page), PAGEIO_INVALID_ARGUMENT);
    *static_cast<char*>(page.bytes) = static_cast<char>(~before[0]);
    pageio_page_release(&page);
    if (discards) pageio_pool_discard(pool);
    free_all();
    EXPECT_EQ(read_text(path)[0] == before[0], discards);
    EXPECT_TRUE(read_text(path).substr(1) == before.substr(1));
  }
}

TEST_F(CApi, LostChangesAreListedAndReleased) {
  ASSERT_EQ(open(), PAGEIO_OK);
  pageio_pool_note_log_durable(pool, 3);
  pageio_file_overwrite(file, 0, &page);
  pageio_page_mark_logged(&page, 5);
  pageio_page_release(&page);
  pageio_file_free(std::exchange(file, nullptr));

  using List = std::vector<LostChanges>;
  List lost;
  const auto keep = [](void* list, std::uint64_t id, const char* of, std::uint64_t oldest_lsn) {
    static_cast<List*>(list)->push_back({id, of, oldest_lsn});
  };
  ASSERT_EQ(pageio_pool_lost_changes(pool, keep, &lost), PAGEIO_OK);
  ASSERT_THAT(lost, testing::ElementsAre(testing::FieldsAre(testing::_, path, 3)));
  EXPECT_EQ(pageio_pool_release_lost_changes(pool, lost[0].id), PAGEIO_OK);
  EXPECT_EQ(pageio_pool_release_lost_changes(pool, lost[0].id), PAGEIO_INVALID_ARGUMENT);
  std::uint64_t oldest = 0;
  pageio_pool_oldest_dirty_lsn(pool, &oldest);
  EXPECT_EQ(oldest, UINT64_MAX);
}

TEST_F(CApi, ANewFileGetsItsPermissions) {
  path = dir / "new";
  file_options.mode = PAGEIO_OPEN_CREATE;
  file_options.permissions = 0600;
  ASSERT_EQ(open(), PAGEIO_OK);
  EXPECT_EQ(status(path).permissions(), std::filesystem::perms{0600});
}

TEST_F(CApi, EachKindOfOperationCanBeAwaited) {
  ASSERT_EQ(open(), PAGEIO_OK);
  pageio_queue* queue = nullptr;
  pageio_operation* operation = nullptr;
  ASSERT_EQ(pageio_queue_open(&queue), PAGEIO_OK);
  std::string message;
  const auto await = [&](int code) {
    for (code = code == PAGEIO_OK ? PAGEIO_PENDING : code; code == PAGEIO_PENDING;) {
      pollfd watched{.fd = pageio_queue_descriptor(queue), .events = POLLIN, .revents = 0};
      std::uint64_t tag = 0;
      if (::poll(&watched, 1, -1) != 1 || pageio_queue_ready(queue, &tag, 1) == 0) continue;
      EXPECT_EQ(tag, 9);
      std::jthread([&] { code = pageio_operation_collect(operation, &page); }).join();
    }
    message = pageio_operation_error(operation);
    pageio_operation_free(std::exchange(operation, nullptr));
    return code;
  };

  EXPECT_EQ(await(pageio_start_pin(queue, file, 40, PAGEIO_LATCH_NONE, 9, &operation)),
            PAGEIO_OUT_OF_RANGE);
  EXPECT_THAT(message, HasSubstr("table block 40: past the end"));
  EXPECT_EQ(await(pageio_start_pin(queue, file, 1, 3, 9, &operation)), PAGEIO_INVALID_ARGUMENT);
  EXPECT_EQ(await(pageio_start_flush(nullptr, file, 9, &operation)), PAGEIO_CLOSED);
  EXPECT_EQ(await(pageio_start_latch(queue, &page, PAGEIO_LATCH_SHARED, 9, &operation)),
            PAGEIO_INVALID_ARGUMENT);

  ASSERT_EQ(pageio_stream_open_range(file, 3, 4, nullptr, &stream), PAGEIO_OK);
  ASSERT_EQ(await(pageio_start_next(queue, stream, 9, &operation)), PAGEIO_OK);
  ASSERT_EQ(await(pageio_start_latch(queue, &page, PAGEIO_LATCH_EXCLUSIVE, 9, &operation)),
            PAGEIO_OK);
  EXPECT_EQ(page.block, 3);
  *static_cast<std::byte*>(page.bytes) = std::byte{42};
  pageio_page_release(&page);
  EXPECT_EQ(await(pageio_start_next(queue, stream, 9, &operation)), PAGEIO_END);
  EXPECT_EQ(await(pageio_start_checkpoint(queue, pool, nullptr, 9, &operation)), PAGEIO_OK);
  EXPECT_EQ(await(pageio_start_flush(queue, file, 9, &operation)), PAGEIO_OK);
  EXPECT_EQ(pread_bytes(path, 3 * page_size, 1)[0], std::byte{42});
  pageio_queue_free(queue);
}

}  // namespace
}  // namespace pageio::test
