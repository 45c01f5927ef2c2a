#include "observe/iterations/full_test.h"

#include <cstring>
#include <mutex>

#include "observe/iterations/clashes.h"
#include "observe/rebuilt/observer.h"
#include "shadow/source.h"

namespace mapsan::rebuilt {
namespace {

using Guard = Clash::Guard;
using Kind = Relation::Kind;

// One access that needs a look at the constructs around it.
class SharedAccess {
 public:
  SharedAccess(unsigned how, const char* note, const void* pc)
      : watch_(Observer::running()->races),
        thread_(*watched.thread),
        is_store_(is_storing(how)),
        is_atomic_((how & kAtomic) != 0),
        guard_(is_atomic_ && !thread_.order.is_storing_reduced() ? Guard::atomic : thread_.guard()),
        note_(note),
        pc_(AnyAddress(pc).value()),
        record_(watched.order.now, guard_ == Guard::lock ? number_with_locks() : pc_, is_store_,
                guard_) {}

  // `values` is null if they are not known. With `as_one`, the range counts as its first word.
  void check(AnyRange range, const std::byte* values, bool fills, bool as_one) {
    if (as_one && check_word(range, values)) return;
    std::array<std::byte, WordStates::kWord> filling{};
    if (fills) filling.fill(*values);
    for (AnyRange rest = range; !rest.empty();) {
      const AnyRange part = rest.intersection(
          {rest.begin, WordStates::kWord - (rest.begin.value() % WordStates::kWord)});
      const std::byte* own = fills    ? filling.data()
                             : values ? values + (part.begin - range.begin)
                                      : nullptr;
      if (part.size < WordStates::kWord || !check_word(part, own)) check_bytes(part, own);
      rest = AnyRange::between(part.end(), rest.end());
    }
  }

  // The new values are put in place at once, unless they come from the same memory.
  bool may_store = true;

 private:
  std::uint32_t number_with_locks() {
    WatchedKernel& kernel = thread_.kernel;
    const std::scoped_lock held(kernel.lock);
    const auto [known, is_new] =
        kernel.locked_numbers.try_emplace({pc_, thread_.locks}, kernel.locked.size());
    if (is_new) kernel.locked.push_back(&known->first);
    return known->second;
  }

  const WatchedKernel::Locked& locked(UseRecord record) {
    const std::scoped_lock held(thread_.kernel.lock);
    return *thread_.kernel.locked.at(record.place());
  }

  // Returns false if its bytes have records of their own.
  bool check_word(AnyRange word, const std::byte* values) {
    LastUse& use = watch_.last_uses.of_word(word.begin.value());
    if (use.change.load(std::memory_order_relaxed) == UseRecord::split()) {
      for (std::size_t byte = 0; byte < WordStates::kWord; ++byte) {
        const LastUse& own = watch_.last_uses.of_byte(word.begin.value() + byte);
        if (std::max(own.change.load(std::memory_order_relaxed).stamp(),
                     own.load.load(std::memory_order_relaxed).stamp()) >= watched.order.floor)
          return false;
      }
      UseRecord split = UseRecord::split();
      use.change.compare_exchange_strong(split, UseRecord());
    }
    return check(use, word, values);
  }

  void check_bytes(AnyRange part, const std::byte* values) {
    const std::uintptr_t word = part.begin.value() - (part.begin.value() % WordStates::kWord);
    LastUse& whole = watch_.last_uses.of_word(word);
    if (const UseRecord change = whole.change.load(std::memory_order_acquire);
        change != UseRecord::split()) {
      for (std::size_t byte = 0; byte < WordStates::kWord; ++byte) {
        LastUse& own = watch_.last_uses.of_byte(word + byte);
        own.change.store(change, std::memory_order_relaxed);
        own.load.store(whole.load.load(std::memory_order_relaxed), std::memory_order_relaxed);
      }
      whole.load.store({}, std::memory_order_relaxed);
      whole.change.store(UseRecord::split(), std::memory_order_release);
    }
    for (std::size_t byte = 0; byte < part.size; ++byte) {
      check(watch_.last_uses.of_byte(part.begin.value() + byte), {part.begin + byte, 1},
            values ? values + byte : nullptr);
    }
  }

  Relation relation_to(UseRecord earlier, AnyAddress address) {
    if (earlier.stamp() < watched.order.floor) return {};
    Whereabouts where{address, AnyAddress(__builtin_frame_address(0))};
    const Relation found = thread_.order.relation_to(earlier.stamp(), where);
    if (found.kind < Kind::repeated || watch_.is_device_memory(address)) return found;
    where.allocation = watch_.allocation_at(address);
    return where.allocation == 0 ? found : thread_.order.relation_to(earlier.stamp(), where);
  }

  // Returns false if it has no record, since the word has been split meanwhile.
  bool check(LastUse& use, AnyRange bytes, const std::byte* values) {
    std::unique_lock held(watch_.lock_of(bytes.begin), std::defer_lock);
    if (thread_.order.is_in_region()) held.lock();
    const UseRecord change = use.change.load(std::memory_order_acquire);
    const UseRecord load = use.load.load(std::memory_order_acquire);
    if (change == UseRecord::split()) return false;
    if (load.is_known_to_race(watched.order.floor)) return true;
    const Relation to_change = relation_to(change, bytes.begin);
    const Relation to_load = relation_to(load, bytes.begin);
    if (!is_store_) {
      add_load(use, load, to_load);
      if (to_change.is_parallel() && !has_stored_too(bytes.begin, to_change))
        clash(use, change, to_change, bytes, false);
      return true;
    }
    watched.note_store(bytes.begin);
    if (values && std::memcmp(bytes.begin.pointer(), values, bytes.size) == 0) {
      if (!to_change.is_parallel() || change.guard() != Guard::none)
        return add_load(use, load, to_load), true;
      // All have stored the same value, so it does not matter which was first.
      use.load.store(record_.with(to_change.several), std::memory_order_relaxed);
      use.change.store({}, std::memory_order_relaxed);
      return true;
    }
    if (values && may_store) store(bytes, values);
    use.change.store(to_change.is_parallel() && guard_ != Guard::none && change.guard() == guard_ &&
                             !to_change.has_waited
                         ? record_.with(to_change.several)
                         : record_,
                     std::memory_order_release);
    if (to_change.kind >= Kind::repeated)
      clash(use, change, to_change, bytes, !values && !is_atomic_);
    if (to_load.kind >= Kind::repeated) clash(use, load, to_load, bytes, !values && !is_atomic_);
    return true;
  }

  // Two threads may store to a word at the same moment, so that neither sees the other's record. The values were
  // then the same, for all that is known.
  bool has_stored_too(AnyAddress address, const Relation& to_change) {
    const std::uint64_t recent = watched.recent_store(address);
    const UseRecord own(recent >> 32, 0, true);
    if (to_change.kind != Kind::other_thread ||
        static_cast<std::uint32_t>(recent ^ address.value()) != 0 ||
        own.stamp() < to_change.several)
      return false;
    return !relation_to(own, address).is_parallel();
  }

  static void store(AnyRange bytes, const std::byte* values) {
    void* to = bytes.begin.pointer();
    bytes.size == 8   ? std::memcpy(to, values, 8)
    : bytes.size == 4 ? std::memcpy(to, values, 4)
                      : std::memcpy(to, values, 1);
  }

  // A load without a guard can clash with more stores than one with a guard, so it is the one to keep.
  void add_load(LastUse& use, UseRecord earlier, const Relation& relation) const {
    UseRecord kept = record_;
    if (relation.kind != Kind::unrelated && earlier.guard() != guard_) {
      if (guard_ != Guard::none) return;
    } else if (relation.is_parallel() && !relation.has_waited) {
      kept = record_.with(relation.several);
      if (earlier.stamp() == relation.several) return;
    } else if (relation.kind == Kind::repeated) {
      return;
    }
    use.load.store(kept, std::memory_order_relaxed);
  }

  void clash(LastUse& use, UseRecord earlier, const Relation& relation, AnyRange bytes,
             bool change_is_assumed) {
    if ((guard_ == Guard::atomic && earlier.guard() == Guard::atomic) ||
        (relation.has_waited && earlier.guard() != Guard::past_ordered) ||
        watch_.stamps.are_used_up())
      return;
    Clash found{.earlier = {earlier.place(), 0, earlier.is_store(), earlier.guard()},
                .later = {pc_, 0, is_store_, guard_},
                .relation = relation,
                .stores_reduced = thread_.order.is_storing_reduced(),
                .change_is_assumed = change_is_assumed,
                .bytes = {bytes.begin, 1}};
    if (earlier.guard() == Guard::lock) {
      const WatchedKernel::Locked& other = locked(earlier);
      found.earlier.pc = other.pc;
      found.shares_lock =
          std::ranges::find_first_of(other.locks, thread_.locks) != other.locks.end();
      if (found.shares_lock && !relation.across_teams) return;
    }
    describe(found, note_);
    if (const auto scalar = thread_.scalars.find(bytes.begin); scalar != thread_.scalars.end()) {
      if (is_store_) return;
      found.variable = scalar->second;
      found.bytes = {};
    }
    if (!found.variable.empty() && mentions(thread_.kernel.other_scalars, found.variable)) return;
    const CopyPairs::Found copy = watch_.pairs.find(bytes.begin, true, this_thread.cache, pc_);
    if (copy.pair) found.device_copy = copy.pair->range(true);
    if (keep(thread_.kernel, found))
      use.load.store(UseRecord::known_to_race(record_.stamp()), std::memory_order_relaxed);
  }

  RaceWatch& watch_;
  WatchedThread& thread_;
  bool is_store_;
  bool is_atomic_;
  Guard guard_;
  const char* note_;
  std::uintptr_t pc_;
  UseRecord record_;
};

}  // namespace

void test_fully(const void* address, std::size_t size, unsigned how, const void* values,
                const char* note, const void* pc, bool as_one) {
  const AnyRange range{AnyAddress(address), size};
  if (watched.order.now == 0 || this_thread.is_busy || range.wraps()) return;
  const LastUse* use = as_one ? Observer::running()->last_uses.find(range.begin.value()) : nullptr;
  if (use && use->load.load(std::memory_order_relaxed).is_known_to_race(watched.order.floor))
    return;
  const InRaceWatch inside;
  SharedAccess access(how, note, pc);
  const bool fills = (how & kFills) != 0;
  access.may_store = fills || !range.overlaps({AnyAddress(values), size});
  access.check(range, static_cast<const std::byte*>(values), fills, as_one);
}

}  // namespace mapsan::rebuilt
