// For a mapsan that has the compiler's unwinder linked into it. An exception or a cancelled thread may pass through
// both the program's frames and mapsan's, and two unwinders do not understand each other's state. So the linker
// sends mapsan's calls here, and they go to the program's unwinder if it has one.
#include <dlfcn.h>
#include <unwind.h>

#include <cstdint>

// cmake/targets.cmake reads this list.
#define MAPSAN_UNWINDER_ROUTINES(EACH)  \
  EACH(_Unwind_Backtrace)               \
  EACH(_Unwind_DeleteException)         \
  EACH(_Unwind_FindEnclosingFunction)   \
  EACH(_Unwind_GetDataRelBase)          \
  EACH(_Unwind_GetIPInfo)               \
  EACH(_Unwind_GetLanguageSpecificData) \
  EACH(_Unwind_GetRegionStart)          \
  EACH(_Unwind_GetTextRelBase)          \
  EACH(_Unwind_RaiseException)          \
  EACH(_Unwind_Resume)                  \
  EACH(_Unwind_Resume_or_Rethrow)       \
  EACH(_Unwind_SetGR)                   \
  EACH(_Unwind_SetIP)

namespace {

using Word = std::uintptr_t;
// Each takes at most three integers or pointers.
using Routine = Word(Word, Word, Word);

}  // namespace

#define MAPSAN_FORWARD(name)                                           \
  extern "C" Routine __real_##name;                                    \
  static constinit Routine* chosen##name = __real_##name;              \
  extern "C" Word __wrap_##name(Word first, Word second, Word third) { \
    return chosen##name(first, second, third);                         \
  }
MAPSAN_UNWINDER_ROUTINES(MAPSAN_FORWARD)

namespace {

// GCC's unwinder fills a table when it first walks a stack, and aborts without it. The C library may later load
// another copy of it, to cancel a thread.
void fill_table() {
  _Unwind_Backtrace([](_Unwind_Context*, void*) { return _URC_END_OF_STACK; }, nullptr);
}

[[gnu::constructor(101)]] void choose_unwinder() {
#define MAPSAN_CHOOSE(name) \
  if (void* found = dlsym(RTLD_DEFAULT, #name)) chosen##name = reinterpret_cast<Routine*>(found);
  if (dlsym(RTLD_DEFAULT, "_Unwind_Resume")) {
    MAPSAN_UNWINDER_ROUTINES(MAPSAN_CHOOSE)
  }
  dlerror();
  fill_table();
}

}  // namespace
