// FrameTurns describes what a Transit is for.
#include <pageio/detail/async.hpp>

#include <utility>

#include "pool/pool.hpp"

namespace pageio::detail {

Transit::Transit(std::shared_ptr<Pool> pool, bool has_turn) noexcept
    : pool_(std::move(pool)), has_turn_(has_turn) {
  pool_->async().turns.begin(*this);
}

Transit& Transit::operator=(Transit&& other) noexcept {
  const Transit previous(std::move(*this));
  pool_ = std::move(other.pool_);
  ended_before_ = other.ended_before_;
  has_turn_ = other.has_turn_;
  return *this;
}

Transit::~Transit() {
  if (pool_ && !pool_->in_forked_child()) pool_->async().turns.end(*this);
}

}  // namespace pageio::detail
