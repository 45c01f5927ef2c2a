#include "observe/iterations/shared_accesses.h"

#include <cstring>

#include "observe/iterations/full_test.h"
#include "observe/rebuilt/observer.h"

namespace mapsan::rebuilt {
namespace {

constexpr auto kRelaxed = std::memory_order_relaxed;
constexpr std::size_t kWordBytes = WordStates::kWord;

// The quick tests answer only where the full one would find nothing.

[[gnu::always_inline]] inline bool is_private(const void* address) {
  const AnyAddress at(address);
  return watched.order.now == 0 ||
         (at < watched.order.stack_top && at >= AnyAddress(__builtin_dwarf_cfa()) &&
          !watched.order.shared.contains(at));
}

[[gnu::always_inline]] inline bool is_earlier(Stamp stamp) {
  const OrderSummary& order = watched.order;
  return stamp < order.floor || stamp - order.ordered_first < order.ordered_count;
}

[[gnu::always_inline]] inline bool is_ordered(Stamp stamp) {
  return stamp == watched.order.now || is_earlier(stamp);
}

[[gnu::always_inline]] inline bool load_quickly(LastUse& use, const void* pc) {
  const OrderSummary& order = watched.order;
  if (!is_ordered(use.change.load(std::memory_order_acquire).plain_stamp())) return false;
  const Stamp load = use.load.load(kRelaxed).plain_stamp();
  Stamp kept = order.now;
  if (load >= order.floor) {
    if (load == order.several[0] || load == order.now || load == order.floor) return true;
    if (load - order.siblings_first < order.now - order.siblings_first) {
      kept = order.several[0];
    } else if (!is_earlier(load)) {
      return load == order.several[1] || load == order.several[2] || load == order.several[3];
    }
  }
  use.load.store({kept, AnyAddress(pc).value(), false}, kRelaxed);
  return true;
}

// Another thread must not see the new record with the old value. It would take its own store of the same value for
// a change.
template <typename Value>
[[gnu::always_inline]] inline bool store_quickly(LastUse& use, void* address, Value value,
                                                 const void* pc) {
  const Stamp change = use.change.load(std::memory_order_acquire).plain_stamp();
  if (watched.order.is_repeated || !is_ordered(change) ||
      !is_ordered(use.load.load(kRelaxed).plain_stamp()))
    return false;
  watched.note_store(AnyAddress(address));
  auto* place = static_cast<Value*>(address);
  const bool changes = __atomic_load_n(place, __ATOMIC_RELAXED) != value;
  if (changes) __atomic_store_n(place, value, __ATOMIC_RELAXED);
  (changes ? use.change : use.load)
      .store({watched.order.now, AnyAddress(pc).value(), true}, std::memory_order_release);
  return true;
}

// The quick tests take no lock, so two threads that use a word at the same moment may miss each other. Threads that
// wait for the same new page of records do just that.
[[gnu::always_inline]] inline LastUse* quick_use(const void* address) {
  LastUse* use = watched.quick ? watched.quick->find(AnyAddress(address).value()) : nullptr;
  return use && (use->load.load(kRelaxed) != UseRecord() ||
                 use->change.load(kRelaxed) != UseRecord())
             ? use
             : nullptr;
}

// Returns whether there is anything to check.
[[gnu::always_inline]] inline bool begin_check(const void* address) {
  if (is_private(address)) return false;
  watched.catch_up();
  return true;
}

template <typename Value>
[[gnu::always_inline]] inline void store(void* address, Value value, const char* note,
                                         std::uint32_t* place) {
  const void* pc = __builtin_return_address(0);
  if (!begin_check(address)) return;
  LastUse* use = quick_use(address);
  if (!use || !store_quickly(*use, address, value, pc))
    test_fully(address, sizeof value, kStore, &value, note, pc, true);
  if (*place == 0) *place = UseRecord(0, AnyAddress(pc).value(), true).lower_half();
}

}  // namespace

void shared_load(const void* address, const char* note, std::uint32_t* place) {
  const void* pc = __builtin_return_address(0);
  if (!begin_check(address)) return;
  LastUse* use = quick_use(address);
  if (!use || !load_quickly(*use, pc))
    test_fully(address, kWordBytes, kRead, nullptr, note, pc, true);
  if (*place == 0) *place = UseRecord(0, AnyAddress(pc).value(), false).lower_half();
}

void shared_store(void* address, std::uint32_t value, const char* note, std::uint32_t* place) {
  store(address, value, note, place);
}

void shared_store8(void* address, std::uint64_t value, const char* note, std::uint32_t* place) {
  store(address, value, note, place);
}

void shared_bytes(const void* address, std::size_t size, unsigned how, const void* values,
                  const char* note, const void* pc) {
  if (!begin_check(address)) return;
  auto* at = static_cast<std::byte*>(const_cast<void*>(address));
  const auto* from = static_cast<const std::byte*>(values);
  const bool is_store = is_storing(how);
  const bool fills = (how & kFills) != 0;
  const bool may_be_quick =
      (how & kAtomic) == 0 && AnyAddress(at).value() % kWordBytes == 0 &&
      (!is_store || fills ||
       (from && !AnyRange{AnyAddress(at), size}.overlaps({AnyAddress(from), size})));
  for (; may_be_quick && size >= kWordBytes; at += kWordBytes, size -= kWordBytes) {
    std::uint32_t value = 0;
    if (is_store)
      fills ? std::memset(&value, static_cast<int>(*from), kWordBytes)
            : std::memcpy(&value, from, kWordBytes);
    LastUse* use = quick_use(at);
    if (!use || !(is_store ? store_quickly(*use, at, value, pc) : load_quickly(*use, pc)))
      test_fully(at, kWordBytes, how, from, note, pc, true);
    if (is_store && !fills) from += kWordBytes;
  }
  if (size > 0) test_fully(at, size, how, from, note, pc, false);
}

}  // namespace mapsan::rebuilt
