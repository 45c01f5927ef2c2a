#include "observe/iterations/shared_accesses.h"

#include <cstring>
#include <mutex>

#include "observe/rebuilt/observer.h"
#include "shadow/source.h"

namespace mapsan::rebuilt {
namespace {

using Guard = Clash::Guard;
using Kind = Relation::Kind;

constexpr auto kRelaxed = std::memory_order_relaxed;
constexpr std::size_t kWordBytes = WordStates::kWord;

// The instruction whose address ends in `place`.
std::uintptr_t instruction_at(std::uint32_t place, std::uintptr_t near) {
  const auto in = [&](const LoadedModule& module) {
    const std::uintptr_t pc = module.begin + ((place - module.begin) % UseRecord::kPlaces);
    return module.contains(pc) ? pc : 0;
  };
  const std::optional<LoadedModule> own = module_holding(near);
  if (own && in(*own) != 0) return in(*own);
  for (const RebuiltModule& module : rebuilt_modules()) {
    if (in(module.loaded) != 0) return in(module.loaded);
  }
  return 0;
}

void describe(Clash& clash, const char* note) {
  const std::string_view text = note ? note : "";
  clash.variable = text.substr(0, text.find(' '));
  clash.update = text.substr(std::min(clash.variable.size() + 1, text.size()));
}

// Keeps one clash for each two instructions, relation and array. Returns whether more of them would say nothing new.
bool keep(WatchedKernel& kernel, Clash clash) {
  {
    const std::scoped_lock held(kernel.lock);
    for (Clash& known : kernel.found.clashes) {
      if (known.later.pc != clash.later.pc ||
          (known.earlier.pc - clash.earlier.pc) % UseRecord::kPlaces != 0 ||
          known.relation.kind != clash.relation.kind || known.device_copy != clash.device_copy)
        continue;
      known.bytes = known.bytes.hull(clash.bytes);
      known.relation.may_be_ordered &= clash.relation.may_be_ordered;
      known.relation.shared_indices = static_cast<int>(
          std::min<unsigned>(known.relation.shared_indices, clash.relation.shared_indices));
      constexpr std::uint64_t kOften = 1000;
      return ++known.count > kOften && known.relation.shared_indices <= 0 &&
             !known.may_be_ordered();
    }
  }
  Access seen{.calls = {clash.later.pc}};
  // A handler of the program's is the host's code, whatever it has interrupted.
  if (unwind(seen)) return false;
  clash.calls = seen.calls;
  if (clash.earlier.line == 0 && clash.earlier.guard != Guard::lock)
    clash.earlier.pc = instruction_at(clash.earlier.pc, clash.later.pc);
  const std::scoped_lock held(kernel.lock);
  kernel.found.clashes.push_back(clash);
  return false;
}

std::uint64_t& recent_store(WatchedThread& thread, AnyAddress address) {
  return thread.recent_stores[(address.value() - watched.tests.first) / 8 % kRecentStores];
}

void note_store(WatchedThread& thread, AnyAddress address) {
  recent_store(thread, address) =
      (std::uint64_t{watched.order.now} << 32) | static_cast<std::uint32_t>(address.value());
}

// One access that needs a look at the constructs around it.
class SharedAccess {
 public:
  SharedAccess(unsigned how, const char* note, const void* pc)
      : watch_(Observer::running()->races),
        thread_(*watched.thread),
        is_store_((how & kOperationBits) == kStore),
        is_atomic_((how & kAtomic) != 0),
        guard_(is_atomic_ && !thread_.order.is_storing_reduced() ? Guard::atomic : thread_.guard()),
        note_(note),
        pc_(AnyAddress(pc).value()),
        record_(watched.order.now, guard_ == Guard::lock ? number_with_locks() : pc_, is_store_,
                guard_) {}

  // `values` is null if they are not known. With `as_one`, the range counts as its first word.
  void check(AnyRange range, const std::byte* values, bool fills, bool as_one) {
    if (as_one && check_word(range, values)) return;
    std::array<std::byte, kWordBytes> filling{};
    if (fills) filling.fill(*values);
    for (AnyRange rest = range; !rest.empty();) {
      const AnyRange part =
          rest.intersection({rest.begin, kWordBytes - (rest.begin.value() % kWordBytes)});
      const std::byte* own = fills    ? filling.data()
                             : values ? values + (part.begin - range.begin)
                                      : nullptr;
      if (part.size < kWordBytes || !check_word(part, own)) check_bytes(part, own);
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
    if (use.change.load(kRelaxed) == UseRecord::split()) {
      for (std::size_t byte = 0; byte < kWordBytes; ++byte) {
        const LastUse& own = watch_.last_uses.of_byte(word.begin.value() + byte);
        if (std::max(own.change.load(kRelaxed).stamp(), own.load.load(kRelaxed).stamp()) >=
            watched.order.floor)
          return false;
      }
      UseRecord split = UseRecord::split();
      use.change.compare_exchange_strong(split, UseRecord());
    }
    return check(use, word, values);
  }

  void check_bytes(AnyRange part, const std::byte* values) {
    const std::uintptr_t word = part.begin.value() - (part.begin.value() % kWordBytes);
    LastUse& whole = watch_.last_uses.of_word(word);
    if (const UseRecord change = whole.change.load(std::memory_order_acquire);
        change != UseRecord::split()) {
      for (std::size_t byte = 0; byte < kWordBytes; ++byte) {
        LastUse& own = watch_.last_uses.of_byte(word + byte);
        own.change.store(change, kRelaxed);
        own.load.store(whole.load.load(kRelaxed), kRelaxed);
      }
      whole.load.store({}, kRelaxed);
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
    note_store(thread_, bytes.begin);
    if (values && std::memcmp(bytes.begin.pointer(), values, bytes.size) == 0) {
      if (!to_change.is_parallel() || change.guard() != Guard::none)
        return add_load(use, load, to_load), true;
      // All have stored the same value, so it does not matter which was first.
      use.load.store(record_.with(to_change.several), kRelaxed);
      use.change.store({}, kRelaxed);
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
    const std::uint64_t recent = recent_store(thread_, address);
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
    use.load.store(kept, kRelaxed);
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
    if (!found.variable.empty() && mentions(thread_.kernel.other_scalars, found.variable)) return;
    const CopyPairs::Found copy = watch_.pairs.find(bytes.begin, true, this_thread.cache, pc_);
    if (copy.pair) found.device_copy = copy.pair->range(true);
    if (keep(thread_.kernel, found))
      use.load.store(UseRecord::known_to_race(record_.stamp()), kRelaxed);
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

[[gnu::noinline]] void check_slowly(const void* address, std::size_t size, unsigned how,
                                    const void* values, const char* note, const void* pc,
                                    bool as_one) {
  const AnyRange range{AnyAddress(address), size};
  if (watched.order.now == 0 || this_thread.is_busy || range.wraps()) return;
  const LastUse* use = as_one ? Observer::running()->last_uses.find(range.begin.value()) : nullptr;
  if (use && use->load.load(kRelaxed).is_known_to_race(watched.order.floor)) return;
  const Busy busy;
  SharedAccess access(how, note, pc);
  const bool fills = (how & kFills) != 0;
  access.may_store = fills || !range.overlaps({AnyAddress(values), size});
  access.check(range, static_cast<const std::byte*>(values), fills, as_one);
}

// The quick tests below answer only where the full one would find nothing.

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
  note_store(*watched.thread, AnyAddress(address));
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
    check_slowly(address, sizeof value, kStore, &value, note, pc, true);
  if (*place == 0) *place = UseRecord(0, AnyAddress(pc).value(), true).lower_half();
}

}  // namespace

void shared_load(const void* address, const char* note, std::uint32_t* place) {
  const void* pc = __builtin_return_address(0);
  if (!begin_check(address)) return;
  LastUse* use = quick_use(address);
  if (!use || !load_quickly(*use, pc))
    check_slowly(address, kWordBytes, kRead, nullptr, note, pc, true);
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
  const bool is_store = (how & kOperationBits) == kStore;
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
      check_slowly(at, kWordBytes, how, from, note, pc, true);
    if (is_store && !fills) from += kWordBytes;
  }
  if (size > 0) check_slowly(at, size, how, from, note, pc, false);
}

void note_carried_scalar(WatchedThread& thread, const char* note, std::uintptr_t where,
                         std::uintptr_t pc) {
  Clash found{.earlier = {.line = static_cast<int>(where / kNextLine), .is_store = true},
              .later = {pc},
              .relation = thread.order.relation_in_loop(where % kNextLine)};
  describe(found, note);
  found.change_is_assumed = found.update.empty();
  if (found.relation.is_parallel()) keep(thread.kernel, found);
}

}  // namespace mapsan::rebuilt
