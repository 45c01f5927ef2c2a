// memcpy and its family. See kWrapped.
#include "compiler/support/support.h"

namespace mapsan::rebuilt {

using std::size_t;

namespace {

[[gnu::always_inline]] inline void check_fill(void* to, int byte, size_t size, const void* pc) {
  const auto value = static_cast<unsigned char>(byte);
  check(to, size, kStore | kFills, pc, &value);
}

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses)
#define WRAP(Result, name, parameters, arguments, ...) \
  extern "C" Result __real_##name parameters;          \
  extern "C" Result __wrap_##name parameters {         \
    const void* pc = MAPSAN_CALLER;                    \
    __VA_ARGS__;                                       \
    return __real_##name arguments;                    \
  }
#define WRAP_COPY(name)                                                               \
  WRAP(void*, name, (void* to, const void* from, size_t size), (to, from, size),      \
       check_copy(to, from, size, pc))                                                \
  WRAP(void*, __##name##_chk, (void* to, const void* from, size_t size, size_t room), \
       (to, from, size, room), check_copy(to, from, size, pc))
#define WRAP_COMPARISON(name)                                                            \
  WRAP(int, name, (const void* one, const void* other, size_t size), (one, other, size), \
       check(one, size, kCompute, pc), check(other, size, kCompute, pc))
// NOLINTEND(bugprone-macro-parentheses)

WRAP_COPY(memcpy)
WRAP_COPY(memmove)
WRAP_COPY(mempcpy)
WRAP_COMPARISON(memcmp)
WRAP_COMPARISON(bcmp)

WRAP(void*, memset, (void* to, int byte, size_t size), (to, byte, size),
     check_fill(to, byte, size, pc))
WRAP(void*, __memset_chk, (void* to, int byte, size_t size, size_t room), (to, byte, size, room),
     check_fill(to, byte, size, pc))
WRAP(void, bzero, (void* to, size_t size), (to, size), check_fill(to, 0, size, pc))

WRAP(size_t, strlen, (const char* text), (text), check(text, __real_strlen(text) + 1, kRead, pc))
WRAP(char*, strcpy, (char* to, const char* from), (to, from),
     check_copy(to, from, __real_strlen(from) + 1, pc))
WRAP(char*, __strcpy_chk, (char* to, const char* from, size_t room), (to, from, room),
     check_copy(to, from, __real_strlen(from) + 1, pc))
WRAP(char*, strncpy, (char* to, const char* from, size_t size), (to, from, size),
     check_state(to, size, kStore, pc), check_copy(to, from, strnlen(from, size), pc))

}  // namespace mapsan::rebuilt
