// A B+tree of 64-bit keys with optimistic lock coupling, as an engine would build it, in memory.
#include <unistd.h>

#include <pageio/pageio.hpp>

#include <algorithm>
#include <array>
#include <memory>

#include "aiobench/base/errors.hpp"
#include "aiobench/base/random.hpp"
#include "micro/suite.hpp"

namespace micro {
namespace {

using pageio::BlockNumber;
using pageio::OptimisticRead;
using pageio::WriteGuard;
using Key = std::uint64_t;

// An inner node's nth value is the child for the keys from its nth key on.
struct Node {
  static constexpr std::uint32_t capacity = (page_bytes - 16) / 16;

  // The last place whose key is no greater, or 0. It stays within a node that is being changed.
  [[nodiscard]] std::uint32_t place_of(Key key) const {
    std::uint32_t first = 0;
    for (std::uint32_t size = std::min(load_count(), capacity); size > 1; size -= size / 2)
      first += keys[first + (size / 2)] <= key ? size / 2 : 0;
    return first;
  }
  [[nodiscard]] std::uint32_t load_count() const {
    return __atomic_load_n(&count, __ATOMIC_RELAXED);
  }

  void set(Key key, std::uint64_t value) {
    std::uint32_t place = place_of(key);
    if (keys[place] != key) {
      ++place;
      std::copy_backward(keys.begin() + place, keys.begin() + count, keys.begin() + count + 1);
      std::copy_backward(values.begin() + place, values.begin() + count,
                         values.begin() + count + 1);
      ++count;
    }
    keys[place] = key;
    values[place] = value;
  }

  std::uint32_t count;
  std::uint32_t level;  // Leaves have 0.
  std::array<Key, capacity> keys;
  std::array<std::uint64_t, capacity> values;
};

const Node& node_in(const OptimisticRead& page) {
  return *reinterpret_cast<const Node*>(page.bytes().data());
}

Node& node_to_change(WriteGuard& page) {
  page.mark_dirty();
  return *reinterpret_cast<Node*>(page.bytes().data());
}

// It has three levels from the start, which is enough for 30 million keys. It always has the key 0.
class Tree {
 public:
  Tree() {
    const std::filesystem::path path =
        data_file().path.string() + ".tree-" + std::to_string(::getpid());
    file_ = pool_.open_file(path, {.mode = pageio::OpenMode::create_new, .reserve_space = false})
                .value();
    remove(path);
    file_.extend(pool_.frame_count()).value();
    for (std::uint32_t level = 3; level-- > 0;) {
      WriteGuard page = new_page();
      node_to_change(page) = {.count = 1, .level = level, .keys = {}, .values = {page.block() + 1}};
    }
  }
  Tree(const Tree&) = delete;
  Tree& operator=(const Tree&) = delete;
  ~Tree() { (void)file_.discard(); }

  [[nodiscard]] std::uint64_t get(Key key) const {
    for (;;) {
      OptimisticRead parent;
      const OptimisticRead leaf = descend(key, parent, /*stops_if_full=*/false);
      if (!leaf) continue;
      const std::uint64_t value = node_in(leaf).values[node_in(leaf).place_of(key)];
      if (leaf.validate()) return value;
    }
  }

  void put(Key key, std::uint64_t value) {
    for (;;) {
      OptimisticRead parent;
      const OptimisticRead page = descend(key, parent, /*stops_if_full=*/true);
      if (!page) continue;
      if (node_in(page).level > 0 || node_in(page).load_count() == Node::capacity) {
        split(parent, page);
      } else if (pageio::Result<WriteGuard> leaf = page.write()) {
        node_to_change(*leaf).set(key, value);
        return;
      }
    }
  }

 private:
  // Empty after a conflict.
  OptimisticRead descend(Key key, OptimisticRead& parent, bool stops_if_full) const {
    OptimisticRead page = file_.read_optimistic(0, pageio::IfLatched::wait).value();
    do {
      const BlockNumber child = node_in(page).values[node_in(page).place_of(key)];
      parent = page;
      // A block number that was read during a change can only be refused, or lead to a wrong page.
      const auto below = file_.read_optimistic(child, pageio::IfLatched::wait);
      if (!parent.validate()) return {};
      page = below.value();
    } while (node_in(page).level > 0 &&
             (!stops_if_full || node_in(page).load_count() < Node::capacity));
    return page;
  }

  void split(const OptimisticRead& parent, const OptimisticRead& child) {
    pageio::Result<WriteGuard> above = parent.write();
    if (!above) return;
    pageio::Result<WriteGuard> full = child.write();
    if (!full) return;
    if (node_in(parent).count == Node::capacity) aiobench::fail("the tree is full");
    WriteGuard sibling = new_page();
    Node& left = node_to_change(*full);
    Node& right = node_to_change(sibling);
    left.count /= 2;
    right.count = Node::capacity - left.count;
    right.level = left.level;
    std::copy_n(&left.keys[left.count], right.count, right.keys.begin());
    std::copy_n(&left.values[left.count], right.count, right.values.begin());
    node_to_change(*above).set(right.keys[0], sibling.block());
  }

  WriteGuard new_page() { return file_.overwrite(pages_++).value(); }

  pageio::BufferPool pool_ = pageio::BufferPool::open({.pool_bytes = std::size_t{1} << 30}).value();
  pageio::File file_;
  std::atomic<BlockNumber> pages_{0};
};

constexpr std::uint64_t loaded_keys = 4'000'000;

Key nth_key(std::uint64_t n) { return aiobench::random_bits(1, n); }

// Each visit is a look-up, or one time in `write_every` an update.
void visit_tree(benchmark::State& state, std::uint64_t write_every) {
  static const std::unique_ptr<Tree> tree = [] {
    auto loaded = std::make_unique<Tree>();
    for (std::uint64_t n = 0; n < loaded_keys; ++n) loaded->put(nth_key(n), n);
    return loaded;
  }();
  const auto seed = static_cast<std::uint64_t>(state.thread_index()) + 2;
  std::uint64_t count = 0;
  for ([[maybe_unused]] auto iteration : state) {
    const std::uint64_t n = aiobench::random_bits(seed, ++count) % loaded_keys;
    if (write_every > 0 && count % write_every == 0) {
      tree->put(nth_key(n), n);
    } else if (tree->get(nth_key(n)) != n) {
      aiobench::fail("the tree has lost a key");
    }
  }
  state.SetItemsProcessed(state.iterations());
}

// The pool grows into memory that it has never used.
void load_tree(benchmark::State& state) {
  static std::unique_ptr<Tree> tree;
  if (state.thread_index() == 0) tree = std::make_unique<Tree>();
  auto n = static_cast<std::uint64_t>(state.thread_index()) * loaded_keys;
  for ([[maybe_unused]] auto iteration : state) tree->put(nth_key(n++), 0);
  state.SetItemsProcessed(state.iterations());
  if (state.thread_index() == 0) tree.reset();
}

}  // namespace

void register_tree() {
  for (auto* each :
       {benchmark::RegisterBenchmark("tree/get", visit_tree, 0U),
        benchmark::RegisterBenchmark("tree/mixed", visit_tree, 4U),
        benchmark::RegisterBenchmark("tree/load", load_tree)->Iterations(loaded_keys)}) {
    each->Threads(1)->Threads(2)->UseRealTime();
  }
}

}  // namespace micro
