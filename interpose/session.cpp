// The hooks on the life of a process: its start, its threads, fork and exit.
#include "interpose/session.h"

#include <fmt/core.h>
#include <pthread.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <mutex>

#include "interpose/device_hooks.h"
#include "interpose/hook.h"
#include "interpose/host_threads.h"
#include "interpose/interruptions.h"
#include "interpose/libc/bypass.h"
#include "interpose/libc/own_pages.h"
#include "interpose/libc/signals.h"
#include "interpose/libc/spare_blocks.h"
#include "interpose/libc/tracking.h"
#include "interpose/rebuilt_hooks.h"
#include "interpose/redirects.h"
#include "interpose/tasks.h"
#include "process/fork_delay.h"
#include "process/own_modules.h"
#include "reporters/files.h"
#include "reporters/text.h"

namespace mapsan {
namespace {

std::atomic<Session*> the_session = nullptr;
pthread_key_t thread_exit_key;
[[gnu::tls_model("initial-exec")]] thread_local bool thread_is_known = false;
[[gnu::tls_model("initial-exec")]] thread_local bool forked_inside_hook = false;
// A signal handler that has interrupted the allocator or mapsan is forking.
[[gnu::tls_model("initial-exec")]] thread_local bool fork_interrupts = false;

bool is_traced() {
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word;) {
    if (word == "TracerPid:") return status >> word && word != "0";
  }
  return false;
}

void at_thread_exit(void* /*unused*/) {
  const HookScope scope;
  // A thread that is cancelled in a kernel has left its construct behind.
  current_run = nullptr;
  Session::running()->emit(event::ThreadExits{});
  heap::spare_blocks.free_all();
}

void at_exit(int status, void* /*unused*/) {
  Session* running = the_session;
  if (!running) return;
  const HookScope scope;
  if (!current_run)
    running->emit(event::WaitsAreOver{tasks::current(), tasks::has_company(tasks::current())});
  running->emit(event::ProgramEnds{.inside_construct = current_run != nullptr});
  const int own_status = running->publisher.finish();
  if ((status & 0xff) != 0 || own_status == 0) return;
  std::fflush(nullptr);
  _exit(own_status);
}

void before_fork() {
  fork_interrupts = interruptions::must_postpone();
  if (!fork_interrupts) {
    ForkDelay::before_fork();
    locks.lock();
  }
  pages::Exclusive::begin();
  if (fork_interrupts) return;
  // Other fork handlers may free memory while the locks are held.
  forked_inside_hook = std::exchange(inside_hook, true);
}

void after_fork(bool in_child) {
  pages::Exclusive::end();
  if (in_child) host_threads::after_fork_in_child();
  if (in_child) LibraryCloses::after_fork_in_child();
  if (fork_interrupts) {
    if (in_child && Session::running()) interruptions::postpone_fork();
    return;
  }
  locks.unlock();
  ForkDelay::after_fork(in_child);
  if (Session* running = in_child ? Session::running() : nullptr) {
    const HookScope scope;
    running->start_as_child();
  }
  inside_hook = forked_inside_hook;
}

// The exit handler is registered before the C library registers the running of destructors, so it is
// called after them all.
[[gnu::constructor]] void at_load() {
  on_exit(at_exit, nullptr);
  pthread_atfork(before_fork, [] { after_fork(false); }, [] { after_fork(true); });
}

}  // namespace

void give_up(const std::exception& error) {
  write_text("", fmt::format("mapsan: {}\n", printable(error.what())));
  _exit(kUsageExitCode);
}

Session::Session(HookedRuntime& runtime, Options chosen, Symbols& of_process)
    : options(std::move(chosen)),
      symbols(of_process),
      naming(symbols),
      publisher(options, symbols),
      plugins(make_plugin_loader(device_hooks(), claim_signal, access_listener())),
      engine({options, runtime, symbols, *plugins, publisher}) {}

void Session::name_what_needs_decoder() {
  const auto lacks = [&](const char* what) { leave_unchecked({what, kWhyNoDecoder}); };
  lacks(
      "whether kernels that may run at the same time use atomics; missing-wait assumes so for a "
      "scalar, and not for an array");
  if (options.level != Level::access || !rebuilt::program_is_rebuilt())
    lacks("whether a kernel follows a host pointer; one that is firstprivate gets no finding");
  if (options.transfers) lacks("which copies to the device no kernel reads");
}

void Session::settle_level(HookedRuntime& runtime, bool kernels_run_here) try {
  std::call_once(level_is_settled_, [&] {
    if (!options.level_is_given && !kernels_run_here) options.level = Level::data;
    if (kernels_run_here && !has_own_module("traps")) name_what_needs_decoder();
    if (options.level != Level::access) return;
    // It would stop at each signal, and show zeros in closed pages.
    if (is_traced() && !(kernels_run_here && rebuilt::program_is_rebuilt())) {
      options.level = Level::data;
      return leave_unchecked(
          {kAccessRules, "under a debugger they need a program rebuilt with mapsan flags"});
    }
    if (const char* why_not = plugins->start_observer(kernels_run_here)) {
      options.level = Level::data;
      return leave_unchecked(missed_part_of_run(kAccessRules, why_not));
    }
    runtime.switch_off_pool();
    if (!pages::are_in_use()) return;
    heap::gives_own_pages = heap::tracks_malloc && heap::hooks_come_first;
    // A stream may be given its buffer long before the first construct.
    follow_transfers();
  });
} catch (const ModuleError& error) {
  give_up(error);
} catch (const rebuilt::CannotCheck& error) {
  give_up(error);
}

Session* Session::start(HookedRuntime& runtime) try {
  const auto create_symbols =
      reinterpret_cast<decltype(&mapsan_create_symbols)>(load_own_module("symbols", "symbols"));
  heap::start_tracking();
  Options options = options_of_process();
  const std::scoped_lock held(lock_named(LockName::startup));
  if (Session* first = the_session) {
    first->leave_unchecked(
        missed_part_of_run(fmt::format("what goes through {}", runtime.name()),
                           "mapsan follows only the first offload runtime that a process uses"));
    return nullptr;
  }
  pthread_key_create(&thread_exit_key, at_thread_exit);
  return the_session = new Session(runtime, std::move(options),
                                   *create_symbols(lock_named(LockName::symbols)));
} catch (const std::exception& error) {
  give_up(error);
}

Session* Session::running() { return the_session; }

void Session::emit(const Event& event) try {
  if (!std::exchange(thread_is_known, true)) pthread_setspecific(thread_exit_key, this);
  if (interruptions::any_postponed.load(std::memory_order_relaxed)) interruptions::catch_up();
  engine.dispatch(event);
} catch (const ModuleError& error) {
  give_up(error);
} catch (const rebuilt::CannotCheck& error) {
  give_up(error);
}

void Session::start_as_child() {
  publisher.forget_parent();
  emit(event::Forked{});
}

bool Session::begin(ConstructRun& run) {
  std::call_once(crashes_are_watched_, watch_for_crashes);
  heap::notice_bypass();
  if (options.level != Level::map) follow_transfers();
  if (const Task* task = run.plan.construct.task) {
    run.has_company = tasks::has_company(*task);
    if (task->past) follow_tasks();
  }
  emit(event::ConstructBegins{run});
  if (run.on_device) run.outer = std::exchange(current_run, &run);
  return run.on_device;
}

void Session::finish(ConstructRun& run, std::span<void* const> bases) {
  current_run = run.outer;
  emit(event::ConstructEnds{run, bases});
  finished_constructs.fetch_add(1, std::memory_order_relaxed);
}

}  // namespace mapsan
