#include "stream/source.hpp"

#include <limits>
#include <utility>

#include "base/errors.hpp"
#include "pool/pool.hpp"

namespace pageio::detail {
namespace {

// Blocks that are known beforehand: `fill(n, entry)` gives the nth.
template <class Fill>
class Sequence final : public Source {
 public:
  Sequence(Kind its_kind, std::uint64_t count, Fill fill)
      : Source(its_kind, count), fill_(std::move(fill)) {}

  bool next(Entry& entry, std::optional<Error>& /*failure*/) override {
    if (next_ == max_blocks) return false;
    fill_(next_++, entry);
    return true;
  }
  void rewind() noexcept override { next_ = 0; }

 private:
  std::uint64_t next_ = 0;
  Fill fill_;
};

template <class Fill>
std::unique_ptr<Source> sequence(Source::Kind kind, std::uint64_t count, Fill fill) {
  return std::make_unique<Sequence<Fill>>(kind, count, std::move(fill));
}

std::optional<Error> resolve(const Pool& pool, const std::shared_ptr<OpenFile>& usual,
                             const StreamItem& item, Entry& entry) {
  const auto& file = item.file == nullptr ? usual : FileAccess::of(*item.file);
  if (file && (item.file == nullptr || FileAccess::pool_of(*item.file).get() == &pool)) {
    entry.set(file, item.block, item.tag);
    return std::nullopt;
  }
  return Error(Errc::invalid_argument, {.operation = "stream",
                                        .block = item.block,
                                        .detail = "a stream's item must name a file of its pool"});
}

class Callback final : public Source {
 public:
  Callback(const Pool& pool, std::shared_ptr<OpenFile> file, BlockCallback callback)
      : Source(Kind::callback, std::numeric_limits<std::uint64_t>::max()),
        pool_(pool),
        file_(std::move(file)),
        callback_(std::move(callback)) {}

  bool next(Entry& entry, std::optional<Error>& failure) override {
    const auto next = StreamAccess::call(callback_);
    if (const Error* error = std::get_if<Error>(&next)) failure = *error;
    const auto* item = std::get_if<StreamItem>(&next);
    if (item == nullptr) return false;
    failure = resolve(pool_, file_, *item, entry);
    return !failure;
  }
  void rewind() noexcept override {}

 private:
  const Pool& pool_;
  std::shared_ptr<OpenFile> file_;
  BlockCallback callback_;
};

}  // namespace

Result<void> check_range(BlockRange range, const char* operation) {
  if (range.first() <= range.end()) return {};
  return explained(Errc::invalid_argument, operation, "the range from block ", range.first(),
                   " ends before it, at ", range.end(), ": to go backwards, give a list");
}

std::unique_ptr<Source> range_source(std::shared_ptr<OpenFile> file, BlockRange range) {
  return sequence(Source::Kind::range, range.end() - range.first(),
                  [owner = std::move(file), range](std::uint64_t n, Entry& entry) {
                    entry.set(owner, range.first() + n, 0);
                  });
}

std::unique_ptr<Source> list_source(std::shared_ptr<OpenFile> file,
                                    std::vector<BlockNumber> blocks) {
  const std::size_t count = blocks.size();
  return sequence(Source::Kind::list, count,
                  [owner = std::move(file), list = std::move(blocks)](
                      std::uint64_t n, Entry& entry) { entry.set(owner, list[n], 0); });
}

Result<std::unique_ptr<Source>> item_source(const Pool& pool, std::span<const StreamItem> items) {
  std::vector<Entry> entries(items.size());
  for (std::size_t i = 0; i < items.size(); ++i) {
    if (auto failure = resolve(pool, nullptr, items[i], entries[i])) return *std::move(failure);
  }
  return sequence(Source::Kind::list, items.size(),
                  [list = std::move(entries)](std::uint64_t n, Entry& entry) {
                    entry.set(list[n].file, list[n].block, list[n].tag);
                  });
}

std::unique_ptr<Source> callback_source(const Pool& pool, std::shared_ptr<OpenFile> file,
                                        BlockCallback callback) {
  return std::make_unique<Callback>(pool, std::move(file), std::move(callback));
}

}  // namespace pageio::detail
