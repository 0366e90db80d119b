// The public conformance suite passes good methods, and names what is wrong with bad ones.
#include <unistd.h>

#include <pageio/conformance.hpp>
#include <pageio/simulated_disk.hpp>

#include "support/rig.hpp"

namespace pageio::test {
namespace {

TEST_P(EveryMethod, PassesTheConformanceSuite) {
  EXPECT_THAT(check_conformance({io, dir.path(), file_options.direct}), testing::IsEmpty());
  EXPECT_TRUE(is_empty(dir.path()));
}

// It does each request in `wait`, and may have one flaw.
class FlawedMethod final : public IoMethod {
 public:
  FlawedMethod(const MethodContext& context, std::string flaw)
      : memory_(context.memory), flaw_(std::move(flaw)), pending_(context.max_requests) {}

  void submit(std::span<const IoRequest> requests) override {
    const std::scoped_lock lock(mutex_);
    for (const IoRequest& request : requests) {
      pending_[request.id.slot] = request;
      submitters_[request.id.slot] = ::gettid();
    }
  }

  std::size_t poll(std::span<IoCompletion> /*out*/) override { return 0; }

  std::size_t wait(RequestId id, std::span<IoCompletion> out) override {
    const std::scoped_lock lock(mutex_);
    IoRequest request = pending_[id.slot];
    if (request.id != id) return 0;
    if (flaw_ != "repeats") pending_[id.slot].id.serial = ~0U;
    if (const auto& earlier = completions_[id.slot]; earlier && earlier->id == id) {
      out[0] = *earlier;  // Its memory is no longer ours.
      return 1;
    }
    if (flaw_ == "offset" && !request.segments.empty()) request.offset = 0;
    if (flaw_ == "no resize" && request.operation == IoOperation::resize)
      request.operation = IoOperation::sync;
    out[0] = perform(request, memory_);
    if (flaw_ == "needs its submitter" && submitters_[id.slot] != ::gettid())
      out[0] = {.id = id, .error = EFAULT};
    if (flaw_ == "hides errors") out[0].error = 0;
    if (flaw_ == "claims checks") out[0].checked = request.checks.pages;
    if (flaw_ == "repeats") completions_[id.slot] = out[0];
    return 1;
  }

 private:
  std::span<std::byte> memory_;
  std::string flaw_;
  std::mutex mutex_;
  std::vector<IoRequest> pending_;
  std::vector<std::optional<IoCompletion>> completions_{pending_.size()};
  std::vector<pid_t> submitters_ = std::vector<pid_t>(pending_.size());
};

TEST(Conformance, NamesTheRuleThatAMethodBreaks) {
  const TempDir folder(in_memory);
  const auto faults_with = [&](const char* flaw) {
    const MethodFactory factory = [=](const MethodContext& context) {
      return std::make_unique<FlawedMethod>(context, flaw);
    };
    return check_conformance({{.method_factory = factory}, folder.path()});
  };
  EXPECT_THAT(faults_with("none"), testing::IsEmpty());
  for (const auto& [flaw, rule] : {std::pair("repeats", "exactly one completion"),
                                   {"offset", "its part of the file"},
                                   {"no resize", "a resize makes"},
                                   {"needs its submitter", "outlives the thread"},
                                   {"hides errors", "a failure is reported"},
                                   {"claims checks", "checked pages is true"}}) {
    EXPECT_THAT(faults_with(flaw), testing::Contains(HasSubstr(rule))) << flaw;
  }
}

TEST(Conformance, HoldsForASimulatedDiskWithPassingFaults) {
  const TempDir folder(in_memory);
  const SimulatedDisk disk;
  for (const DiskFault fault :
       {DiskFault::interruption, DiskFault::short_transfer, DiskFault::delay}) {
    disk.set_fault_rate(fault, 0.1);
  }
  EXPECT_THAT(check_conformance({{.method_factory = disk.method_factory()}, folder.path()}),
              testing::IsEmpty());
}

}  // namespace
}  // namespace pageio::test
