// A program written against release 0.1, which uses all of its API and reads the pages that it
// stored. It must compile and pass in every later release. Never change this file.
#include <boost/asio/use_future.hpp>

#include <pageio/asio.hpp>
#include <pageio/conformance.hpp>
#include <pageio/io_method.hpp>
#include <pageio/pageio.hpp>
#include <pageio/simulated_disk.hpp>
#include <pageio/tape.hpp>

#include <array>
#include <iostream>
#include <source_location>

namespace {

using namespace pageio;
using namespace std::chrono_literals;
using Path = std::filesystem::path;

void expect(bool holds, std::source_location place = std::source_location::current()) {
  if (!holds) throw std::logic_error("line " + std::to_string(place.line()));
}

template <class... Values>
void mention(const Values&... /*values*/) {}

void use_errors() {
  const Error::Context context{.operation = "test", .path = "p", .block = 1, .detail = "d"};
  const Error error(Errc::busy, context);
  expect(error.code() == make_error_code(Errc::busy) && error.operation() == "test" &&
         error.path() == "p" && error.block() == BlockNumber{1} && !error.message().empty());
  mention(Errc::invalid_argument, Errc::out_of_range, Errc::corrupt_page, Errc::file_shrank,
          Errc::partial_page, Errc::pool_exhausted, Errc::closed, Errc::page_held,
          Errc::already_open, Errc::locked, Errc::read_only, Errc::wrong_process, Errc::not_a_file,
          Errc::direct_io_unsupported, Errc::method_unavailable, Errc::worker_failed,
          Errc::out_of_memory, Errc::sync_failed, Errc::latched, Errc::log_failed,
          Errc::size_cap_reached, Errc::budget_too_small, Errc::callback_failed);

  const Result<std::string> good = "a";
  const Result<std::string>::value_type& value = *good;
  expect(good.has_value() && good && good.value() == value && good->size() == 1);
  expect(Result<int>(Error(Errc::closed)).value_or(2) == 2 && Result<void>().has_value());
  const Result<int> bad = error;
  const Result<void> undone = error;
  for (const Error& each :
       {bad.error(), undone.error(), Result<int>(error).error(), Result<void>(error).error()}) {
    expect(each.code() == Errc::busy && bad.value_or(2) == 2);
  }
  try {
    Result<void>(error).value();
    expect(false);
  } catch (const BadResultAccess& failure) {
    const Result<void>::error_type& thrown = failure.error();
    expect(thrown.code() == Errc::busy);
  }
}

// Byte i of each stored page is i mod 251, but for the checksum. The last page was never written.
void read_stored_pages(const Path& stored) {
  const BufferPool pool = BufferPool::open().value();
  for (const auto& [name, checksum] :
       {std::pair("crc32c.dat", Checksum::crc32c(16, 7)), {"postgres.dat", Checksum::postgres()}}) {
    const File file = pool.open_file(stored / name, {.checksum = checksum}).value();
    expect(file.block_count() == 3);
    for (BlockNumber block = 0; block < 3; ++block) {
      const ReadGuard page = file.read(block).value();
      for (std::size_t i = checksum.offset() + checksum.field_bytes(); i < page.bytes().size();
           ++i) {
        expect(std::to_integer<std::size_t>(page.bytes()[i]) == (block < 2 ? i % 251 : 0));
      }
      std::vector copy(page.bytes().begin(), page.bytes().end());
      checksum.stamp(copy, 9);
      expect(checksum.verify(copy, 9) && !checksum.verify(copy, 8));
    }
  }
  expect(Checksum::none().algorithm() == Checksum::Algorithm::none &&
         Checksum::crc32c(0, 7).salt() == 7);
  mention(Checksum(), Checksum::Algorithm::crc32c, Checksum::Algorithm::postgres);
}

void use_pages(const BufferPool& pool, const File& file) {
  expect(file.extend(8).value() == 0 && file.grow_to(10) && file.truncate(9));
  expect(file.block_count() == 9 && file.size_bytes() == 9 * pool.page_bytes() &&
         file.path() == "api.dat");
  WriteGuard page = file.overwrite(1).value();
  page.bytes()[100] = std::byte{5};
  page.mark_dirty();
  page.mark_dirty(Lsn{3});
  expect(pool.oldest_dirty_lsn() == Lsn{3});
  Pin pin = std::move(page).unlatch();
  pin = pin.try_write().value().unlatch();
  pin = pin.try_read().value().unlatch();
  pin = std::move(pin).write().value().unlatch();
  ReadGuard reading = std::move(pin).read();
  expect(reading && reading.block() == 1 && reading.tag() == 0 &&
         reading.bytes()[100] == std::byte{5});
  reading.release();
  expect(file.flush() && pool.checkpoint() && file.drop_clean_pages() && file.pin(0) &&
         file.write(0));
}

void use_streams(const BufferPool& pool, const File& file) {
  const StreamOptions options{.io_concurrency = max_io_concurrency,
                              .combine_limit_bytes = 8192,
                              .max_gap_bytes = 0,
                              .ordered = true};
  const BlockRange range = BlockRange::between(2, 3);
  const std::array items{StreamItem{.block = range.first(), .tag = range.end(), .file = &file}};
  const auto callback = [&]() -> NextBlock { return items[0]; };
  mention(NextBlock(BlockNumber{1}), NextBlock(std::nullopt), NextBlock(Error(Errc::closed)),
          NextBlock(std::optional<BlockNumber>()), NextBlock(Result<BlockNumber>(1U)));
  std::array streams{file.stream(range, options), file.stream(std::vector<BlockNumber>{2}),
                     file.stream(BlockCallback(callback)), pool.stream(items),
                     pool.stream(callback)};
  for (Result<ReadStream>& stream : streams) {
    const std::optional<Result<Pin>> pin = stream.value().next();
    expect(pin && pin->value().block() == 2);
    stream->reset();
    const StreamStats stats = stream->stats();
    expect(stats.hits + stats.misses == 1 && stats.stall_time >= 0ns);
  }
  expect(!ReadStream().next());

  using boost::asio::use_future;
  expect(async_next(*streams[0], use_future).get().block() == 2);
  expect(async_pin(file, 3, use_future).get() && async_read(file, 4, use_future).get() &&
         async_write(file, 5, use_future).get());
  async_checkpoint(pool, use_future).get();
}

void use_statistics(const BufferPool& pool, const File& file) {
  const PoolStats stats = pool.stats();
  const IoStats& io = stats.io;
  const CacheStats& cache = stats.cache;
  const WorkerStats& workers = stats.workers;
  expect(io.writes == 1 && io.bytes_written == pool.page_bytes() && io.failures == 0 &&
         cache.hits > 0);
  mention(io.reads, io.bytes_read, io.retries, io.pages_offloaded, io.read_latency, io.syncs,
          cache.misses, cache.evictions, cache.look_ahead_used, cache.look_ahead_wasted,
          cache.read_stalls, cache.write_stalls, cache.stall_time, workers.running, workers.peak,
          workers.replaced, workers.cpu_time, workers.process_ids, workers.last_failure);
  const FileStats own = file.stats();
  LatencyHistogram latency = own.io.write_latency;
  latency.add(1ms);
  latency -= io.write_latency;
  expect(latency.count() == 1 && latency.total() == 1ms && latency.quantile(0.5) > 0ns &&
         own.cache.hits > 0);
  const RequestInFlight request{
      .operation = IoOperation::read, .path = "", .offset = 0, .bytes = 0, .age = 0ns};
  mention(request, pool.requests_in_flight(), file.requests_in_flight());
}

void use_pool() {
  const LogHook hook = [](Lsn lsn) -> Result<Lsn> { return lsn; };
  const IoOptions io{.method = Method::worker,
                     .io_workers = 2,
                     .worker_path = {},
                     .worker_threads = false,
                     .always_offload = true,
                     .max_requests = 64,
                     .method_factory = MethodFactory()};
  const PoolOptions options{.pool_bytes = min_pool_pages * min_page_bytes,
                            .page_bytes = min_page_bytes,
                            .io = io,
                            .prefault = true,
                            .huge_pages = false,
                            .flush_log = hook,
                            .background_writer = true};
  BufferPool pool = BufferPool::open(options).value();
  const EffectiveSettings effective = pool.effective();
  expect(to_string(effective.method) == "worker" && pool.frame_count() == min_pool_pages &&
         pool.set_io_workers(1));
  mention(effective.io_workers, effective.worker_threads, effective.huge_pages, effective.reason,
          Method::automatic, Method::io_uring, Method::custom, max_io_workers, max_io_requests,
          max_page_bytes, usable_memory_bytes(), OpenMode::read_only, OpenMode::create);

  std::filesystem::remove("api.dat");
  File file = pool.open_file("api.dat", FileOptions{.mode = OpenMode::create_new,
                                                    .direct = false,
                                                    .checksum = Checksum::crc32c(0),
                                                    .first_block = 5})
                  .value();
  use_pages(pool, file);
  use_streams(pool, file);
  use_statistics(pool, file);
  expect(file.close() && pool.open_file("api.dat", {.mode = OpenMode::read_write})->discard() &&
         pool.close());
  mention(BufferPool(), File(), Pin(), ReadGuard(), WriteGuard());
}

void use_tapes(const MethodFactory& factory) {
  const TapeSetOptions options{.directory = ".",
                               .memory_bytes = 1 << 20,
                               .block_bytes = 4096,
                               .prealloc_first_blocks = 1,
                               .prealloc_limit_blocks = max_prealloc_blocks,
                               .max_file_bytes = 1 << 20,
                               .io_concurrency = 4,
                               .combine_limit_bytes = 8192,
                               .direct = false,
                               .io = {.method_factory = factory}};
  const TapeSet set = TapeSet::open(options).value();
  Tape tape = set.create_tape().value();
  std::array<std::byte, 3> bytes{};
  expect(tape.append(bytes) && tape.rewind(TapeReading::many_times) &&
         tape.rewind(TapeReading::once));
  expect(tape.read(bytes).value() == tape.size_bytes() && tape.position_bytes() == 3);
  const TapeSetStats stats = set.stats();
  mention(stats.file_bytes, stats.used_bytes, stats.memory_peak_bytes, stats.io, stats.workers,
          set.effective(), TapeSet(), Tape());
}

class Wrapper final : public IoMethod {
 public:
  explicit Wrapper(const MethodContext& context)
      : real_(make_io_method({.method = Method::sync}, context).value()) {
    mention(context.memory_descriptor, context.max_requests, max_request_pages, IoOperation::write,
            IoOperation::resize);
    const IoRequest request{
        .id = RequestId{.slot = 0, .serial = 0},
        .operation = IoOperation::sync,
        .awaited = false,
        .file = IoFile{.id = 0, .descriptor = -1, .direct = false},
        .offset = 0,
        .bytes = 0,
        .segments = {},
        .checks =
            PageChecks{.checksum = {}, .first_block = 0, .page_bytes = 0, .pages = PageSet()}};
    const IoCompletion done = perform(request, context.memory);
    expect(done.id == request.id && done.error != 0);
    mention(done.bytes, done.offloaded, done.checked, done.damaged,
            IoSegment{.offset = 0, .bytes = 0});
  }

  Result<void> attach(const IoFile& file, const Path& path) override {
    return real_->attach(file, path);
  }
  void detach(const IoFile& file) override { real_->detach(file); }
  void submit(std::span<const IoRequest> requests) override { real_->submit(requests); }
  std::size_t poll(std::span<IoCompletion> out) override { return real_->poll(out); }
  std::size_t wait(RequestId id, std::span<IoCompletion> out) override {
    return real_->wait(id, out);
  }
  void shutdown() override { real_->shutdown(); }
  [[nodiscard]] bool reads_reach_device(const IoFile& /*file*/) const override { return false; }
  [[nodiscard]] bool stamps_pages() const override { return false; }
  [[nodiscard]] WorkerStats worker_stats() const override { return {}; }
  Result<void> set_io_workers(std::optional<std::uint32_t> count) override {
    return IoMethod::set_io_workers(count);
  }

 private:
  std::unique_ptr<IoMethod> real_;
};

void use_testing() {
  const MethodFactory wrapped = [](const MethodContext& context) {
    return std::make_unique<Wrapper>(context);
  };
  expect(
      check_conformance(
          ConformanceOptions{.io = {.method_factory = wrapped}, .directory = ".", .direct = false})
          .empty());

  std::vector<DiskOperation> seen;
  const SimulatedDisk disk(
      DiskOptions{.seed = 1, .sector_bytes = 512, .observer = [&](const DiskOperation& next) {
                    seen.push_back(next);
                  }});
  disk.inject(DiskFault::interruption, 1);
  disk.set_fault_rate(DiskFault::delay, 0);
  use_tapes(disk.method_factory());
  disk.cut_power();
  expect(disk.restore_power() && disk.fault_count() == 1 &&
         seen.at(0).fault == DiskFault::interruption);
  mention(seen[0].operation, seen[0].path, seen[0].offset, seen[0].bytes, seen[0] == seen[1],
          DiskFault::io_error, DiskFault::no_space, DiskFault::short_transfer,
          DiskFault::flipped_bit, DiskFault::misdirected_write, DiskFault::power_cut);
}

}  // namespace

int main(int argc, char** argv) try {
  expect(argc == 2);
  use_errors();
  read_stored_pages(argv[1]);
  use_pool();
  use_testing();
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
