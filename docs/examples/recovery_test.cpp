// How an engine tests its recovery: cut the power at each request in turn.
#include <pageio/simulated_disk.hpp>

#include <iostream>

#include "kv/store.hpp"

namespace {

using namespace pageio;

// False if the workload ended before its nth request.
bool recovers_from_cut(const std::filesystem::path& path, std::uint64_t nth) {
  const SimulatedDisk disk({.seed = nth});
  const kv::Options options{.create = true,
                            .io = {.method_factory = disk.method_factory()},
                            .background_writer = false,
                            .pool_bytes = 1 << 20};
  disk.inject(DiskFault::power_cut, nth);
  bool acknowledged = false;
  try {
    kv::Store store(path, options);
    store.put("apple", "red");
    store.commit();
    acknowledged = true;
    store.close();
  } catch (const BadResultAccess&) {
    if (disk.fault_count() == 0) throw;
  }
  // A cut after all is durable fails no call, so the disk must say whether there was one.
  if (disk.fault_count() == 0) return false;
  disk.restore_power().value();              // Unsynced writes are now kept, lost or torn.
  const kv::Store recovered(path, options);  // This must work after every cut.
  if (acknowledged && recovered.get("apple") != "red") {
    throw std::runtime_error("a write was lost at request " + std::to_string(nth));
  }
  return true;
}

}  // namespace

int main() try {
  const std::filesystem::path folder = "recovery-test";
  std::uint64_t nth = 0;
  do {
    std::filesystem::remove_all(folder);
    std::filesystem::create_directory(folder);
  } while (recovers_from_cut(folder / "store", ++nth));
  std::cout << "recovered from " << nth - 1 << " power cuts\n";
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
