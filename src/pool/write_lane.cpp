#include "pool/write_lane.hpp"

#include <algorithm>

#include "io/batch.hpp"
#include "os/limits.hpp"
#include "pool/latch.hpp"
#include "pool/open_file.hpp"

namespace pageio::detail {
namespace {

using namespace state;

// A frame that is `writing` keeps its file open.
OpenFile& file_of(const PageSighting& page) { return static_cast<OpenFile&>(*page.file); }

}  // namespace

WriteLane::WriteLane(FrameStore& store, Io& io, PageMemory::Area area)
    : store_(store),
      io_(io),
      area_offset_(store.memory().offset_of(area)),
      faults_(PageMemory::area_bytes / store.page_bytes()) {
  pages_.reserve(faults_.size());
  tickets_.reserve(faults_.size());
}

bool WriteLane::add(const PageSighting& page) {
  Frame& frame = *page.frame;
  const auto wanted = [&](FrameState word) {
    return (word & (mapped | dirty | writing)) == (mapped | dirty) && frame.file == page.file &&
           frame.block == page.block;
  };
  const bool taken = wanted(frame.update(
      [&](FrameState word) { return wanted(word) ? (word | writing) & ~dirty : word; }));
  if (taken) {
    const std::uint64_t offset = area_offset_ + (pages_.size() * store_.page_bytes());
    std::ranges::copy(store_.bytes_of(frame), &store_.memory().bytes()[offset]);
    pages_.push_back(page);
  }
  relinquish(frame, one_sharer);
  return taken;
}

Result<void> WriteLane::flush() {
  submit();
  for (const Ticket ticket : tickets_) io_.wait(ticket);

  Result<void> outcome;
  for (std::size_t i = 0; i < pages_.size(); ++i) {
    OpenFile& file = file_of(pages_[i]);
    file.after_write();
    if (faults_[i] && outcome) outcome = file.error(faults_[i].code(), "write", pages_[i].block);
    relinquish(*pages_[i].frame, writing, faults_[i] ? dirty : 0);
  }
  pages_.clear();
  tickets_.clear();
  return outcome;
}

void WriteLane::submit() {
  const std::uint64_t page_bytes = store_.page_bytes();
  const std::uint64_t size_limit = os::file_size_limit();
  Batch batch(io_);
  for (std::size_t first = 0, end = 0; first < pages_.size(); first = end) {
    const PageSighting& page = pages_[first];
    do {
      faults_[end++] = Errc::closed;
    } while (end < pages_.size() && end - first < max_request_pages &&
             pages_[end].file == page.file && pages_[end].block == page.block + (end - first));

    if ((page.block + (end - first)) * page_bytes > size_limit) {
      std::ranges::fill(std::span(faults_).subspan(first, end - first), Fault(EFBIG));
      continue;
    }
    file_of(page).before_write(page.block + (end - first));
    if (!batch.begin(IoOperation::write, file_of(page).target(), page.block * page_bytes, *this)) {
      continue;
    }
    for (std::size_t i = first; i < end; ++i) batch.add_page(area_offset_ + (i * page_bytes));
    tickets_.push_back(batch.ticket());
    batch.commit();
  }
  batch.submit(Batch::Then::wait);
}

void WriteLane::finished(const Transfer& transfer) noexcept {
  transfer.for_each_outcome([&](std::uint64_t offset, Fault fault) {
    faults_[(offset - area_offset_) / store_.page_bytes()] = fault;
  });
}

}  // namespace pageio::detail
