#include "interpose/redirects.h"

#include <dlfcn.h>

#include <algorithm>
#include <array>

#include "interpose/libc/hidden.h"
#include "interpose/mpi/library.h"
#include "interpose/pending.h"
#include "interpose/session.h"
#include "interpose/tasks.h"
#include "process/imports.h"

namespace mapsan {
namespace {

// MPI's libraries for Fortran and C++ call its C routines for the program.
bool calls_for_program(const LoadedModule& module) {
  return module.library() == Library::program || module.file_name().starts_with("libmpi");
}

// Whether it may use the program's arrays or a device's memory. The C library does not call itself through imports.
bool may_meet_closed_pages(const LoadedModule& module) {
  const Library library = module.library();
  return pages::are_in_use() &&
         (is_programs_code(library) || is_cpu_device_runtime(library) ||
          library == Library::cxx_gnu || library == Library::system) &&
         !module.file_name().starts_with("libc.so") && !module.file_name().starts_with("ld-") &&
         module.file_name().find("san.so") == std::string_view::npos;
}

Redirect transfer_redirect(const LoadedModule& module, std::string_view name) {
  Redirect redirect;
  if (may_meet_closed_pages(module)) redirect = memory_redirect(name);
  if (!redirect.hook && may_meet_closed_pages(module)) redirect = system_call_redirect(name);
  if (!redirect.hook && may_meet_closed_pages(module)) redirect = signal_room_redirect(name);
  if (!redirect.hook && calls_for_program(module)) redirect = mpi_redirect(name);
  // A Fortran program imports no routine that has a hook, but an MPI of an unknown kind must still be named.
  if (calls_for_program(module) &&
      (name.starts_with("mpi_init_") || name.starts_with("mpi_session_init_")))
    mpi::recognise(module);
  if (!redirect.hook && calls_for_program(module)) redirect = stream_redirect(name);
  return redirect;
}

// Whether threads can order themselves with this routine, or poll while they call it.
bool synchronises(std::string_view name) {
  constexpr std::array<std::string_view, 24> kBeginnings = {"__kmpc_critical",
                                                            "__kmpc_ordered",
                                                            "__kmpc_doacross",
                                                            "__kmpc_flush",
                                                            "GOMP_critical",
                                                            "GOMP_ordered",
                                                            "GOMP_doacross",
                                                            "omp_set_lock",
                                                            "omp_set_nest_lock",
                                                            "omp_test_",
                                                            "pthread_mutex_",
                                                            "pthread_cond_",
                                                            "pthread_rwlock_",
                                                            "pthread_spin_",
                                                            "pthread_barrier_",
                                                            "pthread_once",
                                                            "sem_",
                                                            "mtx_",
                                                            "syscall",
                                                            "sched_yield",
                                                            "MPI_",
                                                            "mpi_",
                                                            "_ZNSt18condition_variable",
                                                            "_ZNSt28__atomic_futex"};
  return std::ranges::any_of(kBeginnings,
                             [&](std::string_view each) { return name.starts_with(each); });
}

// GCC 17 calls the last two where older ones call the first.
bool tells_thread_number(std::string_view name) {
  return name.starts_with("omp_get_thread_num") || name.starts_with("GOMP_has_masked_thread_num") ||
         name.starts_with("GOMP_loop_static_worksharing");
}

void* hook_for(const LoadedModule& module, const char* name, void* bound,
               const Redirect& redirect) {
  if (!redirect.hook || bound == redirect.hook) return nullptr;
  // A routine may have two hooks, of which one then calls the other.
  const bool has_hook = library_holding(HostAddress(bound).value()) == Library::mapsan;
  void* function = has_hook ? bound : definition_for(module, name);
  // The program or another tool may have stored a function of its own there.
  if (!function || (bound && bound != function) || !redirect.understands(module, function))
    return nullptr;
  // A hook stands for one function only.
  void* known = nullptr;
  redirect.real->compare_exchange_strong(known, function);
  return !known || known == function ? redirect.hook : nullptr;
}

// Returns false if it has left out a module that another thread is still loading.
bool redirect_modules() {
  bool complete = true;
  for (const LoadedModule& module : loaded_modules()) {
    if (!(calls_for_program(module) || may_meet_closed_pages(module)) || !module.dynamic) continue;
    if (!is_fully_loaded(module)) {
      complete = false;
      continue;
    }
    redirect_imports(module, [&](const char* name, void* bound) {
      return hook_for(module, name, bound, transfer_redirect(module, name));
    });
  }
  return complete;
}

struct TaskImports {
  bool complete = true;
  bool has_new_hooks = false;
  ThreadHabits habits;
};

// libomptarget makes tasks for the program, as in omp_target_memcpy_async.
TaskImports redirect_tasks() {
  TaskImports found;
  for (const LoadedModule& module : loaded_modules()) {
    const bool is_program = module.library() == Library::program;
    if (!module.dynamic || (!is_program && module.library() != Library::llvm_offload)) continue;
    if (!is_fully_loaded(module)) {
      found.complete = false;
      continue;
    }
    // Most libraries use a lock, but only for their own data.
    bool has_threads = *module.path == '\0';
    bool has_locks = false;
    redirect_imports(module, [&](const char* name, void* bound) {
      const std::string_view text = name;
      has_threads |= is_program && (text.starts_with("GOMP_") || text.starts_with("__kmpc_"));
      found.habits.asks_thread_number |= is_program && tells_thread_number(text);
      has_locks |= synchronises(text);
      if (text == "GOMP_taskyield" || text == "__kmpc_omp_taskyield") tasks::program_yields = true;
      const Redirect of_libomp = libomp_redirect(text);
      void* hook =
          hook_for(module, name, bound, of_libomp.hook ? of_libomp : libgomp_redirect(text));
      found.has_new_hooks |= hook != nullptr;
      return hook;
    });
    found.habits.synchronises |= has_threads && has_locks;
  }
  return found;
}

// Windows and persistent requests are often made before the first construct.
[[gnu::constructor]] void follow_mpi_from_start() {
  const HookScope scope;
  if (look_up(RTLD_DEFAULT, "PMPI_Send")) redirect_modules();
}

}  // namespace

bool has_host_threads(const LoadedModule& module) {
  return *module.path == '\0' || module.library() == Library::cxx_gnu ||
         (module.library() == Library::program &&
          imports_any(module, {"GOMP_target_ext", "GOMP_target_update_ext", "GOMP_parallel",
                               "GOACC_parallel_keyed", "GOACC_update"}));
}

void* definition_for(const LoadedModule& importer, const char* name) {
  if (void* found = look_up(RTLD_DEFAULT, name)) {
    // An executable at a fixed address passes off its own stub as a function whose address it takes.
    const std::optional<LoadedModule> holder = module_holding(found);
    const bool is_stub = holder && *holder->path == '\0' && imports_any(*holder, {name});
    return is_stub ? newest_version(look_up(RTLD_NEXT, name), name) : found;
  }
  // The module may have come with RTLD_LOCAL. At start-up, opening it would run its constructors.
  void* handle = Session::running() && *importer.path ? open_library(importer) : nullptr;
  if (!handle) return nullptr;
  void* found = look_up(handle, name);
  if (const std::optional<LoadedModule> holder = module_holding(found)) open_library(*holder);
  dlclose(handle);
  return found;
}

void follow_transfers() {
  static constinit std::atomic<bool> started = false;
  static constinit std::atomic<std::uint64_t> followed = 0;
  const std::uint64_t loaded = modules_ever_loaded();
  if (loaded == followed) return;
  if (!started.exchange(true)) pending::lend_late();
  if (redirect_modules()) followed = loaded;
}

void follow_waits() {
  static constinit std::atomic<std::uint64_t> followed = 0;
  const std::uint64_t loaded = modules_ever_loaded();
  if (followed.exchange(loaded) == loaded) return;
  for (const LoadedModule& module : loaded_modules()) {
    if (module.library() != Library::program || !is_fully_loaded(module) ||
        !has_host_threads(module))
      continue;
    redirect_imports(module, [&](const char* name, void* bound) {
      return hook_for(module, name, bound, waiting_redirect(name));
    });
  }
}

void follow_tasks() {
  static constinit std::atomic<std::uint64_t> followed = 0;
  const std::uint64_t loaded = modules_ever_loaded();
  if (loaded == followed) return;
  const TaskImports found = redirect_tasks();
  Session* session = Session::running();
  if (!session) return;
  session->emit(event::ThreadHabitsKnown{found.habits});
  if (found.has_new_hooks)
    tasks::order_unseen("a library that was loaded after their creation may have waited for them");
  if (found.complete) followed = loaded;
}

}  // namespace mapsan
