#include "observe/rebuilt/use_log.h"

#include <algorithm>
#include <cstring>
#include <mutex>

#include "compiler/interface.h"

namespace mapsan::rebuilt {
namespace {

// How many of the first states have these noted bits. It takes the bits away from them.
std::size_t take_leading(std::span<std::uint8_t> states, std::uint8_t noted) {
  constexpr std::uint64_t kEach = 0x0101010101010101;
  std::size_t count = 0;
  for (std::uint64_t eight = 0; count + sizeof eight <= states.size(); count += sizeof eight) {
    std::memcpy(&eight, &states[count], sizeof eight);
    if ((eight & (kNotedBits * kEach)) != noted * kEach) break;
    eight ^= noted * kEach;
    if (noted != 0) std::memcpy(&states[count], &eight, sizeof eight);
  }
  for (; count < states.size() && (states[count] & kNotedBits) == noted; ++count) {
    if (noted != 0) states[count] ^= noted;
  }
  return count;
}

// Calls `visit` with each stretch of the pair's device copy that has noted bits, and takes those away.
template <typename Visit>
void take_noted(WordStates& record, const CopyPair& pair, const Visit& visit) {
  const AnyRange copy = pair.range(true);
  AnyAddress at = copy.begin - (copy.begin.value() % WordStates::kWord);
  for (std::span<std::uint8_t> states = record.with_noted_bits(copy); !states.empty();) {
    const std::uint8_t noted = states.front() & kNotedBits;
    const std::size_t count = take_leading(states, noted);
    if (noted != 0) visit(copy.intersection({at, count * WordStates::kWord}), noted);
    at = at + (count * WordStates::kWord);
    states = states.subspan(count);
  }
}

}  // namespace

void UseLog::forget(const CopyPair& pair) {
  take_noted(states_, pair, [](AnyRange /*stretch*/, std::uint8_t /*noted*/) {});
}

KernelUses& UseLog::of(CopyPair& pair) {
  if (KernelUses* known = pair.uses.load(std::memory_order_acquire)) return *known;
  const AnyRange storage = pair.range(pair.is_exchanged);
  auto made =
      std::make_shared<KernelUses>(HostRange{HostAddress(storage.begin.value()), storage.size});
  const std::scoped_lock held(lock_);
  if (!pair.uses) pair.uses = made_.emplace_back(&pair, std::move(made)).second.get();
  return *pair.uses;
}

std::shared_ptr<const KernelUses> UseLog::take(CopyPair& pair) {
  take_noted(states_, pair, [&](AnyRange stretch, std::uint8_t noted) {
    KernelUses& uses = of(pair);
    const HostRange on_host{uses.read.storage().begin + (stretch.begin - pair.places[1]),
                            stretch.size};
    if ((noted & kLoadIsNoted) != 0) uses.read.mark_alone(on_host);
    if ((noted & kStoreIsNoted) != 0) uses.written.mark_alone(on_host);
  });
  const std::scoped_lock held(lock_);
  const KernelUses* uses = pair.uses.exchange(nullptr);
  const auto found =
      std::ranges::find_if(made_, [&](const auto& each) { return each.second.get() == uses; });
  return found == made_.end() ? nullptr : found->second;
}

void UseLog::clear() {
  const std::scoped_lock held(lock_);
  for (const auto& [pair, uses] : made_) pair->uses = nullptr;
  made_.clear();
}

}  // namespace mapsan::rebuilt
