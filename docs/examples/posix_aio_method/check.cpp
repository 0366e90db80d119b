// Runs the conformance suite on the method, in the folder that is named.
#include <pageio/conformance.hpp>

#include <iostream>

#include "posix_aio_method.hpp"

int main(int argc, char** argv) try {
  const std::vector<std::string> faults = pageio::check_conformance(
      {.io = {.method_factory = PosixAioMethod::make}, .directory = argc > 1 ? argv[1] : "."});
  for (const std::string& fault : faults) std::cerr << fault << '\n';
  return faults.empty() ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
