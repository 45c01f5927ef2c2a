#include "observe/pages/cpu_traps.h"

#include <pthread.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <map>
#include <set>
#include <utility>

#include "observe/pages/faults.h"
#include "observe/pages/variable_traps.h"
#include "observe/queueing_traps.h"
#include "process/imports.h"
#include "process/plugin_lock.h"
#include "shadow/caps.h"

namespace mapsan::cpu {
namespace {

constexpr auto kRelaxed = std::memory_order_relaxed;
constexpr const char* kBlockRules =
    "device-out-of-bounds, uninitialized-read and stale-device-read";

[[gnu::tls_model(
    "initial-exec")]] thread_local constinit std::span<const DeviceTraps::Request> expected;

class CpuTraps final : public QueueingTraps<DeviceTraps> {
 public:
  explicit CpuTraps(bool exhaustive) : faults(arena, log, exhaustive), variables(log, exhaustive) {
    has_arena = arena.reserve() && faults.reserve();
    if (!has_arena)
      leave_unchecked(kBlockRules,
                      "the system refuses the address space or the executable memory for it");
  }

  void expect_blocks(std::span<const Request> requests) override { expected = requests; }

  void* take_block(HostRange host, bool wanted) override {
    return expected_block(host.size, {kAlignment, host.begin.value() % kAlignment}, wanted);
  }
  void release_block(void* block) override { arena.release(block); }

  void* expected_block(std::size_t size, Arena::Alignment alignment, bool wanted) {
    if (expected.empty() || expected.front().size != size) return nullptr;
    const bool poison = expected.front().poison;
    expected = expected.subspan(1);
    if (!wanted || !has_arena) return nullptr;
    const int saved = errno;
    void* block = arena.allocate(size, alignment, poison);
    errno = saved;
    if (!block) ran_out = true;
    return block;
  }

  void arm(const void* kernel, std::span<Armed> blocks) override {
    // A GPU beside the CPU device has no code here.
    if (!kernel) return;
    kernel_code_ = module_range(kernel);
    if (makes_system_calls(kernel)) {
      return leave_unchecked(std::string(kBlockRules) + ", but for accesses far outside a block",
                             "the kernels make system calls, which would fail on watched memory");
    }
    sigset_t blocked;
    pthread_sigmask(SIG_SETMASK, nullptr, &blocked);
    if (sigismember(&blocked, SIGSEGV) == 1)
      return leave_unchecked(kBlockRules, "the launching thread blocks SIGSEGV");
    const std::scoped_lock held(*plugin_lock);
    const bool is_first_launch = launched_.insert(kernel).second;
    for (Armed& each : blocks) {
      Block* block = arena.block_near(each.valid.begin.value());
      each.armed = block && block->state == Block::State::live && !block->armed;
      if (each.armed) arm(*block, each, is_first_launch);
    }
  }

  void disarm(std::span<Armed> blocks) override {
    const std::scoped_lock held(*plugin_lock);
    for (Armed& each : blocks) {
      Block* block = each.armed ? arena.block_near(each.valid.begin.value()) : nullptr;
      if (each.armed && each.states) doubt_open_pages(block, each);
      if (!block || !block->armed.exchange(false)) continue;
      each.may_be_read = !block->is_unread.exchange(false);
      each.is_overwritten =
          !each.may_be_read &&
          std::ranges::all_of(std::span(block->written).first(each.valid.size / kWord),
                              std::identity());
      if (std::ranges::any_of(block->page_states,
                              [](const Page& page) { return page.closed.load(); }))
        Arena::protect(block->pages, false);
      arena.close_guards(*block);
    }
    if (faults.sampled.exchange(false)) {
      leave_unchecked("some accesses of long kernels",
                      "mapsan watches only the first accesses to each part of a large array; "
                      "--exhaustive lifts that limit");
    }
  }

  void expect_variables(std::vector<StaleVariable> stale) override {
    variables.expect(std::move(stale));
  }
  void close_variables() override { variables.close(); }
  void open_variables() override { variables.open(); }

  void open_for_system(DeviceRange range) override { faults.open_pages(range); }

  std::vector<Unchecked> take_unchecked() override {
    if (faults.opened_for_library.exchange(false)) {
      leave_unchecked("some accesses of kernels that print, or use strings or files",
                      "mapsan cannot watch what they hand to the C library");
    }
    if (variables.ran_out.exchange(false)) {
      leave_unchecked("some reads of stale declare target variables by kernels",
                      "mapsan stops watching them after very many accesses nearby, or when a "
                      "library uses them");
    }
    if (ran_out.exchange(false)) {
      leave_unchecked(std::string(kBlockRules) + " in some blocks",
                      "they are over " + caps::bytes(caps::kLargestGuardedBlock) +
                          ", or too many for mapsan or for vm.max_map_count");
    }
    return QueueingTraps::take_unchecked();
  }

  void after_fork_in_child() override { arena.unshare(); }

  Arena arena;
  Faults faults;
  VariableTraps variables;
  bool has_arena = false;
  std::atomic<bool> ran_out = false;

 private:
  bool makes_system_calls(const void* kernel) {
    const auto [known, is_new] = makes_system_calls_.try_emplace(kernel_code_.begin);
    if (!is_new) return known->second;
    // The imports of the host's own code say nothing about its kernels.
    const std::optional<LoadedModule> image = module_holding(kernel);
    if (image && image->library() == Library::device_image) {
      known->second = imports_any(
          *image, {"open",    "open64",    "openat",    "creat", "fopen",   "fopen64",
                   "freopen", "stat",      "stat64",    "fstat", "fstat64", "access",
                   "unlink",  "remove",    "rename",    "mkdir", "getcwd",  "gethostname",
                   "uname",   "getrusage", "nanosleep", "pipe",  "ioctl",   "syscall"});
    }
    return known->second;
  }

  // Closes the pages that hold anything to catch: a margin, poison, or stale words.
  void arm(Block& block, const Armed& wanted, bool is_first_launch) {
    faults.budget.note_armed(block.range.size);
    block.valid = wanted.valid;
    block.kernel_code = kernel_code_;
    block.logged = 0;
    bool any_poison = false;
    for (std::size_t index = 0; index < block.page_states.size(); ++index) {
      const DeviceRange page{block.pages.begin + (index * kPage), kPage};
      const DeviceRange used = page.intersection(block.range);
      const std::span words(static_cast<const std::uint32_t*>(used.begin.pointer()),
                            used.size / kWord);
      const auto unset = block.poisoned ? std::ranges::count(words, kPoison) : 0;
      any_poison |= unset > 0;
      Page& state = block.page_states[index];
      state.traps = 0;
      state.closed = false;
      const auto close_for = [&](Watched reason, bool applies) {
        if (!applies || state.closed) return;
        state.reason = reason;
        state.closed = faults.budget.closes(reason, is_first_launch);
        if (!state.closed) faults.sampled = true;
      };
      close_for(Watched::back_margin, page.end() > block.valid.end());
      close_for(std::cmp_equal(unset, words.size()) ? Watched::all_unset : Watched::partly_unset,
                unset > 0);
      close_for(Watched::front_margin, page.begin < block.valid.begin);
      close_for(Watched::unread, wanted.watches_reads);
      if (!state.closed) state.was_open = true;
    }
    block.poisoned = any_poison;
    block.is_unread = wanted.watches_reads && !any_poison;
    if (block.is_unread) std::ranges::fill(block.written, false);
    if (block.written.empty() && (any_poison || block.is_unread))
      block.written = std::vector<std::atomic<bool>>((block.valid.size / kWord) + 1);
    block.states = wanted.states;
    if (block.states) close_stale_pages(block);
    block.armed = true;
    close_pages(block);
  }

  static void close_stale_pages(Block& block) {
    for (const DeviceRange run : stale_device_words::words_in(*block.states, block.valid)) {
      for (std::size_t index = (run.begin - block.pages.begin) / kPage;
           block.pages.begin + (index * kPage) < run.end(); ++index) {
        block.page_states[index].closed.store(true, kRelaxed);
        block.page_states[index].reason = Watched::stale;
      }
    }
  }

  void close_pages(Block& block) {
    const auto closed = [](const Page& page) { return page.closed.load(); };
    const auto begin = block.page_states.begin();
    const auto end = block.page_states.end();
    int runs = 0;
    for (auto first = std::find_if(begin, end, closed); first != end;
         first = std::find_if(first, end, closed)) {
      const auto last = std::find_if_not(first, end, closed);
      const DeviceRange run{block.pages.begin + (static_cast<std::size_t>(first - begin) * kPage),
                            static_cast<std::size_t>(last - first) * kPage};
      if (++runs > caps::kClosedRunsInBlock || !Arena::protect(run, true)) {
        std::for_each(first, last, [](Page& page) { page.closed = false; });
        ran_out = true;
        block.is_unread = false;
      }
      first = last;
    }
  }

  // The kernel's stores to a page that is open have gone unseen.
  static void doubt_open_pages(const Block* block, const Armed& armed) {
    if (!block || !block->armed)
      return stale_device_words::end(*armed.states, armed.valid, Value::unsure);
    for (std::size_t index = 0; index < block->page_states.size(); ++index) {
      const DeviceRange part =
          armed.valid.intersection({block->pages.begin + (index * kPage), kPage});
      if (!part.empty() && !block->page_states[index].closed)
        stale_device_words::end(*armed.states, block->words_around(part), Value::unsure);
    }
  }

  std::map<HostAddress, bool> makes_system_calls_;
  std::set<const void*> launched_;
  HostRange kernel_code_;
};

CpuTraps* traps = nullptr;

void* allocate_block(std::size_t size) {
  void* block = traps->expected_block(size, {alignof(std::max_align_t), 0}, true);
  return block ? block : std::malloc(size);
}

void free_block(void* block) {
  if (!traps->arena.release(block)) std::free(block);
}

}  // namespace

DeviceTraps* start_traps(ClaimSignal claim, bool exhaustive) {
  if (traps) return traps;
  traps = new CpuTraps(exhaustive);
  claim(SIGSEGV, [](const siginfo_t& info, ucontext_t& context, Interrupted thread) {
    return traps->faults.handle(info, context) ||
           traps->variables.handle_fault(info, context, thread.in_mapsan);
  });
  claim(SIGTRAP, [](const siginfo_t& info, ucontext_t& context, Interrupted) {
    return traps->variables.handle_trap(info, context);
  });
  return traps;
}

bool read_guarded_block(DeviceAddress address, std::span<std::byte> into) {
  const Block* block = traps ? traps->arena.block_near(address.value()) : nullptr;
  if (!block) return false;
  const std::scoped_lock held(*plugin_lock);
  if (block->state != Block::State::live ||
      !block->pages.contains(DeviceRange{address, into.size()}))
    return false;
  std::memcpy(into.data(), (address + Arena::kAlias).pointer(), into.size());
  return true;
}

void intercept_device_blocks() {
  if (!traps || !traps->has_arena) return;
  for (const LoadedModule& module : loaded_modules()) {
    if (is_cpu_device_runtime(module.library()) &&
        redirect_import(module, "free", reinterpret_cast<void*>(free_block))) {
      redirect_import(module, "malloc", reinterpret_cast<void*>(allocate_block));
    }
  }
}

}  // namespace mapsan::cpu
