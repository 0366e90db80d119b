#include "journal.hpp"

#include <map>
#include <optional>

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

struct Step {
  BlockNumber block;
  std::optional<std::string_view> image{};
  Entry entry{};  // If there is no image.
};

std::vector<Step> steps_of(std::string_view record) {
  std::vector<Step> steps;
  for (Decoder in{record}; !in.rest.empty();) {
    const auto kind = in.number<std::uint8_t>();
    Step& step = steps.emplace_back(Step{in.number<BlockNumber>()});
    if (kind == image_step) {
      step.image = in.text();
    } else {
      step.entry = {.key = in.text(), .value = in.text()};
    }
  }
  return steps;
}

// Only the first step may be an image. The node need not fit its page until the last is done.
void carry_out(const std::vector<Step>& steps, const WriteGuard& page) {
  Node node = Node::decode(steps.front().image.value_or(content_of(page.bytes())));
  for (const Step& step : steps) {
    if (!step.image) node.set(step.entry);
  }
  set_content(page.bytes(), node.encode());
}

void add_image(Encoder& record, BlockNumber block, const Node& node) {
  record.number<std::uint8_t>(image_step).number(block).text(node.encode());
}

}  // namespace

void Journal::replace(std::initializer_list<Replacement> changes) {
  Encoder record;
  for (const auto& [page, node] : changes) add_image(record, page.block(), node);

  const Lsn end = log_.append(record.bytes);
  for (const auto& [page, node] : changes) page.mark_imaged(end);
  const auto* next = changes.begin();
  for (const Step& step : steps_of(record.bytes)) carry_out({step}, next++->page);
}

void Journal::put(WriteGuard& leaf, std::string_view key, std::string_view value) {
  if (page_images_ && leaf.needs_image()) {
    replace({{leaf, with_entry(leaf, {key, value})}});
    return;
  }
  Encoder record;
  record.number<std::uint8_t>(put_step).number(leaf.block()).text(key).text(value);
  leaf.mark_dirty(log_.append(record.bytes));  // It is not written before its record is durable.
  carry_out(steps_of(record.bytes), leaf);
}

// Each page starts from its last image. If the log has none, the page has not split since the log's
// start, and is whole on the disk. It may have some of the puts already, but the last put of each
// key wins, so doing them all again gives the right page. That is why a page needs no LSN.
void Journal::redo(const pageio::File& file, const std::vector<std::string>& records) {
  std::map<BlockNumber, std::vector<Step>> steps_by_page;
  for (const std::string& record : records) {
    for (const Step& step : steps_of(record)) {
      if (step.image) steps_by_page[step.block].clear();
      steps_by_page[step.block].push_back(step);
    }
  }
  for (const auto& [block, steps] : steps_by_page) {
    file.grow_to(block + 1).value();
    WriteGuard page = (steps.front().image ? file.overwrite(block) : file.write(block)).value();
    page.mark_dirty();  // Without an LSN, since the records are durable.
    carry_out(steps, page);
  }
}

}  // namespace kv
