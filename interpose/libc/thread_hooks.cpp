// Tells the threads of the OpenMP runtime, of MPI and of kernels from the program's own, and follows
// the order that their creation and their joining give.
#include <pthread.h>

#include <memory>
#include <optional>

#include "interpose/hook.h"
#include "interpose/host_threads.h"
#include "interpose/libc/hidden.h"
#include "interpose/redirects.h"
#include "interpose/session.h"
#include "interpose/tasks.h"
#include "process/modules.h"

namespace mapsan {
namespace {

// What a thread inherits from the one that creates it.
struct NewThread {
  void* (*start)(void*);
  void* argument;
  int device;
  SharedPast past;
  bool is_host_thread;
};

void* start_thread(void* given) {
  auto* inherited = static_cast<NewThread*>(given);
  const auto start = inherited->start;
  void* argument = inherited->argument;
  set_kernel_device(inherited->device);
  if (inherited->past) tasks::start_initial_task(std::move(inherited->past));
  std::optional<host_threads::Started> started;
  if (inherited->is_host_thread) started.emplace();
  delete inherited;
  return start(argument);
}

// Unless the program has given it a stack of its own. The C library keeps the end of that.
bool has_small_stack(const pthread_attr_t& attributes) {
  void* begin = nullptr;
  std::size_t size = 0;
  pthread_attr_getstack(&attributes, &begin, &size);
  return size != 0 && size < kRoomForHandler && HostAddress(begin).value() + size == 0;
}

}  // namespace

MAPSAN_HOOK int pthread_create(pthread_t* thread, const pthread_attr_t* attributes,
                               void* (*start)(void*), void* argument) noexcept {
  const Library creator = library_holding(MAPSAN_CALLER);
  const bool is_programs = creator == Library::program || creator == Library::cxx_gnu;
  if (is_programs) {
    program_has_threads = true;
    program_is_plain = false;
  }
  const auto real = MAPSAN_HIDDEN(pthread_create);
  pthread_attr_t roomier;
  if (attributes && pages::are_in_use() && has_small_stack(*attributes)) {
    // The copy shares what the original points to, so it is not destroyed.
    roomier = *attributes;
    pthread_attr_setstacksize(&roomier, kRoomForHandler);
    attributes = &roomier;
  }
  SharedPast past = is_programs && tasks::running ? tasks::running->past : nullptr;
  const std::optional<LoadedModule> module = module_holding(MAPSAN_CALLER);
  const bool is_host_thread = Session::running() && !inside_hook && kernel_device == kNoKernel &&
                              module && has_host_threads(*module);
  if (kernel_device == kNoKernel && !past && !is_host_thread)
    return real(thread, attributes, start, argument);
  // NOLINTNEXTLINE(bugprone-unhandled-exception-at-new)
  auto* given = new NewThread{start, argument, kernel_device, std::move(past), is_host_thread};
  if (is_host_thread) host_threads::expect_thread();
  const int error = real(thread, attributes, start_thread, given);
  if (error != 0 && is_host_thread) host_threads::expect_no_thread();
  if (error != 0) delete given;
  return error;
}

MAPSAN_HOOK int pthread_join(pthread_t thread, void** result) {
  const host_threads::Waiting waiting;
  const int error = MAPSAN_HIDDEN(pthread_join)(thread, result);
  if (error == 0 && program_has_threads && !inside_hook) tasks::thread_joined(thread);
  return error;
}

}  // namespace mapsan
