#include "observe/rebuilt/check.h"

#include <bit>

namespace mapsan::rebuilt {
namespace {

static_assert(static_cast<unsigned>(Access::Operation::compute) == kCompute &&
              static_cast<unsigned>(Access::Operation::copy) == kCopy &&
              static_cast<unsigned>(Access::Operation::store) == kStore);

bool is_kernels(unsigned how) { return (how & kByKernel) != 0; }
bool is(Operation operation, unsigned how) { return (how & kOperationBits) == operation; }
unsigned side(bool on_device) { return on_device ? kByKernel : 0; }

// The part of the calling thread's stack that its kernel uses. Above the stack of a thread that works for
// another one's kernel there is only its thread-local storage, up to the thread pointer.
AnyRange kernels_stack() {
  const AnyAddress top = this_thread.kernel_stack;
  return AnyRange::between(AnyAddress(__builtin_frame_address(0)),
                           top ? top : AnyAddress(__builtin_thread_pointer()));
}

// The neighbours of a word that changes sides are likely to follow.
AnyRange with_neighbours(AnyRange run) {
  constexpr std::size_t kNeighbours = 256;
  return run.hull({run.begin - (run.begin.value() % kNeighbours), kNeighbours});
}

// In a loop, each access goes on where the last one of its instruction has ended.
void wait_until_thread_is_free(Observer& observer, AnyRange range, unsigned how, const void* pc) {
  const Thread::Waiting next{range, is(kCopy, how) ? how & ~kOperationBits : how,
                             reinterpret_cast<std::uintptr_t>(pc)};
  for (Thread::Waiting& each : std::span(this_thread.waiting).first(this_thread.waiting_count)) {
    if (each.pc != next.pc || each.how != next.how ||
        range.begin - each.range.begin > each.range.size)
      continue;
    each.range = each.range.hull(range);
    return;
  }
  if (this_thread.waiting_count == this_thread.waiting.size()) {
    observer.has_lost_accesses = true;
  } else {
    this_thread.waiting[this_thread.waiting_count++] = next;
  }
}

}  // namespace

void check_waiting_accesses() {
  for (std::size_t index = 0; index < this_thread.waiting_count; ++index) {
    const Thread::Waiting each = std::exchange(this_thread.waiting[index], {});
    Check(*Observer::running(), each.pc).check(each.range, each.how);
  }
  this_thread.waiting_count = 0;
}

std::uint32_t Check::access(const void* address, std::size_t size, unsigned how, const void* pc) {
  Observer& observer = *Observer::running();
  const AnyRange range{AnyAddress(address), size};
  if (observer.has_stopped() || range.wraps()) return 0;
  if (this_thread.is_busy) return wait_until_thread_is_free(observer, range, how, pc), 0;
  const Busy busy;
  return Check(observer, reinterpret_cast<std::uintptr_t>(pc)).check(range, how);
}

void Check::carry(const void* address, std::size_t size, std::uint32_t token) {
  const Busy busy;
  Check(*Observer::running(), 0)
      .carry_to({AnyAddress(address), size}, std::bit_cast<Token>(token),
                static_cast<const std::byte*>(address));
}

void Check::copy(const void* to, const void* from, std::size_t size, unsigned how, const void* pc) {
  Observer& observer = *Observer::running();
  const AnyRange source{AnyAddress(from), size};
  if (observer.has_stopped() || source.wraps()) return;
  if (this_thread.copies_for) pc = this_thread.copies_for;
  if (this_thread.is_busy) {
    access(from, size, how | kRead, pc);
    access(to, size, how | kStore, pc);
    return;
  }
  const Busy busy;
  Check(observer, reinterpret_cast<std::uintptr_t>(pc))
      .copy_between(AnyAddress(to), is_kernels(how), source, is_kernels(how));
}

void Check::tell_of_unsure_load(AnyRange bytes, WordState state) {
  Access seen = describe(bytes, kCopy | side(state.on_device()), bytes, state);
  if (state.on_device() && !observer_.reporter.earlier_answer(seen)) observer_.reporter.tell(seen);
}

Access Check::describe(AnyRange range, unsigned how, AnyRange bytes, WordState state) const {
  return {.operation = static_cast<Access::Operation>(how & kOperationBits),
          .by_kernel = is_kernels(how),
          .size = range.size,
          .bytes = bytes,
          .state = state,
          .kernel = is_kernels(how) ? observer_.kernel_of_thread() : nullptr,
          .calls = {pc_}};
}

std::uint32_t Check::check(AnyRange range, unsigned how) {
  if (is_kernels(how)) note_use(range, how);
  if (!is_kernels(how) && this_thread.concurrent_loops > 0) tell_of_concurrent_loop(range, how);
  if (!is_kernels(how) && !is(kStore, how) && range.size >= sizeof(void*))
    accesses_.keep_hosts_pointers(range);
  Token token{0, UINT16_MAX};
  words_.states.for_each_run(range, [&](AnyRange run, WordState state) {
    if (state.on_device() != is_kernels(how)) {
      other_sides_memory(range, how, run, state);
    } else if (state == kLeftInBlock) {
      left_in_block(range, how, run);
    } else if (is(kStore, how)) {
      if (state.store_matters()) store(range, how, run, state);
    } else if (state.load_matters()) {
      load(range, how, run, state, token);
    }
  });
  return token.first_copy == 0 ? 0 : std::bit_cast<std::uint32_t>(token);
}

// The engine may bring the host's words up to date, so this comes before their states are tested.
void Check::tell_of_concurrent_loop(AnyRange range, unsigned how) {
  const CopyPair* pair = accesses_.pair_at(range.begin, false).pair;
  if (!pair && !words_.states.at(range.begin).store_matters()) return;
  bool is_stale = false;
  words_.states.for_each_run(
      range, [&](AnyRange /*run*/, WordState state) { is_stale |= state.is_stale(); });
  this_thread.loop_has_stored |= is(kStore, how);
  if (is(kStore, how) ? pair && pair->has_concurrent_stores : !is_stale) return;
  Access seen = describe(range, how, range, WordState());
  seen.in_concurrent_loop = true;
  observer_.reporter.tell(seen);
}

void Check::note_use(AnyRange range, unsigned how) {
  const auto noted = static_cast<std::uint8_t>(observer_.checker_.expected_by_kernel & kNotedBits);
  CopyPair* pair = noted == 0 ? nullptr : accesses_.pair_at(range.begin, true).pair;
  const std::span<std::uint8_t> states =
      words_.states.with_noted_bits({AnyAddress(range.begin.value() % WordStates::kAllAddresses),
                                     std::min(range.size, kLongestTested)});
  if (!pair) {
    // There is nothing to note, so the next access need not call.
    for (std::uint8_t& each : states) {
      if ((each & kNotedBits) != noted && (each & (kOnDevice | kStoreMatters)) == kOnDevice)
        each = (each & ~kNotedBits) | noted;
    }
    return;
  }
  KernelUses& uses = observer_.uses.of(*pair);
  const HostRange on_host{uses.read.storage().begin + (range.begin - pair->places[1]), range.size};
  if ((how & kAtomic) != 0) return is(kStore, how) ? uses.updated.mark(on_host) : void();
  (is(kStore, how) ? uses.written : uses.read).mark(on_host);
  // A change of the state takes the note of an earlier load away.
  if (is(kStore, how) && (states.front() & kLoadIsNoted) != 0 && range.size <= kLongestTested)
    uses.read.mark(on_host);
}

void Check::other_sides_memory(AnyRange range, unsigned how, AnyRange run, WordState state) {
  const WordState own = is_kernels(how) ? on_device(Value::scratch) : WordState();
  const auto take_over = [&](AnyRange extent) {
    words_.states.for_each_run(extent, [&](AnyRange part, WordState found) {
      if (found == state) words_.states.set(part, own);
    });
  };
  if (state.value() == Value::scratch) return take_over(with_neighbours(run));
  if (const AnyRange stack = is_kernels(how) ? kernels_stack() : AnyRange(); stack.contains(run))
    return take_over(with_neighbours(run).intersection(stack));
  Access seen = describe(range, how, run, state);
  const Answer* earlier = observer_.reporter.earlier_answer(seen);
  const Answer answer = earlier ? *earlier : observer_.reporter.tell(seen);
  if (answer.counts_as_kernel)
    check(run, (is(kCopy, how) ? how & ~kOperationBits : how) | kByKernel);
  // The host's mapped storage keeps its state, whoever may read it.
  if (answer.is_own && (state.on_device() || !state.store_matters())) take_over(answer.extent);
}

void Check::left_in_block(AnyRange range, unsigned how, AnyRange run) {
  Access seen = describe(range, how, run, kLeftInBlock);
  const Answer* earlier = observer_.reporter.earlier_answer(seen);
  const bool is_own = (earlier ? *earlier : observer_.reporter.tell(seen)).is_own;
  // What the program reaches through a pointer to the block is no longer the earlier array's.
  if (is_own || is(kStore, how)) words_.states.set(run, on_device(Value::current));
}

void Check::store(AnyRange range, unsigned how, AnyRange run, WordState state) {
  // Between the slices of a pool, unset memory may be out of bounds.
  for (AnyRange rest = state.value() == Value::unset ? run : AnyRange(); !rest.empty();) {
    const CopyPairs::Found found = accesses_.pair_at(rest.begin, true);
    const AnyRange part = rest.intersection(found.range);
    rest = after(part, rest);
    if (found.pair) continue;
    Access seen = describe(range, how, part, state);
    if (!observer_.reporter.earlier_answer(seen)) observer_.reporter.tell(seen);
  }
  accesses_.store(
      run, state,
      words_.number_of({pc_, is_kernels(how) ? observer_.kernel_of_thread() : nullptr}));
}

void Check::load(AnyRange range, unsigned how, AnyRange run, WordState state, Token& token) {
  for (AnyRange rest = run; !rest.empty();) {
    const std::optional<BadBytes> bad = accesses_.first_bad(rest, state);
    if (!bad) return;
    rest = after(bad->range, rest);
    Access seen = describe(range, how, {bad->home, bad->range.size}, state);
    seen.cause = bad->cause;
    if (is(kCopy, how) && state.value() != Value::not_awaited) {
      seen.first_copy = state.is_copy() ? bad->cause : words_.number_of(pc_, *bad);
      // A copy that cannot be followed counts as a use.
      if (seen.first_copy == 0) seen.operation = Access::Operation::read;
    }
    if ((seen.first_copy == 0 || !state.is_copy()) && !observer_.reporter.earlier_answer(seen)) {
      if (accesses_.excuse(*bad)) continue;
      observer_.reporter.tell(seen);
    }
    // A token has one cause. Unset bytes beside stale ones are likely to be padding.
    if (seen.first_copy == 0 ||
        (token.first_copy != 0 && state.is_unset() && !words_.is_of_unset(token.first_copy)))
      continue;
    if (!state.is_unset() && words_.is_of_unset(token.first_copy)) token.harmless = UINT16_MAX;
    token.first_copy = seen.first_copy;
    token.harmless &=
        ~((~bad->harmless & ((1U << bad->range.size) - 1)) << (bad->range.begin - range.begin));
  }
}

void Check::carry_to(AnyRange range, Token token, const std::byte* values) {
  const WordState found = words_.states.at(range.begin);
  if (!words_.is_of_unset(token.first_copy)) {
    if (!found.on_device() && accesses_.put_back(range, token.first_copy, values, token.harmless))
      return;
    return accesses_.carry(range, found.with(Value::copy_of_stale), token.first_copy, values,
                           token.harmless);
  }
  for (unsigned unset = ~token.harmless & ((1U << range.size) - 1); unset != 0;) {
    const int first = std::countr_zero(unset);
    const int count = std::countr_one(unset >> first);
    accesses_.carry({range.begin + first, static_cast<std::size_t>(count)},
                    found.with(Value::copy_of_unset), token.first_copy, values + first, 0);
    unset &= ~(((1U << count) - 1) << first);
  }
}

void Check::copy_between(AnyAddress to, bool to_device, AnyRange from, bool from_device) {
  // Goes through pieces of `unit` bytes in the order in which memmove has to.
  const auto for_each_piece = [&](AnyRange range, std::size_t unit, const auto& visit) {
    const std::size_t count = (range.size + unit - 1) / unit;
    for (std::size_t index = 0; index < count; ++index) {
      const std::size_t offset = unit * (from.contains(to) ? count - 1 - index : index);
      visit(range.intersection({range.begin + offset, unit}));
    }
  };
  const auto copy_part = [&](AnyRange part) {
    const AnyRange target{to + (part.begin - from.begin), part.size};
    const std::uint32_t token = check(part, kCopy | side(from_device));
    check(target, kStore | side(to_device));
    if (token != 0) carry_to(target, std::bit_cast<Token>(token), words_.values_at(part));
  };
  // A token has room for one reason.
  const auto copy_by_reasons = [&](AnyRange piece) {
    std::array<AnyRange, kLongestScalar> parts;
    std::size_t count = 0;
    for (AnyRange rest = piece; !rest.empty(); rest = after(parts[count++], rest))
      parts[count] = accesses_.with_one_reason(rest);
    for (std::size_t index = 0; index < count; ++index)
      copy_part(parts[from.contains(to) ? count - 1 - index : index]);
  };
  constexpr std::size_t kBlock = 16384;
  for_each_piece(from, kBlock, [&](AnyRange block) {
    bool has_bad_bytes = false;
    words_.states.for_each_run(
        block, [&](AnyRange /*run*/, WordState state) { has_bad_bytes |= state.load_matters(); });
    has_bad_bytes ? for_each_piece(block, kLongestScalar, copy_by_reasons) : copy_part(block);
  });
}

}  // namespace mapsan::rebuilt
