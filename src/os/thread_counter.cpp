#include "os/thread_counter.hpp"

#include <pthread.h>
#include <sys/mman.h>

#include <array>
#include <atomic>
#include <bit>

#include "os/fork.hpp"

namespace pageio::os {
namespace {

constexpr std::uint32_t counter_places = 65536;

struct CounterTable {
  std::array<Atomic<std::uint64_t>, std::size_t{counter_places} * ThreadCounters::count> counts;
  std::atomic<bool> has_thread;
  CounterTable* next;
};

constinit std::atomic<CounterTable*> counter_tables{nullptr};
constinit std::array<std::atomic<std::uint64_t>, counter_places / 64> taken_places{};

std::optional<std::uint32_t> take_place() noexcept {
  for (std::uint32_t group = 0; group < taken_places.size(); ++group) {
    for (std::uint64_t seen = taken_places[group]; ~seen != 0;) {
      const auto bit = static_cast<std::uint32_t>(std::countr_one(seen));
      if (taken_places[group].compare_exchange_weak(seen, seen | (std::uint64_t{1} << bit))) {
        return ((group * 64) + bit) * ThreadCounters::count;
      }
    }
  }
  return std::nullopt;
}

// Null if there is no memory. It does not use the heap, because a hit must not allocate.
CounterTable* take_table() noexcept {
  for (CounterTable* table = counter_tables; table != nullptr; table = table->next) {
    if (!table->has_thread && !table->has_thread.exchange(true)) return table;
  }
  void* zeros = ::mmap(nullptr, sizeof(CounterTable), PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (zeros == MAP_FAILED) return nullptr;
  ::madvise(zeros, sizeof(CounterTable), MADV_NOHUGEPAGE);
  auto* table = static_cast<CounterTable*>(zeros);
  table->has_thread = true;
  table->next = counter_tables;
  while (!counter_tables.compare_exchange_weak(table->next, table)) {
  }
  return table;
}

// Gives a thread's table back when the thread ends. A thread_local object could do that too, but
// glibc aborts if it has no memory to register one.
class TableReturn {
 public:
  TableReturn() noexcept : has_key_(::pthread_key_create(&key_, give_back) == 0) {}
  TableReturn(const TableReturn&) = delete;
  TableReturn& operator=(const TableReturn&) = delete;
  // The library may be about to be unloaded, and `give_back` with it.
  ~TableReturn() {
    if (has_key_.exchange(false)) ::pthread_key_delete(key_);
  }

  // If it fails, the thread keeps the table for ever.
  void arrange(CounterTable& table) const {
    if (has_key_) ::pthread_setspecific(key_, &table);
  }

 private:
  static void give_back(void* table) {
    detail::this_thread_counts = {};
    static_cast<CounterTable*>(table)->has_thread = false;
  }

  pthread_key_t key_{};
  std::atomic<bool> has_key_;
};

}  // namespace

bool ThreadCounters::prepare_this_thread() noexcept {
  static const TableReturn at_end_of_thread;
  static const bool notices_forks =
      ::pthread_atfork(nullptr, nullptr, [] { detail::this_thread_counts.process = 0; }) == 0;
  if (!notices_forks) return false;
  if (detail::this_thread_counts.counts == nullptr) {
    CounterTable* table = take_table();
    if (table == nullptr) return false;
    at_end_of_thread.arrange(*table);
    detail::this_thread_counts.counts = table->counts.data();
  }
  detail::this_thread_counts.process = ProcessMark().number();
  return true;
}

ThreadCounters::ThreadCounters() noexcept : place_(take_place()) {
  const Totals inherited = in_tables();
  for (std::uint32_t i = 0; i < count; ++i)
    shared_[i].store(-inherited[i], std::memory_order_relaxed);
}

ThreadCounters::~ThreadCounters() {
  if (!place_) return;
  const std::uint32_t number = *place_ / count;
  taken_places[number / 64] &= ~(std::uint64_t{1} << (number % 64));
}

ThreadCounters::Totals ThreadCounters::totals() const {
  Totals sums = in_tables();
  for (std::uint32_t i = 0; i < count; ++i) sums[i] += peek(shared_[i]);
  return sums;
}

ThreadCounters::Totals ThreadCounters::in_tables() const {
  Totals sums{};
  if (!place_) return sums;
  for (const CounterTable* table = counter_tables; table != nullptr; table = table->next) {
    for (std::uint32_t i = 0; i < count; ++i) sums[i] += peek(table->counts[*place_ + i]);
  }
  return sums;
}

}  // namespace pageio::os

namespace pageio::detail {

constinit thread_local ThreadCounts this_thread_counts;

}  // namespace pageio::detail
