#include "aiobench/report/page.hpp"

#include <fmt/format.h>

#include <cctype>

#include "aiobench/base/units.hpp"
#include "aiobench/formats/json.hpp"
#include "aiobench/report/changes.hpp"
#include "aiobench/report/findings.hpp"
#include "aiobench/report/panels.hpp"
#include "aiobench/study/studies.hpp"

namespace aiobench {
namespace {

// Larger sections start folded.
constexpr std::size_t max_open_panels = 30;

constexpr const char* page_head = R"(<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>aiobench report</title>
<style>
body { font: 16px/1.5 system-ui, sans-serif; color: #222; background: #fff; max-width: 82rem;
       margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h2 { margin-top: 2.5rem; border-bottom: 1px solid #ddd }
h3, h4 { margin: 1.2rem 0 .2rem }
ul { margin: 0; max-width: 62rem }
summary { font-size: 1.17em; font-weight: bold; margin-top: 1.2rem; cursor: pointer }
.sections, .panels, .panel { display: flex; flex-wrap: wrap; gap: .5rem 1rem; max-width: 100% }
details, figure { max-width: 100% }
figure { margin: 0; width: 26rem; overflow-x: auto }
figcaption { text-align: center; font-size: .9rem; min-height: 2.8rem }
svg { width: 100%; height: auto }
th, td { text-align: left; vertical-align: top; padding: .15rem 1.5rem .15rem 0 }
tr > :first-child { white-space: nowrap }
figure table { border-collapse: collapse; font-size: .75rem; margin: 0 auto 1rem; overflow-wrap: normal }
figure th, figure td { text-align: right; padding: 0 .4rem }
figure tr:first-child { border-bottom: 1px solid #ddd }
pre { overflow-x: auto }
small, .note { color: #666 }
</style>
)";

std::string escaped(std::string_view text) {
  std::string html;
  for (const char c : text) {
    const bool special = std::string_view("&<>\"'").find(c) != std::string_view::npos;
    html += special ? fmt::format("&#{};", static_cast<int>(c)) : std::string(1, c);
  }
  return html;
}

std::string heading_for(std::span<const ResultSet> sets) {
  for (const Study& study : studies()) {
    const auto is_it = [&](const ResultSet& set) { return set.provenance.study == study.name; };
    if (std::ranges::all_of(sets, is_it)) return std::string(study.question);
  }
  const auto has_curve = [](const ResultSet& set) { return set.curve.has_value(); };
  return std::ranges::all_of(sets, has_curve) ? "How large should the pool be?" : "aiobench report";
}

std::string list_of(const std::string& title, std::span<const std::string> sentences, int heading) {
  if (sentences.empty()) return {};
  std::string html = fmt::format("<h{0}>{1}</h{0}>\n<ul>\n", heading, title);
  for (const std::string& sentence : sentences)
    html += fmt::format("<li>{}</li>\n", escaped(sentence));
  return html + "</ul>\n";
}

std::string tables_of(std::span<const Finding> findings, int heading) {
  if (findings.empty()) return {};
  std::string html = fmt::format(
      "<h{0}>Each setting, against its fastest value</h{0}>\n<div class=\"panels\">\n", heading);
  for (const Finding& finding : findings) {
    html += fmt::format("<figure><figcaption>{}</figcaption><table>", escaped(finding.title));
    for (const Cells& row : finding.rows) {
      html += "<tr>";
      for (const std::string& cell : row)
        html +=
            fmt::format("<{0}>{1}</{0}>", &row == finding.rows.data() ? "th" : "td", escaped(cell));
      html += "</tr>\n";
    }
    html += "</table></figure>\n";
  }
  return html + "</div>\n";
}

std::string findings_part(std::span<const ResultSet> sets) {
  std::string changes;
  for (const ResultSet& later : sets.subspan(1)) {
    const Changes between(sets[0], later);
    if (!later.curve)
      changes +=
          fmt::format("<h3>The files compared</h3>\n<pre>{}</pre>\n", escaped(between.text()));
  }
  const int heading = sets.size() > 1 ? 4 : 3;
  std::string html;
  for (const ResultSet& set : sets) {
    std::vector<std::string> missing;
    missing.reserve(set.not_run.size());
    for (const auto& [reason, count] : set.not_run)
      missing.push_back(fmt::format("{} {}", format_count(count, "configuration"), reason));
    std::string own = list_of("Answer", answer_of(set), heading) +
                      tables_of(findings_of(set), heading) +
                      list_of("Not measured", missing, heading);
    if (own.empty() && sets.size() == 1)
      own =
          "<p>There is nothing to compare: no setting was swept with the cache in a known "
          "state.</p>\n";
    if (set.provenance.conditions.is_busy())
      own += "<p>The machine was busy, so these may not hold when it is quiet.</p>\n";
    html += sets.size() > 1 && !own.empty() ? fmt::format("<h3>{}</h3>\n{}", escaped(set.name), own)
                                            : own;
  }
  if (sets[0].curve) return html + changes;
  return fmt::format(
      "{}{}<p class=\"note\">Times are the same if they are known to lie within {:.0f}% of each "
      "other. "
      "Where the runs show neither that nor a difference, they are too noisy to tell.</p>\n",
      html, changes, 100 * (margin - 1));
}

// The chart's medians, with a row for each place along its axis.
std::string numbers_of(const Chart& chart) {
  const auto number = [](double value) {
    return value < 1000 ? fmt::format("{:.3g}", value) : fmt::format("{:.0f}", value);
  };
  std::string html = fmt::format("<table><tr><th>{}</th>",
                                 escaped(chart.x_label.substr(0, chart.x_label.find(" of "))));
  for (const Series& series : chart.series) {
    html += fmt::format("<th>{}</th>", escaped(chart.bars ? chart.y_label : series.name));
    if (chart.bars) break;
  }
  for (std::size_t tick = 0; tick < chart.ticks.size(); ++tick) {
    html += fmt::format("</tr>\n<tr><th>{}</th>", escaped(chart.ticks[tick]));
    for (const Series& series : chart.series) {
      const auto value = series.values.find(tick);
      if (value != series.values.end() || !chart.bars) {
        html += fmt::format("<td>{}</td>",
                            value != series.values.end() ? number(value->second.median) : "");
      }
    }
  }
  return html + "</tr></table>\n";
}

std::string charts_part(std::span<const ResultSet> sets) {
  std::vector<Section> sections = sections_of(sets);
  std::vector<Chart> charts;
  for (const Section& section : sections) {
    for (const Panel& panel : section.panels)
      charts.insert(charts.end(), panel.charts.begin(), panel.charts.end());
  }
  if (charts.empty()) return {};
  const std::vector<std::string> pictures = draw(charts);

  std::string html =
      "<h2>Charts</h2>\n<p class=\"note\">A mark is the median run, and its whisker spans "
      "all runs. The charts of one workload and cache state share a scale.</p>\n";
  html += "<div class=\"sections\">\n";
  auto picture = pictures.begin();
  for (Section& section : sections) {
    section.title[0] = static_cast<char>(std::toupper(section.title[0]));
    html += fmt::format("<details{}><summary>{}</summary>\n<div class=\"panels\">\n",
                        section.panels.size() <= max_open_panels ? " open" : "",
                        escaped(section.title));
    for (const Panel& panel : section.panels) {
      html += "<div class=\"panel\">\n";
      for (std::size_t i = 0; i < panel.charts.size(); ++i) {
        html += fmt::format(
            "<figure><figcaption>{}{}</figcaption>\n{}{}</figure>\n", escaped(panel.caption),
            sets.size() > 1 ? "<br><small>" + escaped(panel.files[i]) + "</small>" : "", *picture++,
            numbers_of(panel.charts[i]));
      }
      html += "</div>\n";
    }
    html += "</div></details>\n";
  }
  return html + "</div>\n";
}

std::string load_text(const Conditions& conditions) {
  if (!conditions.other_cpu_share) return {};
  return fmt::format("Other programs took {:.0f}% of the CPUs' time{}",
                     100 * *conditions.other_cpu_share,
                     conditions.is_busy() ? ", so the machine was busy" : "");
}

std::string sources_part(std::span<const ResultSet> sets) {
  std::string html = "<h2>Machine and command</h2>\n<table>\n";
  const auto add_row = [&](const char* title, auto text_of) {
    if (std::ranges::all_of(sets, &std::string::empty, text_of)) return;
    html += fmt::format("<tr><th>{}</th>", title);
    for (const ResultSet& set : sets) html += fmt::format("<td>{}</td>", escaped(text_of(set)));
    html += "</tr>\n";
  };
  const auto add_text = [&](const char* title, std::string Provenance::* field) {
    add_row(title, [&](const ResultSet& set) { return set.provenance.*field; });
  };
  const auto add_size = [&](const char* title, std::optional<std::uint64_t> Provenance::* field) {
    add_row(title, [&](const ResultSet& set) {
      const std::optional<std::uint64_t> bytes = set.provenance.*field;
      return bytes ? format_size(*bytes) : "";
    });
  };
  add_row("File", [](const ResultSet& set) { return set.name; });
  add_text("Command", &Provenance::command);
  add_size("Data", &Provenance::size_bytes);
  add_row("Runs", [](const ResultSet& set) -> std::string {
    if (set.points.empty()) return {};
    const auto [least, most] = std::ranges::minmax_element(set.points, {}, &Point::runs);
    return least->runs == most->runs ? std::to_string(most->runs)
                                     : fmt::format("{} to {}", least->runs, most->runs);
  });
  for (const auto& [title, field] : {std::pair("Date", &Conditions::date),
                                     {"Device", &Conditions::device},
                                     {"File system", &Conditions::file_system},
                                     {"Mount options", &Conditions::mount_options}}) {
    add_row(title,
            [part = field](const ResultSet& set) { return set.provenance.conditions.*part; });
  }
  add_row("Load", [](const ResultSet& set) { return load_text(set.provenance.conditions); });
  add_text("CPU", &Provenance::cpu);
  add_text("CPUs", &Provenance::cpus);
  add_size("Memory", &Provenance::memory_bytes);
  add_text("Linux", &Provenance::kernel);
  add_text("pageio", &Provenance::version);
  return html + "</table>\n";
}

}  // namespace

std::string make_page(std::span<const std::filesystem::path> result_files) {
  std::vector<ResultSet> sets;
  sets.reserve(result_files.size());
  for (const std::filesystem::path& path : result_files) sets.push_back(read_results(path));
  return fmt::format("{}<h1>{}</h1>\n{}{}{}</html>\n", page_head, escaped(heading_for(sets)),
                     findings_part(sets), charts_part(sets), sources_part(sets));
}

}  // namespace aiobench
