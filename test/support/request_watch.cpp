#include "support/request_watch.hpp"

#include <algorithm>

namespace pageio::test {

RequestWatch::RequestWatch(std::size_t page_bytes, BlockNumber shared_pages, bool repairs)
    : page_bytes_(page_bytes), repairs_(repairs), durable_(shared_pages) {
  tap_.keeps_requests = false;
  tap_.announces = true;
  tap_.on_submit = [this](const IoRequest& request) { on_submit(request); };
  tap_.on_completion = [this](const IoRequest& request, const IoCompletion& completion) {
    on_completion(request, completion);
  };
}

std::vector<Label> RequestWatch::labels_in(const IoRequest& request) {
  std::vector<Label> labels;
  if (request.operation != IoOperation::write) return labels;
  std::uint64_t start = request.offset;  // After a short write, it may lie within a page.
  for (const IoSegment& segment : request.segments) {
    for (std::uint64_t at = -start % page_bytes_; at < segment.bytes; at += page_bytes_) {
      const Label label = Label::in(tap_.memory.subspan(segment.offset + at));
      if (label.version == 0 && repairs_) continue;  // A repair puts zeros back.
      labels.push_back(label);
      if (labels.back().block != (start + at) / page_bytes_) broken_rule_ = "a misplaced write";
    }
    start += segment.bytes;
  }
  return labels;
}

void RequestWatch::on_submit(const IoRequest& request) {
  const os::Lock lock(mutex_);
  for (const Label& label : labels_in(request)) {
    if (label.version > log_durable_) broken_rule_ = "invariant 8: a page went before its log";
    if (!writing_.emplace(PageName{label.table, label.block}, label.version).second) {
      broken_rule_ = "invariant 9: two writes at once";
    }
  }
  if (request.operation == IoOperation::sync && written_.contains(request.file.id)) {
    syncing_[request.id.slot] = written_[request.file.id];
  }
}

void RequestWatch::on_completion(const IoRequest& request, const IoCompletion& completion) {
  const os::Lock lock(mutex_);
  for (const Label& label : labels_in(request)) {
    const auto started = writing_.extract({label.table, label.block});
    if (!started || started.mapped() != label.version)
      broken_rule_ = "invariant 9: a write changed";
    if (label.table == 0 && completion.bytes > (label.block * page_bytes_) - request.offset) {
      Versions& written = written_.try_emplace(request.file.id, durable_.size()).first->second;
      written.at(label.block) = label.version;
    }
  }
  if (request.operation != IoOperation::sync) return;
  if (const auto synced = syncing_.extract(request.id.slot); synced && completion.error == 0) {
    std::ranges::transform(durable_, synced.mapped(), durable_.begin(), std::ranges::max);
  }
}

RequestWatch::Versions RequestWatch::durable_versions() const {
  const os::Lock lock(mutex_);
  return durable_;
}

void RequestWatch::throw_what_was_seen() const {
  const os::Lock lock(mutex_);
  require(broken_rule_ == nullptr, broken_rule_);
}

}  // namespace pageio::test
