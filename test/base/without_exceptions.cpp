// An engine that is built with -fno-exceptions and -fno-rtti can use the library.
#include <pageio/pageio.hpp>

int main() {
  pageio::BufferPool pool = pageio::BufferPool::open({.pool_bytes = 1 << 20}).value();
  return !pool.open_file("").has_value() && pool.close() ? 0 : 1;
}
