#include "os/thread_counter.hpp"

#include <pthread.h>

#include <pageio/detail/page_index.hpp>

#include <array>
#include <atomic>
#include <bit>
#include <new>

#include "os/fork.hpp"
#include "os/memory.hpp"
#include "os/primitives.hpp"

namespace pageio::os {
namespace {

constexpr std::uint32_t counter_places = 65536;

struct CounterTable {
  ZeroedArray<Atomic<std::uint64_t>> counts{counter_places};
  std::atomic<bool> has_thread{true};
  CounterTable* next = nullptr;
};

constinit std::atomic<CounterTable*> counter_tables{nullptr};
constinit std::array<std::atomic<std::uint64_t>, counter_places / 64> taken_places{};

std::optional<std::uint32_t> take_place() noexcept {
  for (std::uint32_t group = 0; group < taken_places.size(); ++group) {
    for (std::uint64_t seen = taken_places[group]; ~seen != 0;) {
      const auto bit = static_cast<std::uint32_t>(std::countr_one(seen));
      if (taken_places[group].compare_exchange_weak(seen, seen | (std::uint64_t{1} << bit))) {
        return (group * 64) + bit;
      }
    }
  }
  return std::nullopt;
}

CounterTable& take_table() {
  for (CounterTable* table = counter_tables; table != nullptr; table = table->next) {
    if (!table->has_thread && !table->has_thread.exchange(true)) return *table;
  }
  auto* table = new CounterTable{.next = counter_tables};
  while (!counter_tables.compare_exchange_weak(table->next, table)) {
  }
  return *table;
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

bool ThreadCounter::prepare_this_thread() noexcept try {
  static const TableReturn at_end_of_thread;
  static const bool notices_forks =
      ::pthread_atfork(nullptr, nullptr, [] { detail::this_thread_counts.process = 0; }) == 0;
  if (!notices_forks) return false;
  if (detail::this_thread_counts.counts == nullptr) {
    CounterTable& table = take_table();
    at_end_of_thread.arrange(table);
    detail::this_thread_counts.counts = table.counts.items().data();
  }
  detail::this_thread_counts.process = ProcessMark().number();
  return true;
} catch (const std::bad_alloc&) {
  return false;
}

ThreadCounter::ThreadCounter() noexcept : place_(take_place()) { inherited_ = total(); }

ThreadCounter::~ThreadCounter() {
  if (place_) taken_places[*place_ / 64] &= ~(std::uint64_t{1} << (*place_ % 64));
}

std::uint64_t ThreadCounter::total() const {
  if (!place_) return 0;
  std::uint64_t sum = 0;
  for (const CounterTable* table = counter_tables; table != nullptr; table = table->next) {
    sum += peek(table->counts[*place_]);
  }
  return sum - inherited_;
}

}  // namespace pageio::os

namespace pageio::detail {

constinit thread_local ThreadCounts this_thread_counts;

}  // namespace pageio::detail
