// The threads of a simulated history. They take the model's steps, and those that only the
// simulation has: Asio's operations, and streams over files that are being cut and closed.
#pragma once

#include <set>
#include <system_error>

#include "support/history.hpp"

namespace pageio::sim {

class Callers {
 public:
  Callers(test::History& history, const test::HistoryOptions& options);

  // Has each thread take its share of `steps`.
  void run(std::size_t steps);

  // Calls may fail with these, and with no others.
  std::set<std::error_code> allowed_errors;

 private:
  void take_step(std::size_t thread);
  void scan_any_file();
  void use_pages_asynchronously();
  void scan_asynchronously();

  // Another thread's file may be shorter than the caller thinks, or closed.
  void judge(std::error_code code, std::size_t table) const;
  [[nodiscard]] std::size_t any_table() const;
  [[nodiscard]] BlockNumber any_block(std::size_t table) const;
  [[nodiscard]] ReadStream any_stream(std::size_t table, std::vector<BlockNumber>& blocks) const;

  test::History& history_;
  const test::HistoryOptions& options_;
  const bool uses_asio_;
};

}  // namespace pageio::sim
