// A table with a request in each row, such as CSV. Its columns are named by the user, or by its
// header, or else it has a layout of the public block traces.
#include <algorithm>
#include <array>
#include <ranges>
#include <utility>

#include "aiobench/base/errors.hpp"
#include "aiobench/base/units.hpp"
#include "aiobench/traces/column_names.hpp"
#include "aiobench/traces/format.hpp"

namespace aiobench {
namespace {

using Fields = std::vector<std::string>;

struct Layout {
  std::string_view name;
  TraceColumns columns;
  std::uint64_t unit_bytes = 1;
  std::size_t host = 0;    // A second column that tells files apart.
  std::size_t fields = 0;  // The least that a row has.
  std::uint64_t size_unit_bytes = 1;
  bool has_write_flag = false;  // Its operation says whether it is a write.
};

constexpr std::array public_layouts{
    // Timestamp,Hostname,DiskNumber,Type,Offset,Size,ResponseTime
    Layout{"MSR Cambridge's CSV", {.offset = 5, .size = 6, .op = 4, .file = 3}, 1, 2, 7},
    // device_id,opcode,offset,length,timestamp
    Layout{"Alibaba's CSV", {.offset = 3, .size = 4, .op = 2, .file = 1}, 1, 0, 5},
    // ASU,LBA,Size,Opcode,Timestamp
    Layout{"SPC's CSV", {.offset = 2, .size = 3, .op = 4, .file = 1}, sector_bytes, 0, 5}};

// Spreadsheets write semicolons where the decimal mark is a comma. A blank stands for any run of
// them.
char separator_in(std::string_view line) {
  for (const char separator : {'\t', '|', ';', ','}) {
    if (line.find(separator) != std::string_view::npos) return separator;
  }
  return ' ';
}

// Without their quotes and padding, and without empty ones at the end.
void split(std::string_view line, char separator, Fields& fields) {
  fields.assign(1, {});
  bool is_quoted = false;
  for (std::size_t i = 0; i < line.size(); ++i) {
    if (line[i] == separator && !is_quoted) {
      fields.emplace_back();
    } else if (line[i] != '"' || (is_quoted && line.substr(i + 1).starts_with('"'))) {
      fields.back() += line[i];
      i += line[i] == '"' ? 1U : 0U;  // Between quotes, two of them stand for one.
    } else {
      is_quoted = !is_quoted;
    }
  }
  for (std::string& field : fields) field = trim(field);
  if (separator == ' ') std::erase(fields, "");
  while (!fields.empty() && fields.back().empty()) fields.pop_back();
}

// The numbers are 0 and 1 as in Tencent's traces, and SCSI's codes in hexadecimal.
std::optional<Operation> operation_named(std::string_view text, bool is_write_flag) {
  const std::string word = lower_case(text);
  if (is_write_flag && is_any(word, {"t", "true", "f", "false"}))
    return word[0] == 't' ? Operation::write : Operation::read;
  if (is_any(word, {"r", "read", "rs", "ra", "rm", "0", "28", "88", "a8"})) return Operation::read;
  if (is_any(word, {"w", "write", "ws", "wm", "1", "2a", "8a", "aa"})) return Operation::write;
  if (is_any(word, {"d", "discard", "t", "trim", "f", "flush", "sync", "35"}))
    return Operation::other;
  return std::nullopt;
}

bool fits(const Layout& layout, const Fields& row) {
  const auto field = [&](std::size_t column) -> std::string_view { return row[column - 1]; };
  return row.size() >= layout.fields && (layout.host > 0 || row.size() < 7) &&
         !has_digit(field(layout.columns.op)) && operation_named(field(layout.columns.op), false) &&
         parse_count(field(layout.columns.offset)) && parse_count(field(layout.columns.size)) &&
         parse_count(field(layout.columns.file));
}

// A name such as offset_4k has a digit too, but after a letter.
bool has_number(std::string_view line) {
  for (std::string_view rest = line; !rest.empty();) {
    const std::size_t end = std::min(rest.find_first_of(" \t,;|"), rest.size());
    if (has_digit(trim(rest.substr(0, end), "\"-").substr(0, 1))) return true;
    rest.remove_prefix(std::min(end + 1, rest.size()));
  }
  return false;
}

// What the first lines of a table say about it.
struct Beginning {
  static Beginning of(Head head);

  std::string_view sample{};  // The first row.
  char separator = ' ';
  Fields row{};  // Its cells.
  Fields header{};
  std::size_t lines_to_skip = 0;  // A spreadsheet's "sep=," and the titles above the header.
};

// Of the lines above the first row, the header is the first that has the most cells.
Beginning Beginning::of(Head head) {
  if (head.empty()) return {};
  const auto first = std::ranges::find_if(
      head, [](std::string_view line) { return !is_comment(line) && has_number(line); });
  Beginning found{.sample = first == head.end() ? head.back() : *first};  // It may have no rows.
  const bool names_separator = head[0].starts_with("sep=") && head[0].size() == 5;
  found.separator = names_separator ? head[0].back() : separator_in(found.sample);
  Fields& row = found.row;
  split(found.sample, found.separator, row);
  found.lines_to_skip = names_separator ? 1 : 0;

  Fields cells;
  std::ptrdiff_t most = row.size() > 1 ? 1 : 0;
  for (auto line = head.begin(); line != first; ++line) {
    split(*line, row.size() > 1 ? found.separator : '\n', cells);
    const std::ptrdiff_t filled = std::ssize(cells) - std::ranges::count(cells, "");
    const bool follows_index = cells.size() == 2 && row.size() == 2 && cells[0].empty();  // pandas
    if (is_comment(*line) || is_decoration(*line) || (filled <= most && !follows_index)) continue;
    most = filled;
    found.header = cells;
    found.lines_to_skip = static_cast<std::size_t>(line - head.begin());
  }
  // pandas prints no name above its index.
  if (found.separator == ' ' && !found.header.empty() && found.header.size() + 1 == row.size())
    found.header.insert(found.header.begin(), "");
  return found;
}

// Gives the columns that `layout` names the units that their names have.
void take_units(Layout& layout, const Fields& header, TraceBuilder& builder) {
  const TraceOptions& options = builder.options;
  const auto unit_of = [&](std::size_t column) -> std::optional<std::uint64_t> {
    if (column == 0 || column > header.size()) return std::nullopt;
    const ColumnName name = ColumnName::of(header[column - 1], options.page_bytes);
    if (name.has_unknown_word && !name.unit_bytes && !options.columns) {
      fail(
          "the unit of the column '{}' is not clear: end its name with bytes, kb, sectors or "
          "pages, or give --trace-columns and --trace-unit",
          excerpt(header[column - 1]));
    }
    return name.unit_bytes;
  };
  const std::optional<std::uint64_t> of_offsets =
      options.unit_bytes ? options.unit_bytes : unit_of(layout.columns.offset);
  layout.unit_bytes = of_offsets.value_or(1);
  layout.size_unit_bytes =
      layout.columns.sectors > 0 ? sector_bytes : unit_of(layout.columns.size).value_or(1);
  const TraceColumns& used = layout.columns;
  layout.has_write_flag =
      used.op > 0 && used.op <= header.size() && lower_case(header[used.op - 1]).ends_with("write");
  std::string ignored;
  for (std::size_t column = 1; column <= header.size(); ++column) {
    const std::array all{used.offset, used.size, used.sectors, used.op, used.file, layout.host};
    if (std::ranges::count(all, column) == 0 && !header[column - 1].empty() && ignored.size() < 200)
      ignored += fmt::format(" '{}'", excerpt(header[column - 1]));
  }
  if (!ignored.empty() && !options.columns)
    builder.add_caveat("these columns are not used, unless --trace-columns names them:" + ignored);
  if (!of_offsets)
    builder.add_caveat("its offsets are taken for bytes: --trace-unit=512 makes them sectors");
}

// Nothing unless it names a column of offsets. Throws if it can be read in two ways.
std::optional<Layout> layout_named_by(const Fields& header, std::uint64_t page_bytes) {
  Layout layout{.name = "a table with a header", .columns = {}};
  TraceColumns& columns = layout.columns;
  const std::array<std::size_t*, 5> by_role{nullptr, &columns.offset, &columns.size, &columns.op,
                                            &columns.file};
  std::string clash;
  for (std::size_t column = 1; column <= header.size(); ++column) {
    std::size_t* place =
        by_role.at(static_cast<std::size_t>(ColumnName::of(header[column - 1], page_bytes).role));
    if (place == &columns.file && columns.file > 0) place = &layout.host;
    if (place == nullptr) continue;
    if (*place > 0)
      clash =
          fmt::format("'{}' and '{}'", excerpt(header[*place - 1]), excerpt(header[column - 1]));
    *place = column;
  }
  if (columns.offset == 0) return std::nullopt;
  if (!clash.empty())
    fail(
        "the columns {} seem to mean the same: choose with "
        "--trace-columns=offset=N,size=N,op=N,file=N",
        clash);
  return layout;
}

class Table {
 public:
  Table(TraceBuilder& builder, const Layout& layout, const Beginning& beginning)
      : builder_(builder),
        layout_(layout),
        separator_(beginning.separator),
        lines_to_skip_(beginning.lines_to_skip) {}

  void operator()(std::string_view line) {
    if (lines_to_skip_ > 0) {
      --lines_to_skip_;
      return;
    }
    if (is_comment(line) || is_decoration(line)) return;
    split(line, separator_, fields_);
    if (fields_.empty()) return;
    const TraceColumns& columns = layout_.columns;
    // Files that were joined repeat their header.
    if (std::exchange(at_start_, false) && !has_number(field(columns.offset))) header_ = line;
    if (line == header_) return;
    if (fields_.size() < layout_.fields) fail("it has fewer than {} columns", layout_.fields);

    const std::optional<Operation> operation =
        columns.op == 0 ? Operation::read
                        : operation_named(field(columns.op), layout_.has_write_flag);
    if (!operation)
      fail("the operation, '{}', is not R, W, read or write", excerpt(field(columns.op)));
    if (field(columns.op) == "0" || field(columns.op) == "1") {
      builder_.add_caveat(
          "operation 0 is taken for a read and 1 for a write: if it is the other way round, as in "
          "DiskSim's traces, replace them with W and R");
    }
    const std::size_t size = std::max(columns.size, columns.sectors);
    file_.assign(field(layout_.host))
        .append(layout_.host > 0 ? "," : "")
        .append(field(columns.file));
    const std::uint64_t bytes =
        size == 0 ? 1 : bytes_in(field(size), separator_, "size", layout_.size_unit_bytes);
    builder_.add(file_, *operation,
                 bytes_in(field(columns.offset), separator_, "offset", layout_.unit_bytes), bytes);
  }

 private:
  [[nodiscard]] std::string_view field(std::size_t column) const {
    if (column > fields_.size())
      fail("it has no column {}, or that is empty: if it is not a request, put # before it",
           column);
    return column == 0 ? std::string_view() : fields_[column - 1];
  }

  TraceBuilder& builder_;
  Layout layout_;
  char separator_;
  std::size_t lines_to_skip_;
  bool at_start_ = true;
  std::string header_;
  Fields fields_;  // These two are kept for their memory.
  std::string file_;
};

}  // namespace

std::optional<TraceColumns> TraceColumns::parse(std::string_view text) {
  TraceColumns columns;
  const std::map<std::string, std::size_t*> places{{"offset", &columns.offset},
                                                   {"size", &columns.size},
                                                   {"sectors", &columns.sectors},
                                                   {"op", &columns.op},
                                                   {"file", &columns.file}};
  for (const auto part : std::views::split(text, ',')) {
    const std::string_view item(part.begin(), part.end());
    const std::size_t equals = item.find('=');
    const auto place = places.find(lower_case(trim(item.substr(0, equals))));
    if (place == places.end() || *place->second > 0) return std::nullopt;
    *place->second = parse_count(trim(item.substr(equals + 1))).value_or(0);
    if (*place->second == 0) return std::nullopt;
  }
  if (columns.offset == 0 || (columns.size > 0 && columns.sectors > 0)) return std::nullopt;
  return columns;
}

LineReader table_reader(Head head, TraceBuilder& builder) {
  const Beginning beginning = Beginning::of(head);
  const Fields& row = beginning.row;
  const TraceOptions& options = builder.options;
  // A lone column is a list, unless its name says that it does not count pages.
  const bool is_list = row.size() < 2 && !options.columns &&
                       (beginning.header.empty() ||
                        ColumnName::of(beginning.header[0], 0).unit_bytes.value_or(0) == 0);
  if (is_list) return {};
  std::optional<Layout> named = options.columns
                                    ? Layout{.name = "a table", .columns = *options.columns}
                                    : layout_named_by(beginning.header, options.page_bytes);
  if (named) {
    take_units(*named, beginning.header, builder);
    builder.trace.format = named->name;
    return Table(builder, *named, beginning);
  }
  for (Layout layout : public_layouts) {
    if (!fits(layout, row) || beginning.header.size() >= layout.fields) continue;
    layout.unit_bytes = options.unit_bytes.value_or(layout.unit_bytes);
    builder.trace.format = layout.name;
    builder.add_caveat("if that is not its layout, name its columns with --trace-columns");
    return Table(builder, layout, beginning);
  }
  if (beginning.separator == ' ' || row.size() < 3 ||
      beginning.sample.find('#') != std::string_view::npos) {
    return {};
  }
  return [](std::string_view line) {
    if (is_comment(line) || !has_digit(line)) return;
    fail(
        "no header names a column of offsets, and this row fits none of the layouts of MSR "
        "Cambridge, Alibaba and SPC: mend it, or name the columns with "
        "--trace-columns=offset=N,size=N,op=N");
  };
}

}  // namespace aiobench
