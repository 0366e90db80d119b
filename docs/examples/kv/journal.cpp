#include "journal.hpp"

#include <unordered_set>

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

// `page_for(kind, block)` gives each step's page, or null if the step is to be passed over.
template <class PageFor>
void carry_out(std::string_view record, PageFor page_for) {
  for (Decoder in{record}; !in.rest.empty();) {
    const auto kind = in.number<std::uint8_t>();
    const WriteGuard* page = page_for(kind, in.number<BlockNumber>());
    if (kind == image_step) {
      set_content(page->bytes(), in.text());
      continue;
    }
    const Entry entry{.key = in.text(), .value = in.text()};
    if (page != nullptr) set_content(page->bytes(), with_entry(*page, entry).encode());
  }
}

void add_image(Encoder& record, BlockNumber block, const Node& node) {
  record.number<std::uint8_t>(image_step).number(block).text(node.encode());
}

}  // namespace

void Journal::replace(std::initializer_list<Replacement> changes) {
  Encoder record;
  for (const auto& [page, node] : changes) add_image(record, page.block(), node);

  for (const auto& [page, node] : changes) page.mark_dirty(log_.end());
  const Lsn end = log_.append(record.bytes);
  for (const auto& [page, node] : changes) page.mark_imaged(end);
  carry_out(record.bytes, [next = changes.begin()](auto, auto) mutable { return &next++->page; });
}

void Journal::put(WriteGuard& leaf, std::string_view key, std::string_view value) {
  if (leaf.needs_image()) {
    replace({{leaf, with_entry(leaf, {key, value})}});
    return;
  }
  Encoder record;
  record.number<std::uint8_t>(put_step).number(leaf.block()).text(key).text(value);
  leaf.mark_dirty(log_.end());                 // From here on, no checkpoint can miss the page.
  leaf.mark_dirty(log_.append(record.bytes));  // It is not written before its record is durable.
  carry_out(record.bytes, [&](auto, auto) { return &leaf; });
}

void Journal::redo(const pageio::File& file, const std::vector<std::string>& records) {
  std::unordered_set<BlockNumber> restored;
  WriteGuard page;
  const auto page_for = [&](std::uint8_t kind, BlockNumber block) -> const WriteGuard* {
    if (kind == image_step) restored.insert(block);
    if (!restored.contains(block)) return nullptr;  // Its image was trimmed, so it is on disk.
    page.release();
    file.grow_to(block + 1).value();
    page = (kind == image_step ? file.overwrite(block) : file.write(block)).value();
    page.mark_dirty();  // Without an LSN, since the record is durable.
    return &page;
  };
  for (const std::string& record : records) carry_out(record, page_for);
}

}  // namespace kv
