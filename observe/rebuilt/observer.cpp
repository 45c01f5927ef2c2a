#include "observe/rebuilt/observer.h"

#include <dlfcn.h>

#include "compiler/directive_notes.h"
#include "observe/iterations/shared_accesses.h"
#include "observe/pages/faults.h"
#include "observe/pages/judging.h"
#include "observe/rebuilt/address_space.h"
#include "observe/rebuilt/check.h"
#include "observe/rebuilt/thread.h"
#include "observe/watchpoints/hits.h"
#include "process/heap.h"

namespace mapsan::rebuilt {
namespace {

static_assert(WordState::kLoadIsNoted == kLoadIsNoted && WordState::kStoreIsNoted == kStoreIsNoted);
static_assert(WordState::kOnDevice == kOnDevice && WordState::kLoadMatters == kLoadMatters &&
              WordState::kStoreMatters == kStoreMatters && WordStates::kWord == 1U << kWordShift);

static_assert(char{kSectionNote} == DirectiveNotes::kSection &&
              char{kImplicitNote} == DirectiveNotes::kImplicit &&
              char{kUpdatesDeviceNote} == DirectiveNotes::kUpdatesDevice &&
              char{kAssumedShapeNote} == DirectiveNotes::kAssumedShape &&
              char{kUpdatesHostNote} == DirectiveNotes::kUpdatesHost &&
              char{kUnifiedMemoryNote} == DirectiveNotes::kUnifiedMemory &&
              char{kLostScalarNote} == DirectiveNotes::kLostScalar);

std::uintptr_t number(const void* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); }

// Each of these takes nearly all addresses for itself.
bool has_other_sanitizer() {
  return look_up(RTLD_DEFAULT, "__tsan_acquire") || look_up(RTLD_DEFAULT, "__msan_init");
}

// An access at the very end reads a few states more.
WordState* reserve_states() {
  return static_cast<WordState*>(reserve(WordStates::kAllStates + kLongestTested));
}

}  // namespace

Observer::Observer(Listener listener, WordState* states)
    : words(reserve_or_end, states),
      reporter(listener),
      checker_{.states = reinterpret_cast<std::uint8_t*>(states),
               .mask = WordStates::kAllStates - 1,
               .expected_by_kernel = in_each_byte(kOnDevice),
               .side_offset = static_cast<std::ptrdiff_t>(number(&this_thread.in_kernel) -
                                                          number(__builtin_thread_pointer())),
               .thread_mask = UINTPTR_MAX,
               .quick_tests = reinterpret_cast<const void*>(number(&watched.tests) -
                                                            number(__builtin_thread_pointer())),
               .access = Check::access,
               .carry = Check::carry,
               .copy = Check::copy,
               .note_function = [](const void* pc) { running()->functions.note(number(pc)); },
               .note_names = [](const char* names,
                                bool is_fortran) { this_thread.item_names = {names, is_fortran}; },
               .copy_for = [](const void* pc) { return std::exchange(this_thread.copies_for, pc); },
               .step = RaceWatch::step,
               .iteration = RaceWatch::iteration,
               .shared_load = shared_load,
               .shared_store = shared_store,
               .shared_store8 = shared_store8,
               .shared_bytes = shared_bytes} {
  words.block_holding = [](AnyAddress address) {
    const std::optional<heap::Block> block = heap::block_holding(HostAddress(address.value()));
    return block && !block->pages ? any_side(block->range) : AnyRange();
  };
}

Observer& Observer::start(Listener listener) {
  if (has_other_sanitizer()) throw CannotCheck(kOtherSanitizer);
  auto* made = new Observer(listener, reserve_states());
  made->last_uses.add_device_memory(made->device_memory.all().begin);
  return *(the_observer_ = made);
}

const char* Observer::start_with_pages(Listener listener, const Traps& traps,
                                       ClaimSignal claim) try {
  if (has_other_sanitizer())
    return "the program's own sanitizer takes the addresses that level access needs";
  auto* made = new Observer(listener, reserve_states());
  if (!traps.translator) return "the system refuses executable memory";
  if (const char* why_not = pages::start(made->words, made->device_memory.all())) return why_not;
  the_observer_ = made;
  pages::catch_faults(*traps.translator, claim);
  catch_hits(*traps.watchpoints, claim);
  return nullptr;
} catch (const CannotCheck&) {
  return kAddressesAreRefused;
}

void Observer::start_afresh() {
  reporter.start_afresh();
  pages::table.generation.fetch_add(1, std::memory_order_relaxed);
}

void Observer::attach_modules() {
  for (const auto& [loaded, module] : rebuilt_modules()) {
    module->is_device_image = loaded.library() == Library::device_image;
    module->checker = &checker_;
  }
}

void Observer::stop_for_unified_memory() {
  device_memory.stop();
  checker_.mask = 0;
  checker_.expected_by_kernel = 0;
}

void Observer::set_kernels(const Site* only, bool notes_uses) {
  only_kernel_.store(only, std::memory_order_relaxed);
  if (!has_stopped())
    checker_.expected_by_kernel = in_each_byte(kOnDevice | (notes_uses ? kNotedBits : 0));
}

void Observer::allocated(AnyRange block, bool is_kernels) {
  if (watched.thread || this_thread.in_kernel != 0) races.allocated(block);
  if (!is_kernels || pages::are_in_use()) return words.states.forget(block);
  words.states.set({block.begin, block.size + (-block.size % WordStates::kWord)},
                   on_device(Value::scratch));
}

bool Observer::may_matter(AnyRange range, bool is_only_read) const {
  bool matters = false;
  words.states.for_each_run(range, [&](AnyRange /*run*/, WordState state) {
    matters |= is_only_read ? state.load_matters() : state.store_matters();
  });
  return matters;
}

void Observer::copy(AnyAddress to, AnyRange from, std::uintptr_t pc) {
  const auto side_of = [&](AnyAddress address) {
    const WordState state = words.states.at(address);
    return state.on_device() && state.value() != Value::scratch;
  };
  if (has_stopped() || from.empty()) return;
  const Busy busy;
  Check(*this, pc).copy_between(to, side_of(to), from, side_of(from.begin));
}

void Observer::after_fork_in_child() {
  words.after_fork_in_child();
  reporter.after_fork_in_child();
  uses.after_fork_in_child();
  races.after_fork_in_child();
  pages::after_fork_in_child();
  if (watchpoints) watchpoints->abandon();
}

}  // namespace mapsan::rebuilt
