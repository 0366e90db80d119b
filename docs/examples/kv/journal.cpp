#include "journal.hpp"

#include "codec.hpp"

namespace kv {
namespace {

using pageio::WriteGuard;

// A record is one or more steps: a kind, a block, and the rest.
enum StepKind : std::uint8_t { image_step, put_step };

Node with_entry(const WriteGuard& leaf, const Entry& entry) {
  Node node = Node::decode(content_of(leaf.bytes()));
  node.set(entry);
  return node;
}

// `page_for(kind, block)` gives each step's page.
template <class PageFor>
void carry_out(std::string_view record, PageFor page_for) {
  for (Decoder in{record}; !in.rest.empty();) {
    const auto kind = in.number<std::uint8_t>();
    const WriteGuard& page = page_for(kind, in.number<BlockNumber>());
    if (kind == image_step) {
      set_content(page.bytes(), in.text());
    } else {
      set_content(page.bytes(), with_entry(page, {.key = in.text(), .value = in.text()}).encode());
    }
  }
}

void add_image(Encoder& record, BlockNumber block, const Node& node) {
  record.number<std::uint8_t>(image_step).number(block).text(node.encode());
}

}  // namespace

void Journal::replace(std::initializer_list<Replacement> changes) {
  Encoder record;
  for (const auto& [page, node] : changes) add_image(record, page.block(), node);

  std::unique_lock lock(mutex_);
  for (const auto& [page, node] : changes) page.mark_dirty(log_.end());
  const Lsn end = log_.append(record.bytes);
  for (const auto& [page, node] : changes) {
    page.mark_dirty(end);
    imaged_.insert(page.block());
  }
  lock.unlock();
  carry_out(record.bytes, [next = changes.begin()](auto, auto) mutable -> const WriteGuard& {
    return next++->page;
  });
}

void Journal::put(WriteGuard& leaf, std::string_view key, std::string_view value) {
  Encoder record;
  record.number<std::uint8_t>(put_step).number(leaf.block()).text(key).text(value);

  std::unique_lock lock(mutex_);
  if (!imaged_.contains(leaf.block())) {
    lock.unlock();
    replace({{leaf, with_entry(leaf, {key, value})}});
    return;
  }
  leaf.mark_dirty(log_.end());                 // From here on, no checkpoint can miss the page.
  leaf.mark_dirty(log_.append(record.bytes));  // It is not written before its record is durable.
  lock.unlock();
  carry_out(record.bytes, [&](auto, auto) -> const WriteGuard& { return leaf; });
}

void Journal::switch_files() {
  const std::scoped_lock lock(mutex_);
  log_.switch_files();
  imaged_.clear();
}

void Journal::redo(const pageio::File& file, std::string_view record) {
  WriteGuard page;
  carry_out(record, [&](std::uint8_t kind, BlockNumber block) -> const WriteGuard& {
    file.grow_to(block + 1).value();
    page = (kind == image_step ? file.overwrite(block) : file.write(block)).value();
    page.mark_dirty();  // Without an LSN, since the record is durable.
    return page;
  });
}

}  // namespace kv
