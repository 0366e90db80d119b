#include "posix_aio_method/posix_aio_method.hpp"
#include "support/rig.hpp"

namespace pageio::test {
namespace {

std::vector<Variant> variants() {
  const std::vector<Variant> methods{
      {"sync", {.method = Method::sync}},
      {"worker", {.method = Method::worker}},
      {"worker_always", {.method = Method::worker, .io_workers = 3, .always_offload = true}},
      {"worker_threads",
       {.method = Method::worker, .io_workers = 3, .worker_threads = true, .always_offload = true}},
      {"io_uring", {.method = Method::io_uring}}};
  std::vector<Variant> all = methods;
  for (const Variant& method : methods) all.push_back({method.name + "_direct", method.io, true});
#ifndef __SANITIZE_THREAD__  // It crashes on the threads that glibc starts for POSIX AIO.
  all.push_back({"posix_aio", {.method_factory = PosixAioMethod::make}});
#endif
  return all;
}

}  // namespace

INSTANTIATE_TEST_SUITE_P(On, EveryMethod, testing::ValuesIn(variants()),
                         [](const auto& variant) { return variant.param.name; });

}  // namespace pageio::test
