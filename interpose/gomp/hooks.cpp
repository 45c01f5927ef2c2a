// libgomp's entry points, and dlclose, by which a library's variables leave the virtual device.
#include <fmt/core.h>
#include <unistd.h>

#include "interpose/gomp/calls.h"
#include "interpose/gomp/runtime.h"
#include "interpose/hook.h"
#include "interpose/libc/hidden.h"
#include "interpose/next.h"
#include "observe/pages/faults.h"
#include "reporters/files.h"

namespace mapsan::gomp {
namespace {

// Without these hooks the loader would have refused the program, as it does with libomp for libgomp.
template <typename Function>
Function* required(Function* function, const char* name) {
  if (function) return function;
  write_text("",
             fmt::format("mapsan: the program calls {}, which its OpenMP runtime lacks\n", name));
  _exit(127);
}

}  // namespace

#define LIBGOMP(hook) required(MAPSAN_NEXT(hook), #hook)

// NOLINTBEGIN(bugprone-macro-parentheses)
#define ITEMS std::size_t count, void **addresses, std::size_t *sizes, std::uint16_t *kinds
#define CALL(kind)                                                                  \
  ConstructKind::kind, MAPSAN_CALLER, HostAddress(__builtin_dwarf_cfa()), device, { \
    count, addresses, sizes, kinds                                                  \
  }
#define ITEMS_OF(call) \
  call.arguments.count, call.arguments.addresses, call.arguments.sizes, call.arguments.kinds
// NOLINTEND(bugprone-macro-parentheses)

MAPSAN_HOOK void GOMP_target_ext(int device, Kernel kernel, ITEMS, unsigned flags, void** depend,
                                 void** launch) {
  check({CALL(kernel), flags, depend, kernel, launch, [](const Call& call) {
           LIBGOMP(GOMP_target_ext)(call.device, call.kernel, ITEMS_OF(call), call.flags,
                                    call.depend, call.launch);
         }});
}

MAPSAN_HOOK void GOMP_target_update_ext(int device, ITEMS, unsigned flags, void** depend) {
  check({CALL(update), flags, depend, nullptr, nullptr, [](const Call& call) {
           LIBGOMP(GOMP_target_update_ext)(call.device, ITEMS_OF(call), call.flags, call.depend);
         }});
}

MAPSAN_HOOK void GOMP_target_enter_exit_data(int device, ITEMS, unsigned flags, void** depend) {
  Call made{CALL(enter_data), flags, depend, nullptr, nullptr, [](const Call& call) {
              LIBGOMP(GOMP_target_enter_exit_data)(call.device, ITEMS_OF(call), call.flags,
                                                   call.depend);
            }};
  if ((flags & kExitData) != 0) made.kind = ConstructKind::exit_data;
  check(made);
}

MAPSAN_HOOK void GOMP_target_data_ext(int device, ITEMS) {
  begin_region({CALL(enter_data), 0, nullptr, nullptr, nullptr, [](const Call& call) {
                  LIBGOMP(GOMP_target_data_ext)(call.device, ITEMS_OF(call));
                }});
}

MAPSAN_HOOK void GOMP_target_end_data() { end_region(LIBGOMP(GOMP_target_end_data)); }

MAPSAN_HOOK void GOMP_offload_register_ver(unsigned version, const Table* table, int type,
                                           const void* data) {
  LIBGOMP(GOMP_offload_register_ver)(version, table, type, data);
  const HookScope scope;
  GompRuntime::register_image(version, *table, data);
}

MAPSAN_HOOK void GOMP_offload_unregister_ver(unsigned version, const Table* table, int type,
                                             const void* data) {
  {
    const HookScope scope;
    GompRuntime::unregister_image(*table);
  }
  LIBGOMP(GOMP_offload_unregister_ver)(version, table, type, data);
}

MAPSAN_HOOK int dlclose(void* handle) noexcept {
  const LibraryCloses closing;
  const int result = GompRuntime::close_library(MAPSAN_HIDDEN(dlclose), handle);
  if (!mapsan::inside_hook) mapsan::pages::forget_code();
  return result;
}

}  // namespace mapsan::gomp
