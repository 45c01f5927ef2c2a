#include "interpose/repeats.h"

#include <algorithm>
#include <atomic>
#include <boost/unordered/unordered_flat_map.hpp>
#include <map>
#include <memory>
#include <optional>
#include <utility>

#include "interpose/heap/tracking.h"
#include "interpose/stacks.h"

namespace mapsan {
namespace {

// A lease costs more than it saves in a program that keeps ending it.
constexpr std::uint32_t kWarmUp = 16;
constexpr std::uint32_t kLongestLease = 256;
constexpr std::size_t kMostLeases = 256;
constexpr std::size_t kMostRanges = 256;

enum class State : std::uint8_t { closed, idle, under_way };

struct Allowance {
  std::uint64_t allowed = 0;
  std::uint64_t used = 0;
};

struct Lease {
  Construct construct;
  // Of the local variables that it finds mapped. No event tells of their death.
  std::vector<Frame> frames;
  Allowance* of_site;
  std::uint32_t left = kLongestLease;
};

// What the runtime may look up for it: with padding, and a byte for a pointer.
HostRange surroundings(HostRange range) {
  const std::size_t padding = range.begin.value() % 8;
  return {range.begin - padding, std::max<std::size_t>(range.size, 1) + padding};
}

}  // namespace

// One thread's leases, which end together.
struct Lane {
  std::atomic<State> state = State::closed;
  // Not on the stack, which a kernel may leave by longjmp or cancellation.
  std::optional<Visit> visit;
  std::atomic<bool> ran = false;
  // Only the thread itself touches these.
  boost::unordered_flat_map<Signature, std::unique_ptr<Lease>> leases;
  std::map<const Site*, Allowance> allowances;
  // The storage that they name, under the session's lock.
  std::vector<HostRange> ranges;

  [[nodiscard]] bool meets(const Construct& kernel) const {
    return std::ranges::any_of(kernel.items, [&](const Item& item) {
      if (item.literal || item.is_private) return false;
      const HostRange named = surroundings(item.range);
      return std::ranges::any_of(ranges, [&](HostRange range) {
        return range.overlaps(named) || range.overlaps(item.pointer);
      });
    });
  }
};

namespace {
[[gnu::tls_model("initial-exec")]] thread_local constinit Lane* own = nullptr;
}  // namespace

Visit* Repeats::begin(Signature signature) {
  if (!own || own->state.load(std::memory_order_relaxed) != State::idle) return nullptr;
  const auto found = own->leases.find(signature);
  if (found == own->leases.end()) return nullptr;
  Lease& lease = *found->second;
  if (lease.left == 0 || lease.of_site->used >= lease.of_site->allowed ||
      !std::ranges::all_of(lease.frames, holds_return_address))
    return nullptr;
  Visit& visit = own->visit.emplace(lease.construct);
  visit.repeated = true;
  State expected = State::idle;
  if (!own->state.compare_exchange_strong(expected, State::under_way)) return nullptr;
  --lease.left;
  ++lease.of_site->used;
  return &visit;
}

bool Repeats::finish() {
  own->ran.store(true, std::memory_order_relaxed);
  State expected = State::under_way;
  return own->state.compare_exchange_strong(expected, State::idle);
}

std::uint64_t Repeats::take_count(const Site* site) {
  if (!own) return 0;
  const auto found = own->allowances.find(site);
  return found == own->allowances.end() ? 0 : std::exchange(found->second, {}).used;
}

Repeats::Unseen Repeats::make_way(const Construct* kernel) {
  Unseen unseen;
  const std::size_t ended = std::erase_if(open_, [&](Lane* lane) {
    // A thread's own launches follow one another, unless one is inside the other.
    const bool ends = !kernel || (lane == own ? lane->state != State::idle : lane->meets(*kernel));
    const bool under_way =
        (ends ? lane->state.exchange(State::closed) : lane->state.load()) == State::under_way;
    unseen.kernels_ran |= lane->ran.exchange(false) || under_way;
    if (ends && under_way && lane->visit) unseen.under_way.push_back(&*lane->visit);
    return ends;
  });
  if (!kernel) ++disturbances_;
  if (!kernel || ended > 0) calm_launches_ = 0;
  return unseen;
}

void Repeats::lease(Signature signature, const Plan& plan, std::uint64_t allowed) {
  if (calm_launches_ < kWarmUp) {
    ++calm_launches_;
    return;
  }
  if (!own) own = new Lane;
  if (own->state == State::closed) {
    own->leases.clear();
    own->ranges.clear();
    own->state = State::idle;
    open_.push_back(own);
  }
  Allowance& allowance = own->allowances[plan.construct.site];
  allowance.allowed = allowed;
  if (const auto known = own->leases.find(signature); known != own->leases.end()) {
    known->second->left = kLongestLease;
    return;
  }
  if (own->leases.size() >= kMostLeases || own->ranges.size() >= kMostRanges || plan.is_shared())
    return;
  std::vector<Frame> frames;
  for (const Step& step : plan.steps) {
    const Lifetime* lifetime = step.mapping ? step.mapping->lifetime.get() : nullptr;
    if (!lifetime || !lifetime->frame || step.phase != Phase::enter) continue;
    // Another thread's stack may be gone by the time that it is read.
    if (!is_on_own_stack(lifetime->frame->slot())) return;
    frames.push_back(*lifetime->frame);
  }
  for (const Step& step : plan.steps) {
    // The end of a block is an event only if it is watched, as those with a mapping are.
    if (!step.mapping && heap::tracks_malloc) heap::blocks.watch(step.range.begin);
    const HostRange range = surroundings(step.mapping ? step.mapping->host : step.range);
    if (std::ranges::find(own->ranges, range) == own->ranges.end()) own->ranges.push_back(range);
  }
  own->leases[signature] =
      std::make_unique<Lease>(Lease{plan.construct, std::move(frames), &allowance});
}

void Repeats::thread_exits() { delete std::exchange(own, nullptr); }

}  // namespace mapsan
