// The scenario in which a file or its pool ends while other threads are using it.
#include "sim/event_loop.hpp"
#include "sim/scenarios.hpp"
#include "sim/timed_disk.hpp"
#include "support/files.hpp"
#include "support/labels.hpp"

namespace pageio::sim {
namespace {

using namespace std::chrono_literals;

enum class Ending : std::uint8_t {
  close_file,
  close_pool,
  discard,
  destroy_file,
  discard_pool,
  destroy_pool
};

class ClosingFile {
 public:
  ClosingFile(std::filesystem::path path, const IoOptions& io)
      : path_(std::move(path)),
        pool_(BufferPool::open({.pool_bytes = 24 * page_bytes,
                                .page_bytes = page_bytes,
                                .io = io,
                                .background_writer = prng().coin()})
                  .value()),
        file_(pool_.open_file(path_, {.mode = OpenMode::create}).value()) {
    file_.grow_to(pages).value();
  }

  // A handle must not be destroyed while another thread calls it, so with that ending the others
  // have only their streams.
  void run(Ending ending) {
    std::vector<ReadStream> streams(one_of({1U, 2U, 4U}));
    for (ReadStream& stream : streams) stream = file_.stream(BlockRange::between(0, pages)).value();
    if (ending == Ending::destroy_file) change(file_.write(0).value());
    on_threads(streams.size() + 1, [&](std::size_t thread) {
      if (thread == streams.size()) {
        end(ending);
        return;
      }
      for (int step = 0; step < 24; ++step) {
        ending == Ending::destroy_file || prng().below(4) == 0 ? scan(streams[thread]) : use_file();
        note_progress();
      }
      streams[thread]
          .reset();  // After a cancelled wait it has a pin, and the file could not close.
      if (prng().coin()) streams[thread] = {};
    });
    if (ending == Ending::destroy_file) pool_.close().value();
    if (ending != Ending::close_file && ending != Ending::close_pool &&
        ending != Ending::destroy_file)
      return;
    for (BlockNumber block = 0; block < pages; ++block) {
      verify(block, test::pread_bytes(path_, block * page_bytes, page_bytes));
    }
  }

 private:
  static constexpr std::size_t page_bytes = 4096;
  static constexpr BlockNumber pages = 40;

  void end(Ending ending) {
    const auto when_not_busy = [](const auto& call) {
      for (Result<void> outcome = call(); !outcome; outcome = call()) {
        if (outcome.error().code() != Errc::busy) outcome.value();
        os::sleep_for(random_time(1us, 100us));
      }
    };
    os::sleep_for(random_time(1us, 1ms));
    is_ending_ = true;
    switch (ending) {
      case Ending::close_file: when_not_busy([&] { return file_.close(); }); break;
      case Ending::close_pool: when_not_busy([&] { return pool_.close(); }); break;
      case Ending::discard: when_not_busy([&] { return file_.discard(); }); break;
      case Ending::destroy_file: file_ = {}; break;
      case Ending::discard_pool: pool_.discard().value(); break;
      case Ending::destroy_pool: pool_ = {}; break;
    }
  }

  void use_file() {
    const BlockNumber block = prng().below(pages);
    const std::uint64_t choice = prng().below(8);
    if (choice == 0) {
      if (const Result<void> flushed = file_.flush(); !flushed) judge(flushed.error().code());
    } else if (choice < 3) {
      EventLoop loop;
      loop.write(file_, block, [&](WriteGuard page) { change(std::move(page)); });
      for (const std::error_code code : loop.run()) judge(code);
    } else {
      Result<WriteGuard> page = file_.write(block);
      page ? change(*std::move(page)) : judge(page.error().code());
    }
  }

  void scan(ReadStream& stream) const {
    const auto look = [&](Pin pin) {
      if (!pin) return;
      const ReadGuard page = std::move(pin).read();
      verify(page.block(), page.bytes());
    };
    if (prng().coin()) {
      Result<Pin> pin = stream.next().value_or(Pin());
      pin ? look(*std::move(pin)) : judge(pin.error().code());
    } else {
      EventLoop loop;
      loop.next(stream, look);
      for (const std::error_code code : loop.run()) judge(code);
    }
  }

  void change(WriteGuard page) {
    verify(page.block(), page.bytes());
    const test::Label label{0, page.block(), ++versions_.at(page.block())};
    page.mark_dirty(label.version);
    label.write_to(page.bytes());
  }

  void verify(BlockNumber block, std::span<const std::byte> page) const {
    test::Label{0, block, versions_.at(block)}.require_in(page);
  }

  void judge(std::error_code code) const {
    if (is_ending_ && code == Errc::closed) return;
    throw std::logic_error("a call failed without cause: " + code.message());
  }

  const std::filesystem::path path_;
  BufferPool pool_;
  File file_;
  std::array<std::uint64_t, pages> versions_{};  // Each is guarded by its page's latch.
  bool is_ending_ = false;
};

}  // namespace

void run_closing(const std::filesystem::path& directory) {
  const SimulatedDisk disk({.seed = prng().below(1U << 30)});
  IoOptions io;
  io.max_requests = one_of({2U, 64U});
  if (prng().below(4) == 0) {
    io.method = Method::worker;
    io.worker_threads = true;
    io.always_offload = true;
  } else {
    io.method_factory = timed_disk(disk, {.latency = random_latency(1us, 50us)});
  }
  ClosingFile(directory / "file", io)
      .run(one_of({Ending::close_file, Ending::close_pool, Ending::discard, Ending::destroy_file,
                   Ending::discard_pool, Ending::destroy_pool}));
}

}  // namespace pageio::sim
