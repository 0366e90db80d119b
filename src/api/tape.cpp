// The public handles on tapes and their set.
#include <pageio/tape.hpp>

#include <tuple>
#include <utility>

#include "base/errors.hpp"
#include "tape/tape_impl.hpp"

namespace pageio {
namespace {

// Calls `use(*part)`, if there is one and it belongs to this process.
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
  reel_.swap(previous.reel_);
  return *this;
}

Tape::~Tape() {
  if (reel_ && reel_->in_forked_child()) std::ignore = reel_.release();
}

Result<void> Tape::append(std::span<const std::byte> bytes) {
  return if_usable(reel_, [&](detail::Reel& reel) { return reel.append(bytes); });
}

Result<void> Tape::rewind(TapeReading how) {
  return if_usable(reel_, [&](detail::Reel& reel) { return reel.rewind(how); });
}

Result<std::size_t> Tape::read(std::span<std::byte> into) {
  return if_usable(reel_, [&](detail::Reel& reel) { return reel.read(into); });
}

std::uint64_t Tape::size_bytes() const noexcept { return reel_ ? reel_->size_bytes() : 0; }
std::uint64_t Tape::position_bytes() const noexcept { return reel_ ? reel_->position() : 0; }

Result<TapeSet> TapeSet::open(const TapeSetOptions& options) {
  auto deck = detail::or_out_of_memory([&] { return detail::TapeDeck::open(options); });
  if (!deck) return deck.error();
  TapeSet set;
  set.deck_ = *std::move(deck);
  return set;
}

Result<Tape> TapeSet::create_tape() const {
  return if_usable(deck_, [&](const detail::TapeDeck& /*deck*/) -> Result<Tape> {
    Tape tape;
    tape.reel_ = std::make_unique<detail::Reel>(deck_);
    return tape;
  });
}

EffectiveSettings TapeSet::effective() const {
  return deck_ ? deck_->effective() : EffectiveSettings();
}

TapeSetStats TapeSet::stats() const {
  return deck_ && !deck_->in_forked_child() ? deck_->stats() : TapeSetStats();
}

}  // namespace pageio
