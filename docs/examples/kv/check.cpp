#include "check.hpp"

#include <algorithm>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "tree.hpp"

namespace kv {
namespace {

// The nodes of one level from left to right, as their parents describe them.
struct Level {
  std::vector<BlockNumber> blocks;
  std::vector<std::string> least_keys;
};

// What is wrong with the nth node of a level, or null.
const char* fault_in(const Node& node, const Level& level, std::size_t n) {
  const bool is_last = n + 1 == level.blocks.size();
  if (node.right_sibling != (is_last ? no_sibling : level.blocks[n + 1])) {
    return "its sibling is not the next node";
  }
  if (node.entries.empty()) return node.is_leaf() ? nullptr : "it has no children";
  if (std::ranges::adjacent_find(node.entries, std::greater_equal(), &Entry::key) !=
      node.entries.end()) {
    return "its keys are out of order";
  }
  if (node.entries.front().key < level.least_keys[n] ||
      (!is_last && node.entries.back().key >= level.least_keys[n + 1])) {
    return "its keys are not those that its parent says";
  }
  return nullptr;
}

}  // namespace

Summary check_tree(const pageio::File& file) {
  Summary summary{.levels = node_in(file.read(root_block).value()).level + 1U};
  Level level{{root_block}, {""}};
  for (std::uint32_t number = summary.levels; number-- > 0;) {
    Level below;
    pageio::ReadStream pages = file.stream(level.blocks).value();
    for (std::size_t n = 0; auto pin = pages.next(); ++n) {
      const pageio::ReadGuard page = std::move(*pin).value().read();
      const Node node = node_in(page);
      const char* fault = node.level == number ? fault_in(node, level, n) : "its level is wrong";
      if (fault != nullptr) {
        throw std::runtime_error(file.path().string() + " block " + std::to_string(page.block()) +
                                 ": " + fault);
      }
      ++summary.nodes;
      if (node.is_leaf()) {
        summary.keys += node.entries.size();
        continue;
      }
      for (const Entry& entry : node.entries) {
        below.blocks.push_back(entry.child);
        below.least_keys.emplace_back(entry.key);
      }
    }
    level = std::move(below);
  }
  return summary;
}

}  // namespace kv
