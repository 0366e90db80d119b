#include <fmt/format.h>

#include <set>
#include <sstream>

#include "aiobench/choices.hpp"
#include "aiobench/traces/pages.hpp"
#include "support/rig.hpp"

namespace aiobench {
namespace {

using testing::HasSubstr;

Trace trace_of(const std::string& text, const TraceOptions& options = {}) {
  std::istringstream input(text);
  return parse_trace(input, "t", options);
}

BlockList parse(const std::string& text) {
  return pages_of(trace_of(text), 8192, UINT64_MAX).blocks;
}

std::string refusal(const std::string& text, const TraceOptions& options = {}) {
  try {
    pages_of(trace_of(text, options), 8192, UINT64_MAX);
    return "accepted";
  } catch (const std::runtime_error& error) {
    return error.what();
  }
}

TEST(Trace, IsTheSameHoweverItWasSaved) {
  std::mt19937_64 random(3);
  for (int i = 0; i < 500; ++i) {
    const std::string end = one_of(random, {"\n", "\r\n", "\r"});
    std::string text = one_of(random, {"", "\xEF\xBB\xBF"});
    text += one_of(random, {"", "# from 2 runs", "block", "\"Block number\",,"}) + end;
    BlockList blocks(1 + (random() % 20));
    for (pageio::BlockNumber& block : blocks) {
      block = random() >> (1 + (random() % 63));
      const char* quote = one_of(random, {"", "\""});
      text += fmt::format("{}{}{}{}{}{}", one_of(random, {"", "  ", "\t"}), quote, block, quote,
                          one_of(random, {"", " ", ",", ";;", " # 7"}), end);
      if (random() % 5 == 0) text += one_of(random, {"", " ", ",,", "#"}) + end;
    }
    if (random() % 2 == 0) text.resize(text.size() - end.size());
    ASSERT_EQ(parse(text), blocks) << text;
  }
}

TEST(Trace, AnythingElseNamesTheLine) {
  for (const std::string bad :
       {"-4", "1.5", "1,024", "3 4", "12x", "0x10", "word", "#N/A", "99999999999999999999"}) {
    EXPECT_THAT(refusal("1\r\n\r\n" + bad + "\r\n2"),
                HasSubstr("t line 3: '" + bad + "' is not a block"));
  }
  EXPECT_THAT(refusal("1O\n2\n"), HasSubstr("line 1"));
  EXPECT_THAT(refusal("# nothing\n"), HasSubstr("no block numbers"));
  EXPECT_THAT(refusal(std::string("\xFF\xFE"
                                  "1\0\n\0",
                                  6)),
              HasSubstr("UTF-16"));
}

void add_pages_touched(BlockList& blocks, std::uint64_t offset, std::uint64_t bytes) {
  for (std::uint64_t at = offset; at < offset + bytes; at += 512) {
    if (at == offset || at % 8192 == 0) blocks.push_back(at / 8192);
  }
}

TEST(Trace, AnIologGivesThePagesThatItsReadsTouch) {
  std::mt19937_64 random(4);
  for (int i = 0; i < 300; ++i) {
    const std::string end = one_of(random, {"\n", "\r\n", " \n\n"});
    const std::string file = one_of(random, {"/dev/sdb", "my read 1 2", "a#b.0.0"});
    const bool timed = random() % 2 == 0;
    std::string text = one_of(random, {"", "\xEF\xBB\xBF"});
    const auto add = [&](const std::string& action) {
      text += fmt::format("{}{} {}{}", timed ? std::to_string(random() % 999) + ' ' : "", file,
                          action, end);
    };
    BlockList blocks;
    std::uint64_t others = 0;
    for (std::uint64_t runs = 1 + (random() % 2); runs > 0; --runs) {
      text += fmt::format("fio version {} iolog{}", timed ? 3 : 2, end);
      for (const char* action : {"add", "open"}) add(action);
      for (int line = 0; line < 10; ++line) {
        const std::uint64_t offset = 512 * (random() % 999);
        const std::uint64_t bytes = 512 * (1 + (random() % 40));
        const bool reads = line == 0 || random() % 2 == 0;
        add(fmt::format("{} {} {}", reads ? "read" : one_of(random, {"write", "sync", "trim"}),
                        offset, bytes));
        others += reads ? 0 : 1;
        if (reads) add_pages_touched(blocks, offset, bytes);
      }
      add("close");
    }
    std::istringstream input(text);
    const Trace trace = parse_trace(input, "t");
    ASSERT_EQ(pages_of(trace, 8192, UINT64_MAX).blocks, blocks) << text;
    ASSERT_EQ(trace.skipped, others);
  }
}

TEST(Trace, ABadIologNamesTheLineAndTheCause) {
  for (const auto& [line, cause] : {std::pair("a read 0", "expected a file, an action"),
                                    {"a raed 0 1", "none of fio's"},
                                    {"a read 1 18446744073709551615", "length is not valid"},
                                    {"fio version 4 iolog", "versions 2 and 3"}}) {
    EXPECT_THAT(refusal(std::string("fio version 2 iolog\na read 0 1\n") + line),
                testing::AllOf(HasSubstr("t line 3: "), HasSubstr(cause)));
  }
  EXPECT_THAT(refusal("fio version 3 iolog\na read 0 1"), HasSubstr("begins with a time"));
  EXPECT_THAT(refusal("fio version 2 iolog\na write 0 1"), HasSubstr("no reads, and 1 other"));
  EXPECT_THAT(refusal("fio version 2 iolog\na read 0 9999999999999999"), HasSubstr("at most"));
  const std::string name =
      std::string(39, 'a') + "\xE2\x82\xAC";  // It straddles the excerpt's end.
  EXPECT_THAT(refusal("fio version 2 iolog\n" + name + " read 0"), HasSubstr(name + "'"));
}

TEST(Trace, PastTheLimitIsRefusedUnread) {
  const pageio::test::TempDir dir;
  pageio::test::write_text(dir / "big", "");
  std::filesystem::resize_file(dir / "big", max_trace_bytes + 1);
  EXPECT_THAT([&] { read_trace(dir / "big"); },
              testing::ThrowsMessage<std::runtime_error>(HasSubstr("at most 4GiB")));
}

// The file, whether it writes, the offset and the length.
using Request = std::tuple<std::uint32_t, bool, std::uint64_t, std::uint64_t>;

std::vector<Request> requests_in(const std::string& text, TraceOptions options = {}) {
  options.keeps_writes = true;
  std::vector<Request> all;
  for (const Trace::Request& each : trace_of(text, options).requests)
    all.emplace_back(std::uint32_t{each.file}, each.is_write != 0, each.offset, each.bytes);
  return all;
}

// Its arguments are the file, the offset and the length in bytes and in sectors, and words for the
// operation.
struct Spelling {
  const char* head;
  const char* line;
  const char* columns = nullptr;
  std::optional<std::uint64_t> unit{};
};

const std::array spellings{
    Spelling{"", "128166372003061629,hm,{0},{5},{1},{2},1331"},
    Spelling{"device_id,opcode,offset,length,timestamp", "{0},{6},{1},{2},1577808000000626"},
    Spelling{"sep=;\n;;Our disks;;\n;;;;\ndevice_id;opcode;offset;length;timestamp",
             "{0};{6};{1};{2};7"},
    Spelling{"# ASU,LBA", R"("{0}";"{3}";"{2}";"{6}";"0,5";;)"},
    Spelling{"Input file sda.blktrace.0 added",
             "  8,{0}  1  7  0.000001 697  Q  {6}S {3} + {4} [a b]\n"
             "  8,{0}  1  8  0.000002 697  D  {6}S {3} + {4} [a b]\n"
             "  8,{0}  1  9  0.000002 697  Q  FWS [a b]\n  8,0 1 9 0.1 2 Q DS 8 + 8 [trim]"},
    // Only the issued requests, as grep ' D ' leaves them, among commands for the device itself.
    Spelling{"8,0 0 1 0.1 2 Q D 8 + 8 [fstrim]\n8,0 0 2 0.1 2 Q FWS [jbd2]",
             "8,{0} 1 8 0.2 697 D {6}M {3} + {4} (    1500) [a]\n"
             "8,0 1 9 0.3 5 D R 36 (12 00 00 00 24 00 ..) [smartd]\n"
             "8,0 1 10 0.4 5 D R 512 [smartd]"},
    Spelling{"strace: Process 9 attached",
             R"(p{7}64(3</d/a, b{0}>, "x, 1) = 2\"", 99999, {1}) = {2} <0.00001>)"},
    Spelling{"+++ exited with 0 +++",
             "[pid    41] 10:00:01.5 p{7}v2(1{0}, [{{iov_base=\"\"..., iov_len=4}}], 1, {1}, "
             "RWF_NOWAIT)   = {2}\n[pid 41] pread64(3, 0x7f, 1, 0) = -1 EIO (Input/output error)"},
    Spelling{"7  --- SIGURG {si_signo=SIGURG} ---",
             "7  1700000000.25 p{7}64(4</f{0}>(deleted),  <unfinished ...>\n"
             "8  1700000000.26 pread64(5</other>,  <unfinished ...>\n"
             "7  1700000000.27 <... p{7}64 resumed>\"\"..., 99999, {1}) = {2}\n"
             "8  1700000000.28 <... pread64 resumed>\"\", 8192, 0) = 0"},
    Spelling{"size\tname\tlbn\top", "{2}\t\"a\t{0}\"\t{3}\t{5}", "offset=3,size=1,op=4,file=2",
             512},
    Spelling{"", "{6}   {4} {1} {0}", "op=1,sectors=2,offset=3,file=4"}};

TEST(Trace, EveryFormatGivesTheRequestsThatWereWrittenInIt) {
  std::mt19937_64 random(5);
  for (std::size_t i = 0; i < 900; ++i) {
    const Spelling& spelling = spellings.at(i % spellings.size());
    const std::string end = one_of(random, {"\n", "\r\n", "\r", " \n\n"});
    std::string text = one_of(random, {"", "\xEF\xBB\xBF"}) + (spelling.head + end);
    std::vector<Request> written;
    // A few are longer than the pieces in which a trace is read.
    for (std::uint32_t count = 0; count < (i < 2 * spellings.size() ? 40'000U : 10U); ++count) {
      const std::uint32_t file = count < 3 ? count : one_of(random, {0U, 1U, 2U});
      const bool writes = random() % 2 == 0;
      const std::uint64_t sector = random() >> 24;
      const std::uint64_t sectors = 1 + (random() % 99);
      written.emplace_back(file, writes, 512 * sector, 512 * sectors);
      text += fmt::format(fmt::runtime(spelling.line), file, 512 * sector, 512 * sectors, sector,
                          sectors, writes ? "Write" : "Read", writes ? "W" : "R",
                          writes ? "write" : "read");
      text += end;
    }
    TraceOptions options{.unit_bytes = spelling.unit};
    if (spelling.columns != nullptr) options.columns = TraceColumns::parse(spelling.columns);
    ASSERT_TRUE(requests_in(text, options) == written) << text.substr(0, 2000);

    // Damage may be refused or not, but does no harm.
    text.resize(std::min<std::size_t>(text.size(), 1000));
    for (int harm = 0; harm < 5; ++harm)
      text[random() % text.size()] = text[random() % text.size()];
    EXPECT_THAT(refusal(text, options),
                testing::ContainsRegex("^(accepted|t[: ]|a trace may|--trace-unit)"));
  }
}

TEST(Trace, LinesAreCountedRightAcrossThePiecesThatAreRead) {
  for (const std::string start : {"", "1", "11"}) {
    std::string text = start;
    for (int line = 0; line < 400'000; ++line) text += "1\r\n";
    EXPECT_THAT(refusal(text + "x"), HasSubstr("line 400001:"));
  }
}

TEST(Trace, WhatCannotBeReadSaysWhatToDo) {
  EXPECT_THAT(refusal("time,lbn,size\n1,8,512\n"), HasSubstr("--trace-columns=offset=N"));
  EXPECT_THAT(refusal("\x1F\x8B\x08"), HasSubstr("compressed: use gzip -dc"));
  EXPECT_THAT(refusal("time,op,size,where,latency\n1,R,512,8192,7\n"), HasSubstr("fits none"));
  for (const std::string between : {"# A comment\n", ",,,,\n"}) {
    EXPECT_EQ(parse("time,op,lba,sectors,disk\n" + between + "5,R,16,8,1\n"), BlockList{1});
  }
  EXPECT_THAT(refusal("Day 1\n0,R,0,8192,1\n"), HasSubstr("put # before a title"));
  EXPECT_THAT(refusal("0 1\n", {.columns = TraceColumns::parse("offset=1,op=2")}),
              HasSubstr("0 is taken for a read"));
  EXPECT_THAT(refusal("0,R,0,8192,1\n0,R,81920,81"), HasSubstr("fewer than 5 columns"));
  EXPECT_THAT(refusal("8,0 1 1 0.1 7 Q R 8 + 8 [a]\n8,0 1 2 0."), HasSubstr("line 2"));
  EXPECT_EQ(parse("Working... pread64(3, \"\", 9, 8192) = 9\n"), BlockList{1});
  EXPECT_THAT(refusal("0,W,0,512,1\n"), HasSubstr("--trace-writes"));
  EXPECT_THAT(refusal("0,R,0,512,1\n0,R,1x9,512,2"),
              HasSubstr("line 2: '0,R,1x9,512,2': the offset"));
  EXPECT_THAT(refusal("0,R,0,512,1\n0,X,0,512,2"), HasSubstr("the operation, 'X'"));
  EXPECT_THAT(refusal("1,2\n", {.columns = TraceColumns::parse("offset=3")}),
              HasSubstr("no column 3"));
  const TraceOptions second{.columns = TraceColumns::parse("offset=2")};
  EXPECT_THAT(refusal("time,offset\n", second), HasSubstr("no reads"));
  EXPECT_THAT(refusal("Day 1,\n1,8192\n", second), HasSubstr("put # before it"));
  // Only the lines above a header can be titles.
  EXPECT_THAT(refusal("A title,\n1,8192\n", second), HasSubstr("put # before it"));
  EXPECT_THAT(refusal("R,\n1,8192\n", second), HasSubstr("put # before it"));
  EXPECT_THAT(refusal("time,offset\nn/a\n1,0\n", second), HasSubstr("line 2"));
  EXPECT_THAT(refusal("offset\nn/a\n0\n", {.columns = TraceColumns::parse("offset=1")}),
              HasSubstr("line 2"));
  // A spreadsheet's error value does not turn its row into a comment.
  EXPECT_THAT(refusal("# A title\n1,0\n#N/A,x\n", second), HasSubstr("line 3"));
  for (const char* bad : {"size=1", "offset=0", "offset", "offset=1,offset=2", "offset=1,lba=2"})
    EXPECT_FALSE(TraceColumns::parse(bad)) << bad;
}

TEST(Trace, AHeaderNamesTheColumnsAndTheirUnits) {
  using Unit = std::pair<const char*, std::uint64_t>;
  constexpr std::array units{Unit("", 1),          Unit("_bytes", 1),    Unit("_kb", 1024),
                             Unit(" (KiB)", 1024), Unit("Sectors", 512), Unit("_4k", 4096)};
  std::mt19937_64 random(9);
  for (int i = 0; i < 300; ++i) {
    const auto [of_offset, offset_unit] = units.at(random() % units.size());
    const auto [of_size, size_unit] = units.at(random() % units.size());
    const std::string gap = one_of(random, {",", ";", "\t", " | "});
    const bool is_psql = gap == " | ";
    const char* fraction = one_of(random, {"", ".0"});
    std::string text = fmt::format("time{0}size{1}{0}offset{2}\n{3}", gap, of_size, of_offset,
                                   is_psql ? "---+---+---\n" : "");
    BlockList blocks;
    for (int row = 0; row < 5; ++row) {
      const std::uint64_t offset = 4096 * (random() % 100'000);
      const std::uint64_t bytes = 4096 * (1 + (random() % 8));
      add_pages_touched(blocks, offset, bytes);
      text += fmt::format("{1}{0}{2}{4}{0}{3}{4}\n", gap, row, bytes / size_unit,
                          offset / offset_unit, fraction);
    }
    ASSERT_EQ(parse(text + (is_psql ? "(5 rows)\n" : "")), blocks) << text;
  }
  EXPECT_EQ(parse("offset,size\n\"16,384\",8.192e+03\n"), BlockList{2});
  EXPECT_EQ(parse("offset;size\n16 384;1\n"), BlockList{2});
  for (const char* one : {"block\n2.0\n", ",block\n0,2\n", " block\n-------\n     2\n(1 row)\n",
                          "block,is_write\n2,f\n3,t\n"})
    EXPECT_EQ(parse(one), BlockList{2}) << one;
  EXPECT_EQ(parse("block,nblocks\n2,2\n"), (BlockList{2, 3}));
  EXPECT_EQ(trace_of("relname,blkno\na,1\nb,1\n").files, 2);
  EXPECT_THAT(notes_on(trace_of("block,count\n2,2\n"), {}),
              testing::Contains(HasSubstr("'count'")));
  EXPECT_THAT(refusal("offset;size\n16 38;1\n"), HasSubstr("is not a whole number"));
  EXPECT_THAT(refusal("offset_furlongs,size\n1,1\n"), HasSubstr("'offset_furlongs' is not clear"));
  EXPECT_THAT(refusal("offset,lba\n1,1\n"), HasSubstr("seem to mean the same"));
  EXPECT_THAT(refusal("offset;size\n8.000;1\n"), HasSubstr("may have a decimal mark"));
  EXPECT_THAT(refusal("offset,size\n1.23E+11,1\n"), HasSubstr("rounded by a spreadsheet"));
}

TEST(Trace, StraceLeavesOutLogsAndSaysWhatItCannotSee) {
  const Trace trace = trace_of(R"(7 pread64(3</d/pg_wal/0001>, ""..., 8192, 0) = 8192
7 pread64(4</d/base/5/1>, ""..., 24576, 0) = 24576
7 pread64(5</d/base/5/2>, ""..., 8192, 0) = 8192
7 io_uring_enter(6, 1, 0, 0, NULL, 8) = 1
)");
  EXPECT_EQ(trace.requests.size(), 2);
  EXPECT_THAT(notes_on(trace, {}), testing::IsSupersetOf({HasSubstr("75.0%  /d/base/5/1"),
                                                          HasSubstr("logs are left out"),
                                                          HasSubstr("the program used io_uring")}));
}

TEST(Trace, TwoQuotesInAQuotedCellStandForOne) {
  EXPECT_THAT(trace_of("file,offset\n\"a,\"\"b\"\"\",0\n\"a,\"\"b\",0\n").file_names,
              testing::ElementsAre("a,\"b\"", "a,\"b"));
}

TEST(Trace, ASpreadsheetsSeparatorLineDecides) {
  const TraceOptions first{.columns = TraceColumns::parse("offset=1")};
  EXPECT_THAT(requests_in("sep=,\noffset,note\n512,a;b\n", first),
              testing::ElementsAre(Request(0, false, 512, 1)));
}

TEST(Trace, AProgramsOutputAmongItsCallsLosesNoneInSilence) {
  EXPECT_EQ(parse("step(1) pread64(3, \"\", 9, 8192) = 9\n"
                  "write(2, \"pread64(3, 9, 0) = 9 \", 21) = 21\n"),
            BlockList{1});
  const std::string whole = "pread64(3</a>, \"\", 9, 0) = 9\nx = 1\n";
  EXPECT_THAT(trace_of(whole).caveats, testing::IsEmpty());
  for (const char* cut : {"strace: Process 7 attached", " <unfinished ...>"}) {
    EXPECT_THAT(trace_of(whole + "pread64(3</a>, " + cut + "\n\"\", 9, 8192)  = 9\n").caveats,
                testing::ElementsAre(HasSubstr("cut in two")));
  }
}

TEST(Trace, TheNotesNameEachGuessOnce) {
  const auto notes = [](const std::string& text, const TraceOptions& options) {
    return notes_on(trace_of(text, options), options);
  };
  EXPECT_THAT(
      notes("0 0\n8 1\n16 0\n", {.columns = TraceColumns::parse("offset=1,op=2")}),
      testing::ElementsAre("the trace is a table: taking 2 reads, and skipping 1 other operation",
                           "--trace-writes would take its 1 write too",
                           HasSubstr("--trace-unit=512"), HasSubstr("0 is taken for a read")));
  EXPECT_THAT(notes("read(3, \"\", 9) = 9\npread64(3, \"\", 9, 0) = 9\n", {}),
              testing::ElementsAre(HasSubstr("taking 1 read,"), HasSubstr("plain read"),
                                   HasSubstr("strace -y")));
}

TEST(Trace, PackingKeepsWhichPagesAreTheSameAndWhichAreNeighbours) {
  std::mt19937_64 random(6);
  Trace trace{.files = 2};
  for (int i = 0; i < 300; ++i) {
    trace.requests.push_back({.offset = (((random() % 9) << 40) + (random() % 60)) * 8192,
                              .bytes = 1,
                              .file = random() % 2 == 0,
                              .is_write = 0});
  }
  const BlockList packed = pages_of(trace, 8192, 1000).blocks;
  EXPECT_LT(std::ranges::max(packed), 3 * std::set(packed.begin(), packed.end()).size());
  for (std::size_t a = 0; a < packed.size(); ++a) {
    for (std::size_t b = 0; b < packed.size(); ++b) {
      const Trace::Request& first = trace.requests[a];
      const Trace::Request& second = trace.requests[b];
      for (const std::uint64_t step : {0U, 1U, 2U}) {
        ASSERT_EQ(packed[a] + step == packed[b],
                  first.file == second.file && first.offset + (step * 8192) == second.offset);
      }
    }
  }
}

}  // namespace
}  // namespace aiobench
