#include "interpose/repeats.h"

#include <algorithm>
#include <atomic>
#include <boost/unordered/unordered_flat_map.hpp>
#include <memory>
#include <utility>

#include "interpose/stacks.h"

namespace mapsan {
namespace {

// A lease costs more than it saves in a program that keeps ending it.
constexpr std::uint32_t kWarmUp = 16;
constexpr std::size_t kMostLeases = 256;
constexpr std::size_t kMostRanges = 256;

constexpr std::uintptr_t kClosed = 0;
constexpr std::uintptr_t kIdle = 1;

struct Lease {
  Construct construct;
  // Of the local variables that it finds mapped. No event tells of their death.
  std::vector<Frame> frames;
  std::uint32_t left = 0;
};

// What the runtime may look up for it: with padding, and a byte for a pointer.
HostRange surroundings(HostRange range) {
  const std::size_t padding = range.begin.value() % 8;
  return {range.begin - padding, std::max<std::size_t>(range.size, 1) + padding};
}

}  // namespace

// One thread's leases, which end together.
struct Lane {
  // kClosed, kIdle, or the visit that is under way.
  std::atomic<std::uintptr_t> state = kClosed;
  std::atomic<bool> ran = false;
  // Only the thread itself touches these.
  boost::unordered_flat_map<Signature, std::unique_ptr<Lease>> leases;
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

const Construct* Repeats::leased(Signature signature) {
  if (!own || own->state.load(std::memory_order_relaxed) != kIdle) return nullptr;
  const auto found = own->leases.find(signature);
  if (found == own->leases.end()) return nullptr;
  Lease& lease = *found->second;
  if (lease.left == 0 || !std::ranges::all_of(lease.frames, holds_return_address)) return nullptr;
  --lease.left;
  return &lease.construct;
}

bool Repeats::begin(Visit& visit) {
  std::uintptr_t expected = kIdle;
  return own->state.compare_exchange_strong(expected, reinterpret_cast<std::uintptr_t>(&visit));
}

bool Repeats::finish(Visit& visit) {
  own->ran.store(true, std::memory_order_relaxed);
  auto expected = reinterpret_cast<std::uintptr_t>(&visit);
  return own->state.compare_exchange_strong(expected, kIdle);
}

Repeats::Unseen Repeats::make_way(const Construct* kernel) {
  Unseen unseen;
  const std::size_t ended = std::erase_if(open_, [&](Lane* lane) {
    // A thread's own launches follow one another, unless one is inside the other.
    const bool ends = !kernel || (lane == own ? lane->state != kIdle : lane->meets(*kernel));
    const std::uintptr_t state = ends ? lane->state.exchange(kClosed) : lane->state.load();
    unseen.kernels_ran |= lane->ran.exchange(false) || state != kIdle;
    if (ends && state != kIdle) unseen.under_way.push_back(reinterpret_cast<Visit*>(state));
    return ends;
  });
  if (!kernel) ++disturbances_;
  if (!kernel || ended > 0) calm_launches_ = 0;
  return unseen;
}

std::uint32_t* Repeats::lease(Signature signature, const Plan& plan) {
  if (calm_launches_ < kWarmUp) {
    ++calm_launches_;
    return nullptr;
  }
  if (!own) own = new Lane;
  if (own->state == kClosed) {
    own->leases.clear();
    own->ranges.clear();
    own->state = kIdle;
    open_.push_back(own);
  }
  const auto known = own->leases.find(signature);
  const bool full = own->leases.size() >= kMostLeases || own->ranges.size() >= kMostRanges;
  if ((known == own->leases.end() && full) || plan.is_shared()) return nullptr;
  std::vector<Frame> frames;
  for (const Step& step : plan.steps) {
    const Lifetime* lifetime = step.mapping ? step.mapping->lifetime.get() : nullptr;
    if (!lifetime || !lifetime->frame || step.phase != Phase::enter) continue;
    // Another thread's stack may be gone by the time that it is read.
    if (!is_on_own_stack(lifetime->frame->slot())) return nullptr;
    frames.push_back(*lifetime->frame);
  }
  if (known != own->leases.end()) return &known->second->left;
  for (const Step& step : plan.steps) {
    const HostRange range = surroundings(step.mapping ? step.mapping->host : step.range);
    if (std::ranges::find(own->ranges, range) == own->ranges.end()) own->ranges.push_back(range);
  }
  auto& lease = own->leases[signature] =
      std::make_unique<Lease>(Lease{plan.construct, std::move(frames)});
  return &lease->left;
}

void Repeats::thread_exits() { delete std::exchange(own, nullptr); }

}  // namespace mapsan
