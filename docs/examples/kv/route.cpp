#include "route.hpp"

#include <string>

#include "codec.hpp"
#include "node.hpp"

#ifdef __SANITIZE_THREAD__
extern "C" void AnnotateIgnoreReadsBegin(const char* file, int line);
extern "C" void AnnotateIgnoreReadsEnd(const char* file, int line);
#endif

namespace kv {
namespace {

using pageio::IfLatched;
using pageio::OptimisticRead;

std::string copy_of(const OptimisticRead& page) {
#ifdef __SANITIZE_THREAD__
  AnnotateIgnoreReadsBegin(__FILE__, __LINE__);
#endif
  std::string copy(content_of(page.bytes()));
#ifdef __SANITIZE_THREAD__
  AnnotateIgnoreReadsEnd(__FILE__, __LINE__);
#endif
  return copy;
}

}  // namespace

OptimisticRead route_to(const pageio::File& file, std::string_view key) {
  OptimisticRead page = file.read_optimistic(root_block, IfLatched::wait).value();
  for (;;) {
    const std::string copy = copy_of(page);
    if (!page.validate()) return {};  // Only now may the copy be trusted.
    const Node node = Node::decode(copy);
    const BlockNumber child = node.toward(key)->child;
    const OptimisticRead below = file.read_optimistic(child, IfLatched::wait).value();
    if (!page.validate()) return {};  // The child may have been split before we saw it.
    if (node.level == 1) return below;
    page = below;
  }
}

}  // namespace kv
