#include "aiobench/report/chart.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "aiobench/base/errors.hpp"
#include "aiobench/os/child.hpp"
#include "aiobench/os/output_file.hpp"
#include "aiobench/os/scratch_file.hpp"

namespace aiobench {
namespace {

constexpr double min_ratio_for_log_axis = 20;

// Between single quotes, gnuplot expands nothing.
std::string gnuplot_string(std::string_view text) {
  std::string quoted = "'";
  for (const char c : text) quoted.append(c == '\'' ? 2 : 1, c == '\n' || c == '\r' ? ' ' : c);
  return quoted + '\'';
}

// Labels at 1, 2 and 5 times each power of ten let a reader see a factor of two.
std::string log_axis(const Chart& chart) {
  std::vector<double> labels;
  const auto first = static_cast<int>(std::floor(std::log10(chart.least / 1.5)));
  for (int power = first; std::pow(10, power) <= chart.most * 1.5; ++power) {
    for (const double digit : {1, 2, 5}) labels.push_back(digit * std::pow(10, power));
  }
  return fmt::format("set logscale y\nset ytics ({})", fmt::join(labels, ", "));
}

std::string axes_of(const Chart& chart) {
  std::vector<std::string> ticks;
  std::size_t letters = 0;
  for (const std::string& tick : chart.ticks) {
    std::string format;  // As printf's.
    for (const char c : tick) format.append(c == '%' ? 2 : 1, c);
    ticks.push_back(fmt::format("{} {}", gnuplot_string(format), ticks.size()));
    letters = std::max(letters, tick.size() + 1);
  }
  const bool log =
      !chart.bars && chart.least > 0 && chart.most / chart.least > min_ratio_for_log_axis;
  return fmt::format(
      "set xrange [-0.5:{}]\nset xtics nomirror scale 0 {} ({})\nset xlabel {} offset 0,0.4\n"
      "set ylabel {} offset 0,0\n{}\nset yrange [{}:{}]\n",
      static_cast<double>(ticks.size()) - 0.5,
      letters * ticks.size() > 44 ? "rotate by 50 right" : "", fmt::join(ticks, ", "),
      gnuplot_string(chart.x_label),
      gnuplot_string(log ? chart.y_label + " (log scale)" : chart.y_label),
      log ? log_axis(chart) : "", log ? chart.least / 1.5 : 0,
      std::max(chart.most * (log ? 1.5 : 1.08), 1e-9));
}

std::string script_for(const Chart& chart, std::size_t number) {
  std::string script = fmt::format(
      "reset\nset terminal svg size 420,320 dynamic font 'sans-serif,13' noenhanced name 'chart{}' "
      "background 'white'\n"
      "set border 3 lc '#777777'\nset ytics nomirror scale 0.5\nset format y '%g'\n"
      "set grid ytics lt 1 lc '#e8e8e8'\nset errorbars 0.6\nset boxwidth 0.6\nset style fill solid "
      "noborder\n"
      "set pointintervalbox 0.001\nset key {}\n{}",
      number, chart.bars ? "off" : "above center horizontal Left reverse samplen 2 width -1",
      axes_of(chart));
  std::vector<std::string> plots;
  for (std::size_t i = 0; i < chart.series.size(); ++i) {
    const Series& series = chart.series[i];
    // A little apart, so that their ranges do not hide each other.
    const double shift =
        chart.bars
            ? 0
            : 0.03 * (static_cast<double>(i) - (static_cast<double>(chart.series.size() - 1) / 2));
    script += fmt::format("$series{} << END\n", i);
    for (const auto& [tick, value] : series.values) {
      script += fmt::format("{} {} {} {}\n", static_cast<double>(tick) + shift, value.median,
                            value.least, value.most);
    }
    script += "END\n";
    constexpr std::array point_types{7, 5, 9, 13, 11, 15};
    const std::string look =
        chart.bars
            ? "boxes"
            : fmt::format(
                  "linespoints lw 1.8 ps 0.55 pt {}",
                  point_types.at(static_cast<std::size_t>(series.variant) % point_types.size()));
    plots.push_back(fmt::format("$series{} using 1:2 with {} lc '#{:06x}' title {}", i, look,
                                series.colour, gnuplot_string(series.name)));
    plots.push_back(fmt::format("$series{} using 1:2:3:4 with yerrorbars ps 0 lc '#{:06x}' notitle",
                                i, chart.bars ? 0x222222 : series.colour));
  }
  return script + fmt::format("plot {}\n", fmt::join(plots, ", "));
}

std::string run_gnuplot(const std::string& script) {
  const ScratchFile file(std::filesystem::temp_directory_path());
  write_output(file.path(), script);
  try {
    return Child({"gnuplot", "--default-settings", file.path()}).finish();
  } catch (const std::runtime_error& error) {
    fail("{}: charts need gnuplot 5, such as Debian's gnuplot-nox", error.what());
  }
}

}  // namespace

std::vector<std::string> draw(std::span<const Chart> charts) {
  if (charts.empty()) return {};
  std::string script = "set encoding utf8\n";
  for (std::size_t i = 0; i < charts.size(); ++i) script += script_for(charts[i], i);
  const std::string output = run_gnuplot(script);

  constexpr std::string_view closing = "</svg>";
  std::vector<std::string> pictures;
  for (std::size_t end = 0; pictures.size() < charts.size();) {
    const std::size_t start = output.find("<svg", end);
    end = output.find(closing, start);
    if (end == std::string::npos)
      fail("gnuplot drew {} of {} charts", pictures.size(), charts.size());
    pictures.push_back(output.substr(start, end + closing.size() - start));
  }
  return pictures;
}

}  // namespace aiobench
