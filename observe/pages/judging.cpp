#include "observe/pages/judging.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <mutex>

#include "observe/rebuilt/check.h"
#include "process/heap.h"
#include "process/inside_hook.h"
#include "process/modules.h"

namespace mapsan::pages {
namespace {

using rebuilt::Busy;
using rebuilt::Check;
using rebuilt::Observer;
using rebuilt::this_thread;

// The other members of a struct are taken to lie within this distance.
constexpr std::size_t kNearMembers = 512;

constinit std::atomic<bool> has_given_up = false;
// A page with unset bytes has been opened, so that the stores to it are found only by their values.
constinit std::atomic<bool> has_opened_unset = false;
constinit SpinLock entering;

bool is_mapsans_own() { return inside_hook || this_thread.is_busy; }

Words& words() { return Observer::running()->words; }

bool is_on_device(AnyAddress address) {
  return table.is_device_memory(address.value()) || words().states.at(address).on_device();
}

// The host's code may stand in for a library that takes device addresses, so the memory decides for it.
unsigned side_of(AnyAddress address, bool is_kernels_code = false) {
  return is_kernels_code || is_on_device(address) ? rebuilt::kByKernel : 0;
}

// Calls `visit` for each stretch in one page that the gate has noted as stored to.
template <typename Visit>
void for_each_stored_in_page(AnyRange part, const Visit& visit) {
  const std::uint8_t* stores = table.stores_at(part.begin.value());
  const auto find = [&](int value, std::size_t from) {
    const void* found = std::memchr(stores + from, value, part.size - from);
    return found ? static_cast<const std::uint8_t*>(found) - stores : part.size;
  };
  for (std::size_t first = find(1, 0); first < part.size;) {
    const std::size_t last = find(0, first);
    visit(AnyRange{part.begin + first, last - first});
    first = find(1, last);
  }
}

template <typename Visit>
void for_each_stored(AnyRange range, const Visit& visit) {
  for_each_page(range, [&](AnyRange part) {
    if (table.has(part.begin.value(), Table::kWritten)) for_each_stored_in_page(part, visit);
  });
}

void enter_store(AnyRange stored) {
  WordAccesses accesses(words(), this_thread.cache, 0);
  words().states.for_each_run(stored, [&](AnyRange run, WordState state) {
    if (!state.store_matters()) return;
    const Site* kernel = state.on_device() ? Observer::running()->kernel_of_thread() : nullptr;
    accesses.store(run, state, kernel ? words().number_of(Store{.construct = kernel}) : 0);
  });
}

void enter_and_forget(AnyRange stored) {
  enter_store(stored);
  std::memset(table.stores_at(stored.begin.value()), 0, stored.size);
}

void note_store(AnyRange range) {
  for_each_page(range, [](AnyRange part) {
    if (!table.is_closed(part.begin.value())) return enter_store(part);
    std::memset(table.stores_at(part.begin.value()), 1, part.size);
    table.enlist(part.begin.value(), Table::kWritten, table.written);
  });
}

// The bytes of a load that must not be used.
struct Bad {
  // From the first to the last of them, and the first with no others between.
  AnyRange span;
  AnyRange first;
  std::size_t count = 0;
  WordState state;
};

// Each `lane` of a vector is judged by itself, unless that is 0.
Bad bad_bytes_in(AnyRange range, std::size_t lane) {
  WordAccesses accesses(words(), this_thread.cache, 0);
  if (range.size >= sizeof(void*)) accesses.keep_hosts_pointers(range);
  Bad bad;
  words().states.for_each_run(range, [&](AnyRange run, WordState state) {
    if (state == kLeftInBlock) return words().states.set(run, on_device(Value::current));
    while (state.load_matters() && !run.empty()) {
      const AnyRange piece = lane == 0 ? run : first_piece(run, lane);
      const std::optional<BadBytes> found = accesses.first_bad(piece, state);
      run = after(found ? found->range : piece, run);
      if (!found) continue;
      if (bad.count == 0 || bad.state.is_unset()) bad.state = state;
      bad.span = bad.count == 0 ? found->range : bad.span.hull(found->range);
      if (bad.span.size == bad.count + found->range.size) bad.first = bad.span;
      bad.count += found->range.size;
    }
  });
  return bad;
}

// A compiler loads lanes that it does not use only where a loop skips elements or members, and the bad bytes then
// come again and again. One stretch of them, with no other near, is the edge of something that was not copied.
bool is_lone_stretch(const Bad& bad, std::size_t near = 2 * GateFrame::kWidest) {
  int stretches = 0;
  bool is_inside = false;
  words().states.for_each_run({bad.span.begin - near, bad.span.size + (2 * near)},
                              [&](AnyRange /*run*/, WordState state) {
                                stretches += state.load_matters() && !is_inside ? 1 : 0;
                                is_inside = state.load_matters();
                              });
  return stretches == 1;
}

// A vector that is computed with as it is may have lanes of no use, but then has the same ones in each round.
bool has_bad_lanes_like_neighbour(AnyRange range) {
  const auto bad_bytes = [&](AnyAddress begin) {
    std::uint64_t bits = 0;
    for (std::size_t at = 0; at < range.size; ++at)
      bits |= std::uint64_t{words().states.at(begin + at).load_matters()} << at;
    return bits;
  };
  return bad_bytes(range.begin) == bad_bytes(range.begin - range.size) ||
         bad_bytes(range.begin) == bad_bytes(range.end());
}

// The copy of a struct loads its padding and its unset members along with the rest.
bool is_all_unset_around(AnyRange range) {
  bool all = true;
  words().states.for_each_run(
      {range.begin - kNearMembers, range.size + (2 * kNearMembers)},
      [&](AnyRange /*run*/, WordState state) { all &= !state.on_device() || state.is_unset(); });
  return all;
}

// An unseen store to a short member may have written the poison's own byte. With its padding, such a member looks unset.
bool may_be_stored_unseen(const Bad& bad) {
  return bad.span.size < sizeof kPoison && has_opened_unset && !is_lone_stretch(bad, kNearMembers);
}

// All that the same instruction would get the same finding for.
AnyRange array_holding(AnyAddress address) {
  const CopyPairs::Found found = words().pairs.find(address, is_on_device(address));
  const AnyRange block = words().block_holding(address);
  if (!found.pair && !block.empty()) return found.range.intersection(block);
  return found.pair ? found.range : pages_around(AnyRange{address, 1});
}

void note_judged(Trapped& trapped, AnyRange range, bool for_good, bool with_bounds = false) {
  trapped.judged = {table.generation, range.begin.value(), range.size, for_good, with_bounds};
}

// `pc` is where the thread is, which for a copy is its store.
void judge_use(Trapped& load, AnyRange range, const Bad& bad, std::uintptr_t pc) {
  for_each_stored({range.begin - kNearMembers, range.size + (2 * kNearMembers)}, enter_store);
  const bool is_whole = bad.count == range.size;
  bool counts = load.lane == 0 || is_whole || is_lone_stretch(bad);
  unsigned operation = rebuilt::kRead;
  if (bad.state.is_unset()) {
    const bool is_used = load.flow <= Flow::bits_computed_with;
    counts = is_whole ||
             (load.is_vector && is_used &&
              (is_lone_stretch(bad) || (load.lane == 0 && !has_bad_lanes_like_neighbour(range))));
    if (may_be_stored_unseen(bad)) counts = false;
    if (is_used && is_whole) operation = rebuilt::kCompute;
    if (!is_used &&
        (load.flow != Flow::copied || !bad.state.on_device() || !is_all_unset_around(range))) {
      counts = false;
      Check(*Observer::running(), pc).tell_of_unsure_load(bad.span, bad.state);
    }
  }
  if (load.uses_first_lane && bad.span.begin - range.begin >= sizeof(float)) counts = false;
  if (counts) {
    // Unset bytes count only if they are all of an access, and a run ends inside a word that is partly set.
    Check(*Observer::running(), pc)
        .check(bad.state.is_unset() ? words().states.first_run(bad.first).range : range,
               operation | side_of(bad.span.begin));
  }
  // A library's stores next to them may have cleared the bytes of suspicion.
  if (words().states.at(bad.span.begin).load_matters())
    note_judged(load, array_holding(bad.span.begin), counts || is_whole);
}

void judge_load(Trapped& load, AnyRange range) {
  const Bad bad = bad_bytes_in(range, load.lane);
  if (bad.count == 0) return;
  const bool may_be_padding =
      bad.state.is_unset() && bad.count < range.size && !is_lone_stretch(bad);
  if (load.stored_by && !may_be_padding && tracing.copy_count < tracing.copies.size()) {
    tracing.copies[tracing.copy_count++] = {&load, range};
  } else {
    judge_use(load, range, bad, load.return_address);
  }
}

// Whether the uses of a copy there can be seen, through a closed page or a watchpoint.
bool can_follow_copy(AnyRange target, bool is_scalar, std::uintptr_t pc) {
  CopyPair* pair = words().pairs.find(target.begin, true).pair;
  // A kernel's result is there to be used, and on the host it is likely to lie on the stack.
  if (pair && pair->is_scalar) return false;
  allow(target);
  if (are_guarded(target)) return true;
  // The copy of a declare-target variable gets its watchpoints after the kernel.
  if (is_on_device(target.begin)) return pair && (pair->got_bad_values = true);
  // A compiler stores the last elements of a short array one by one.
  const CopyPair* mapped = words().pairs.find(target.begin, false).pair;
  const bool is_in_array = !is_scalar || (mapped && !mapped->is_scalar) ||
                           words().states.at(target.begin - 1).is_copy() ||
                           words().states.at(target.end()).is_copy();
  return is_in_array && this_thread.in_kernel == 0 &&
         library_holding(pc) != Library::device_image && Observer::running()->has_watchpoints;
}

void carry_states(AnyAddress to, AnyRange from, std::uintptr_t pc) {
  for_each_stored({to, from.size}, enter_and_forget);
  Check(*Observer::running(), pc)
      .copy_between(to, is_on_device(to), from, is_on_device(from.begin));
}

// Returns whether the store is in the record.
bool finish_copy(const Trapped& store, AnyRange target) {
  const std::span copies(tracing.copies.data(), tracing.copy_count);
  const auto found = std::ranges::find_if(
      copies, [&](const Tracing::Copy& each) { return each.load->stored_by == &store; });
  if (found == copies.end()) return false;
  const auto [load, source] = std::exchange(*found, copies.back());
  --tracing.copy_count;
  if (can_follow_copy(target, store.is_on_scalar, store.return_address))
    return carry_states(target.begin, source, store.return_address), true;
  if (const Bad bad = bad_bytes_in(source, load->lane); bad.count > 0)
    judge_use(*load, source, bad, store.return_address);
  return false;
}

// Returns whether any of the bytes are none of a device's.
bool judge_bounds(AnyRange range, unsigned operation, std::uintptr_t pc) {
  bool is_outside = false;
  words().states.for_each_run(range, [&](AnyRange run, WordState state) {
    if (state.on_device()) return;
    is_outside = true;
    Check(*Observer::running(), pc).check(run, operation | rebuilt::kByKernel);
  });
  return is_outside;
}

// In a block whose slices are associated with arrays, the bytes between the slices may be out of bounds.
void judge_store_between_slices(AnyRange range, std::uintptr_t pc) {
  for (AnyRange rest = range; !rest.empty();) {
    const CopyPairs::Found found = words().pairs.find(rest.begin, true);
    const AnyRange part = rest.intersection(found.range);
    rest = after(part, rest);
    if (!found.pair)
      Check(*Observer::running(), pc).check(part, rebuilt::kStore | rebuilt::kByKernel);
  }
}

void judge_first_store(Trapped& store, AnyRange range) {
  if (!store.is_masked && !store.is_in_library())
    judge_store_between_slices(range, store.return_address);
  if (const AnyRange slice = words().pairs.find(range.begin, true).range; slice.contains(range))
    note_judged(store, {slice.begin, slice.size - range.size + 1}, true);
}

// Calls `visit` for each part of the range, and tells it whether all stores to that part have been seen. In the
// other parts the program may have stored the old values again.
template <typename Visit>
void for_each_part(AnyRange range, const Visit& visit) {
  for (AnyRange rest = range; !rest.empty();) {
    const AnyRange part = alike_in_guard(rest);
    const AnyRange known = are_guarded({part.begin, 1})
                               ? part
                               : Observer::running()->watchpoints->first_watched_in(part);
    const AnyRange before = known.empty() ? part : AnyRange::between(part.begin, known.begin);
    if (!before.empty()) visit(before, false);
    if (!known.empty()) visit(known, true);
    rest = after(known.empty() ? part : known, rest);
  }
}

void judge_reading(AnyRange range, std::uintptr_t pc) {
  for_each_page(range, [](AnyRange part) { note_read(part.begin); });
  for_each_stored(range, enter_store);
  if (table.is_device_memory(range.begin.value())) judge_bounds(range, rebuilt::kRead, pc);
  for_each_part(range, [&](AnyRange part, bool is_known) {
    words().states.for_each_run(is_known ? part : AnyRange(), [&](AnyRange run, WordState state) {
      if (state.load_matters() && !state.is_unset() && state != kLeftInBlock)
        Check(*Observer::running(), pc).check(run, rebuilt::kRead | side_of(run.begin));
    });
  });
}

void judge_storing(AnyRange range, std::uintptr_t pc) {
  if (table.is_device_memory(range.begin.value()) && !judge_bounds(range, rebuilt::kStore, pc))
    judge_store_between_slices(range, pc);
  enter_store(range);
  // To load these bytes is then no read of what was there.
  if (table.has(range.begin.value(), Table::kAwaitsRead)) note_store(range);
}

// Runs `work` for the program's own accesses, and lets the pages follow what it does to the record.
template <typename Work>
void for_program(const Work& work) {
  if (is_mapsans_own() || Observer::running()->has_stopped()) return;
  const int saved = errno;
  {
    const Busy busy;
    work();
  }
  follow_record();
  errno = saved;
}

}  // namespace

bool judge_instruction(Trapped& trapped, AnyRange range) {
  bool has_copied = false;
  for_program([&] {
    has_copied = trapped.stores_a_load && finish_copy(trapped, range);
    if (has_copied || !any_is_closed(range)) return;
    if (trapped.reads) note_read(range.begin);
    for_each_stored(range, enter_store);
    const bool is_kernels =
        trapped.code == Trapped::Code::device_image || this_thread.in_kernel != 0;
    if (!trapped.is_in_library() && !trapped.is_masked && side_of(range.begin, is_kernels) != 0 &&
        judge_bounds(range, trapped.writes ? rebuilt::kStore : rebuilt::kRead,
                     trapped.return_address))
      return note_judged(trapped, pages_around(range), true, true);
    if (trapped.reads && !trapped.is_masked) judge_load(trapped, range);
    if (trapped.writes && !trapped.reads && table.is_device_memory(range.begin.value()))
      judge_first_store(trapped, range);
    if (trapped.writes) note_store(range);
  });
  return has_copied && !are_guarded(range);
}

void watch_copy(AnyRange target, std::uintptr_t pc) {
  // A loop copies element by element, and it is slow to move a watchpoint.
  [[gnu::tls_model("initial-exec")]] static thread_local constinit struct {
    AnyRange span;
    std::uintptr_t pc = 0;
    std::uint64_t generation = 0;
    unsigned pieces = 0;
  } loop;
  constexpr unsigned kFewPieces = 16;
  for_program([&] {
    if (are_guarded(target) || is_on_device(target.begin) ||
        !Observer::running()->may_matter(target, true))
      return;
    if (loop.generation != table.generation ||
        loop.span.hull(target).size >
            loop.span.size + target.size + (loop.pc == pc ? kPageSize : 0))
      loop = {target, pc, table.generation};
    loop.span = loop.span.hull(target);
    ++loop.pieces;
    if (loop.pieces > kFewPieces && !std::has_single_bit(loop.pieces)) return;
    Access stored{.operation = Access::Operation::store,
                  .bytes = loop.span,
                  .state = on_host(Value::copy_of_stale),
                  .calls = {pc}};
    Observer::running()->reporter.tell(stored);
  });
}

bool needs_judging(AnyRange source) {
  return any_is_closed(source) ||
         (!is_mapsans_own() && !Observer::running()->watchpoints->first_watched_in(source).empty());
}

void carry_out_copy(AnyAddress to, AnyRange from, std::uintptr_t pc) {
  const auto target_of = [&](AnyRange part) {
    return AnyRange{to + (part.begin - from.begin), part.size};
  };
  const auto judge = [&](AnyRange part) {
    if (!Observer::running()->may_matter(part, true) ||
        !can_follow_copy(target_of(from), from.size <= sizeof(double), pc)) {
      judge_reading(part, pc);
      return judge_storing(target_of(part), pc);
    }
    carry_states(target_of(part).begin, part, pc);
    for_each_page(part, [](AnyRange page) { note_read(page.begin); });
  };
  for_program([&] {
    for_each_stored(from, enter_store);
    for_each_part(from, [&](AnyRange part, bool is_known) {
      is_known ? judge(part) : judge_storing(target_of(part), pc);
    });
  });
  move_bytes(to, from);
  watch_copy(target_of(from), pc);
}

void judge_fill(AnyRange range, std::uintptr_t pc) {
  for_program([&] { judge_storing(range, pc); });
}

void judge_read(AnyRange range, std::uintptr_t pc) {
  for_program([&] { judge_reading(range, pc); });
}

void judge_difference(AnyRange rest, std::uintptr_t pc) {
  for_program([&] {
    const auto [run, state] = words().states.first_run(rest);
    // A few unset bytes may be the padding of a struct.
    if (state.is_unset() && run.size > kLongestScalar)
      Check(*Observer::running(), pc).check(run, rebuilt::kCompute | side_of(run.begin));
  });
}

void enter_stores() {
  constexpr std::size_t kWorthGivingBack = std::size_t{16} << 20;
  if (table.written.empty()) return;
  const Busy busy;
  const std::scoped_lock held(entering);
  table.written.take([](AnyRange run) {
    for_each_page(run, [](AnyRange page) {
      table.entry(page.begin.value()) &= ~Table::kWritten;
      for_each_stored_in_page(page, enter_and_forget);
    });
    if (run.size >= kWorthGivingBack && first_piece(run, Table::kPart) == run)
      rebuilt::give_back({AnyAddress(table.stores_at(run.begin.value())), run.size});
  });
}

void give_up(AnyRange range, bool for_good) {
  for_program([&] {
    WordAccesses accesses(words(), this_thread.cache, 0);
    for_each_stored(pages_around(range), enter_store);
    if (Observer::running()->may_matter(pages_around(range), true)) has_given_up = true;
    words().states.for_each_run(pages_around(range), [](AnyRange /*run*/, WordState state) {
      if (state.is_unset()) has_opened_unset = true;
    });
    accesses.doubt(pages_around(range));
  });
  keep_open(range, for_good);
}

void after_fork_in_child() { entering.unlock(); }

bool take_given_up() {
  return has_given_up.load(std::memory_order_relaxed) && has_given_up.exchange(false);
}

}  // namespace mapsan::pages
