// The routines that tell a program of its devices. They are forwarded unless the devices are virtual.
#include "interpose/gomp/runtime.h"
#include "interpose/hook.h"
#include "interpose/host_number.h"
#include "interpose/next.h"

namespace mapsan::gomp {
namespace {

using Query = int (*)();

// libomptarget calls its own definitions at each construct. libomp's come first, and pass each call on to
// those with a slow look-up.
Query find_query(const char* name) {
  const HookScope scope;
  void* found = next_definition(name);
  const std::optional<LoadedModule> offload =
      library_holding(HostAddress(found).value()) == Library::llvm_openmp
          ? find_library(Library::llvm_offload)
          : std::nullopt;
  void* own = offload ? look_up(open_library(*offload), name) : nullptr;
  return reinterpret_cast<Query>(own ? own : found);
}

template <Query kHook>
Query real_query(const char* name) {
  static constinit std::atomic<Query> known = nullptr;
  if (!known) known = find_query(name);
  return known;
}

// A program without OpenMP may have found the hook by probing.
int answer(Query real, int otherwise = 0) { return real ? real() : otherwise; }

int host_number(Query real) {
  const int count = GompRuntime::virtual_device_count();
  return count > 0 ? count : answer(real);
}

int asked_host_number(Query real) {
  if (!inside_hook) has_asked_for_host = true;
  return host_number(real);
}

int own_number(Query real) {
  return kernel_device != kNoKernel ? kernel_device : host_number(real);
}

int is_host(Query real) { return kernel_device != kNoKernel ? 0 : answer(real, 1); }

}  // namespace

// The second of each pair is for Fortran.
#define DEVICE_NUMBER_HOOKS(name, function)                            \
  MAPSAN_HOOK int name() { return function(real_query<name>(#name)); } \
  MAPSAN_HOOK int name##_() { return function(real_query<name##_>(#name "_")); }

DEVICE_NUMBER_HOOKS(omp_get_num_devices, host_number)
DEVICE_NUMBER_HOOKS(omp_get_initial_device, asked_host_number)
DEVICE_NUMBER_HOOKS(omp_get_device_num, own_number)
DEVICE_NUMBER_HOOKS(omp_is_initial_device, is_host)

}  // namespace mapsan::gomp
