// The public handles on tapes and their set.
#include <pageio/tape.hpp>

#include <tuple>
#include <utility>

#include "base/errors.hpp"
#include "os/cancellation.hpp"
#include "tape/tape_impl.hpp"

namespace pageio {
namespace {

// Calls `use(*part)`, if there is one and it belongs to this process. Holding off the thread's
// cancellation takes longer than copying a small record, so that is left to the callee.
template <class Pointer, class Use>
auto if_usable(const Pointer& part, Use use) -> decltype(use(*part)) {
  if (!part) return Error(Errc::closed);
  if (part->in_forked_child()) return Error(Errc::wrong_process);
  return use(*part);
}

}  // namespace

Tape::Tape() noexcept = default;
Tape::Tape(Tape&& other) noexcept = default;

Tape& Tape::operator=(Tape&& other) noexcept {
  Tape previous(std::move(other));
  impl_.swap(previous.impl_);
  return *this;
}

Tape::~Tape() {
  const os::NoCancellation no_cancellation;
  if (impl_ && impl_->in_forked_child()) std::ignore = impl_.release();
  impl_.reset();
}

Result<void> Tape::append(std::span<const std::byte> bytes) {
  return if_usable(impl_, [&](detail::TapeImpl& impl) { return impl.append(bytes); });
}

Result<void> Tape::rewind(TapeReading how) {
  return if_usable(impl_, [&](detail::TapeImpl& impl) { return impl.rewind(how); });
}

Result<std::size_t> Tape::read(std::span<std::byte> into) {
  return if_usable(impl_, [&](detail::TapeImpl& impl) { return impl.read(into); });
}

std::uint64_t Tape::size_bytes() const noexcept { return impl_ ? impl_->size_bytes() : 0; }
std::uint64_t Tape::position_bytes() const noexcept { return impl_ ? impl_->position() : 0; }

Result<TapeSet> TapeSet::open(const TapeSetOptions& options) {
  const os::NoCancellation no_cancellation;
  auto impl = detail::or_out_of_memory([&] { return detail::TapeSetImpl::open(options); });
  if (!impl) return impl.error();
  TapeSet set;
  set.impl_ = *std::move(impl);
  return set;
}

Result<Tape> TapeSet::create_tape() const {
  return if_usable(impl_, [&](const detail::TapeSetImpl& /*set*/) -> Result<Tape> {
    Tape tape;
    tape.impl_ = std::make_unique<detail::TapeImpl>(impl_);
    return tape;
  });
}

EffectiveSettings TapeSet::effective() const {
  return impl_ ? impl_->effective() : EffectiveSettings();
}

TapeSetStats TapeSet::stats() const {
  return impl_ && !impl_->in_forked_child() ? impl_->stats() : TapeSetStats();
}

}  // namespace pageio
