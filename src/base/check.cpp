#include "base/check.hpp"

#include <cstdio>
#include <cstdlib>

namespace pageio::detail {

void check_failed(const char* condition, const char* file, int line) noexcept {
  (void)std::fprintf(stderr, "pageio: %s:%d: check failed: %s\n", file, line, condition);
  std::abort();
}

}  // namespace pageio::detail
