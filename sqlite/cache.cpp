#include "sqlite/cache.hpp"

#include <unistd.h>

#include <map>
#include <mutex>

#include "sqlite/sqlite.hpp"

namespace pageio_sqlite {
namespace {

constexpr std::size_t shared_pool_bytes = std::size_t{64} << 20;

// Enough for the full windows of a few runs, if none of their reads merge.
constexpr std::uint32_t max_requests = 4096;

struct SharedPools {
  std::mutex mutex;
  std::map<std::pair<std::size_t, pageio::Method>, std::shared_ptr<Pool>> by_kind;
};

// It is never destroyed, because a connection may be in use while the process exits.
std::atomic<SharedPools*> shared_pools = nullptr;

SharedPools& pools_of_this_process() {
  SharedPools* known = shared_pools;
  if (known != nullptr) return *known;
  auto made = std::make_unique<SharedPools>();
  return shared_pools.compare_exchange_strong(known, made.get()) ? *made.release() : *known;
}

}  // namespace

std::shared_ptr<Pool> Pool::of(const Settings& settings, std::size_t page_bytes,
                               std::string& failure) {
  const auto start = [&]() -> std::shared_ptr<Pool> {
    auto opened =
        pageio::BufferPool::open({.pool_bytes = settings.pool_bytes.value_or(shared_pool_bytes),
                                  .page_bytes = page_bytes,
                                  .io = {.method = settings.method, .max_requests = max_requests}});
    if (opened) return std::make_shared<Pool>(*std::move(opened));
    failure = opened.error().message();
    return nullptr;
  };
  if (settings.pool_bytes) return start();
  SharedPools& pools = pools_of_this_process();
  const std::scoped_lock lock(pools.mutex);
  std::shared_ptr<Pool>& pool = pools.by_kind[{page_bytes, settings.method}];
  if (pool == nullptr) pool = start();
  return pool;
}

void Pool::forget_shared_in_child() { shared_pools = nullptr; }

bool Pool::try_lend(std::ptrdiff_t count) {
  if (frames_to_lend_.fetch_sub(count) >= count) return true;
  take_back(count);
  return false;
}

std::shared_ptr<const Cache> Cache::open(std::shared_ptr<Pool> pool, int descriptor, bool direct) {
  const auto cache = std::make_shared<Cache>(std::move(pool), descriptor);
  const auto open_file = [&] {
    return cache->pool->buffers.open_descriptor(descriptor, {.direct = direct, .lock = false});
  };
  pageio::Result<pageio::File> file = open_file();
  // It depends on the size of the pages, which a VACUUM can change, so it is no reason to fail.
  if (!file && file.error().code() == pageio::Errc::direct_io_unsupported) {
    logged(SQLITE_WARNING, "going on without direct=1", file.error().message().c_str());
    direct = false;
    file = open_file();
  }
  if (!file) {
    logged(SQLITE_WARNING, "going on without a pool", file.error().message().c_str());
    return nullptr;
  }
  cache->file = *std::move(file);
  cache->is_direct = direct;
  return cache;
}

Cache::~Cache() {
  file = {};
  ::close(descriptor_);
}

}  // namespace pageio_sqlite
