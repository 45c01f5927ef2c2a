// The routines in which a host thread waits and uses none of the program's variables. See host_threads.h.
// The hooks on libgomp's barriers and tasks, and on pthread_join, do the same.
#include <pthread.h>

#include <array>

#include "interpose/hook.h"
#include "interpose/host_threads.h"
#include "interpose/next.h"
#include "interpose/redirect_table.h"

namespace mapsan {
namespace {

// None of the routines has more than six parameters, each an integer or a pointer.
using Argument = std::uintptr_t;

template <SymbolName kName>
Argument waits(Argument first, Argument second, Argument third, Argument fourth, Argument fifth,
               Argument sixth) {
  const host_threads::Waiting waiting;
  return call_redirected<kName, Argument>(first, second, third, fourth, fifth, sixth);
}

// A kernel may want the same lock, so the thread does not keep it while it is held up.
template <typename Take, typename GiveBack>
int take_lock(const Take& take, const GiveBack& give_back) {
  while (true) {
    const host_threads::Waiting waiting;
    if (const int error = take(); error != 0 || host_threads::try_to_go_on()) return error;
    give_back();
    const host_threads::Running once_the_kernel_has_ended;
  }
}

template <SymbolName kStart, SymbolName kEnd>
void enter_critical(void* name) {
  static const auto kLeave = reinterpret_cast<void (*)(void*)>(next_definition(kEnd.text));
  take_lock([&] { return call_redirected<kStart>(name), 0; }, [&] { kLeave(name); });
}

int lock_mutex(pthread_mutex_t* mutex) {
  // An allocator in the executable may be serving mapsan, which may hold a lock that a kernel needs.
  if (inside_hook || !holds_no_lock()) return call_redirected<"pthread_mutex_lock", int>(mutex);
  if (const int error = pthread_mutex_trylock(mutex); error != EBUSY) return error;
  return take_lock([&] { return call_redirected<"pthread_mutex_lock", int>(mutex); },
                   [&] { pthread_mutex_unlock(mutex); });
}

}  // namespace

#define WAITS(name) MAPSAN_REDIRECT(name, waits<name>)

Redirect waiting_redirect(std::string_view name) {
  // clang-format off
  static const std::array kWaits = {
      MAPSAN_REDIRECT("GOMP_critical_start",
                      enter_critical<"GOMP_critical_start", "GOMP_critical_end">),
      MAPSAN_REDIRECT("GOMP_critical_name_start",
                      enter_critical<"GOMP_critical_name_start", "GOMP_critical_name_end">),
      MAPSAN_REDIRECT("pthread_mutex_lock", lock_mutex),
      WAITS("GOMP_ordered_start"), WAITS("GOMP_single_copy_start"), WAITS("GOMP_single_copy_end"),
      WAITS("GOMP_loop_ordered_static_next"), WAITS("GOMP_loop_ordered_dynamic_next"),
      WAITS("GOMP_loop_ordered_guided_next"), WAITS("GOMP_loop_ordered_runtime_next"),
      WAITS("GOMP_workshare_task_reduction_unregister"),
      WAITS("omp_set_lock"), WAITS("omp_set_lock_"),
      WAITS("omp_set_nest_lock"), WAITS("omp_set_nest_lock_"),
      WAITS("pthread_cond_wait"), WAITS("pthread_cond_timedwait"), WAITS("pthread_cond_clockwait"),
      WAITS("pthread_barrier_wait"), WAITS("sem_wait"), WAITS("sem_timedwait"),
      WAITS("_ZNSt18condition_variable4waitERSt11unique_lockISt5mutexE"),
      WAITS("_ZNSt28__atomic_futex_unsigned_base19_M_futex_wait_untilEPjjbNSt6chrono8durationIlSt5"
            "ratioILl1ELl1EEEENS2_IlS3_ILl1ELl1000000000EEEE"),
      WAITS("sleep"), WAITS("usleep"), WAITS("nanosleep"),
      WAITS("clock_nanosleep"), WAITS("sched_yield"), WAITS("pause"), WAITS("sigwait")};
  // clang-format on
  return find_redirect(kWaits, name);
}

}  // namespace mapsan
