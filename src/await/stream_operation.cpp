// An awaited step of a stream. It looks ahead as far as it can without blocking, and then awaits
// the stream's next page as it would any other. Only a callback may block, so a helper asks that.
#include <cerrno>

#include "await/page_operation.hpp"
#include "stream/stream.hpp"

namespace pageio::detail {
namespace {

// The stream's owner may reset or destroy it at any time, on any thread. So operations and helpers
// reach it only through this, which the owner then cuts.
class StreamLink final : public Stream::Borrower {
 public:
  explicit StreamLink(Stream& lent) : stream(&lent) {}

  void give_back() noexcept override {
    is_cut = true;
    const os::Lock lock(mutex);
    while (is_in_callback) callback_returned.wait(mutex);
    stream = nullptr;
    if (operation != nullptr) std::exchange(operation, nullptr)->announce();
  }

  // For a helper.
  void ask_source() {
    const os::Lock lock(mutex);
    const ScopeExit tell([&] {
      mutex.assert_held();
      is_in_callback = is_asking = false;
      callback_returned.notify_all();
      if (operation != nullptr) operation->announce();
    });
    if (is_cut) return;
    is_in_callback = true;
    Stream& asked = *stream;
    const os::Unlock unlocked(mutex);
    while (!is_cut && asked.ask_source()) {
    }
  }

  os::Atomic<bool> is_cut{false};
  os::Mutex mutex{os::LockRank::stream_link};
  os::CondVar callback_returned;
  Stream* stream GUARDED_BY(mutex);
  Operation* operation GUARDED_BY(mutex) = nullptr;  // The latest, until it ends.
  bool is_asking GUARDED_BY(mutex) = false;          // A helper has been given that task.
  bool is_in_callback GUARDED_BY(mutex) = false;
};

class StreamOperation final : public PageOperation {
 public:
  StreamOperation(Ticket ticket, std::shared_ptr<Pool> pool, std::shared_ptr<StreamLink> link)
      : PageOperation(std::move(ticket), std::move(pool), Hold::pin), link_(std::move(link)) {}

 private:
  Step step(When when) override {
    StreamLink& link = *link_;
    const os::Lock lock(link.mutex);
    if (when == When::at_start) {
      if (Operation* earlier = std::exchange(link.operation, this)) earlier->announce();
    }
    if (link.operation != this) return Error(errno_code(ECANCELED), {.operation = "stream"});
    if (link.is_asking) return std::nullopt;
    Stream& stream = *link.stream;

    if (entry_ == nullptr) {
      if (!stream.look_ahead_without_blocking()) {
        const Result<void> asked = pool_->io().helpers().add(Helpers::Work::callback,
                                                             [own = link_] { own->ask_source(); });
        link.is_asking = asked.has_value();
        return asked ? Step() : asked.error();
      }
      entry_ = stream.entry_to_await();
      if (entry_ == nullptr) return when == When::at_start ? PageRef() : end_or_failure(stream);
      aim_at(entry_->file, entry_->block);
      pin_stats_.read_ahead = entry_->stage == Entry::Stage::started;
      is_new_visit_ = stream.is_new_visit(*entry_);
    }

    Step outcome = get_page(when);
    if (!outcome || when == When::at_start) return outcome;
    if (*outcome) (*outcome)->tag = entry_->tag;
    stream.note_awaited(*entry_, pin_stats_, has_waited_);
    return outcome;
  }

  static Result<PageRef> end_or_failure(Stream& stream) {
    return or_what_it_threw(Errc::callback_failed, "stream", "the stream's callback", [&] {
      return or_out_of_memory([&]() -> Result<PageRef> {
        const std::optional<Result<Pin>> failure = stream.end_or_failure();
        return failure ? Result<PageRef>(failure->error()) : PageRef();
      });
    });
  }

  void withdraw() noexcept override {
    PageOperation::withdraw();
    const os::Lock lock(link_->mutex);
    if (link_->operation == this) link_->operation = nullptr;
  }

  const std::shared_ptr<StreamLink> link_;
  Entry* entry_ = nullptr;  // The one that it is to give.
};

}  // namespace

std::shared_ptr<Operation> stream_operation(Ticket ticket, ReadStream& handle) {
  Stream* stream = StreamAccess::of(handle).get();
  if (stream == nullptr) return finished_operation(std::move(ticket), PageRef());
  if (stream->pool()->in_forked_child())
    return finished_operation(std::move(ticket), Error(Errc::wrong_process));
  if (!stream->borrower) stream->borrower = std::make_shared<StreamLink>(*stream);
  return std::make_shared<StreamOperation>(std::move(ticket), stream->pool(),
                                           std::static_pointer_cast<StreamLink>(stream->borrower));
}

}  // namespace pageio::detail
