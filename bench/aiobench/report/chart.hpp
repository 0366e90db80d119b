// Charts, and their drawing by gnuplot.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "aiobench/results/spread.hpp"

namespace aiobench {

struct Series {
  std::string name;
  std::uint32_t colour = 0;                // 0xRRGGBB
  int variant = 0;                         // Tells series of one colour apart.
  std::map<std::size_t, Spread> values{};  // By the index of a tick.
};

struct Chart {
  std::string x_label;
  std::string y_label;
  std::vector<std::string> ticks{};  // Evenly spaced, so a doubling sweep is on a log scale.
  std::vector<Series> series{};
  bool bars = false;
  double least = 0;  // The values that the y axis must hold.
  double most = 0;
};

// An <svg> element for each. Throws if gnuplot is missing.
std::vector<std::string> draw(std::span<const Chart> charts);

}  // namespace aiobench
