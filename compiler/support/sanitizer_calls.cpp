// For a compiler that mapsan has no plugin for. Its ThreadSanitizer pass puts a call before each load and
// store, and these take the place of that sanitizer's library. The calls do not say what becomes of a
// loaded value, so each load is a kRead.
#include "compiler/support/support.h"

namespace mapsan::rebuilt {

// NOLINTBEGIN(bugprone-macro-parentheses)
#define ACCESS(name, size, how) \
  void __tsan_##name##size(const void* address) { check_state(address, size, how, MAPSAN_CALLER); }
#define ACCESSES(size)                \
  ACCESS(read, size, kRead)           \
  ACCESS(write, size, kStore)         \
  ACCESS(unaligned_read, size, kRead) \
  ACCESS(unaligned_write, size, kStore)

#define CHECK_UPDATE                                                     \
  check_state(address, sizeof *address, kRead | kAtomic, MAPSAN_CALLER); \
  check_state(address, sizeof *address, kStore | kAtomic, MAPSAN_CALLER)
#define UPDATE(bits, Word, name, builtin)                        \
  Word __tsan_atomic##bits##_##name(Word* address, Word value) { \
    CHECK_UPDATE;                                                \
    return builtin(address, value, __ATOMIC_SEQ_CST);            \
  }
#define EXCHANGE(bits, Word, kind)                                                               \
  int __tsan_atomic##bits##_compare_exchange_##kind(Word* address, Word* expected, Word value) { \
    CHECK_UPDATE;                                                                                \
    return __atomic_compare_exchange_n(address, expected, value, false, __ATOMIC_SEQ_CST,        \
                                       __ATOMIC_SEQ_CST);                                        \
  }
// GCC replaces atomic operations by these calls. Each is given the strongest memory order.
#define ATOMICS(bits, Word)                                                 \
  Word __tsan_atomic##bits##_load(Word* address) {                          \
    check_state(address, sizeof *address, kRead | kAtomic, MAPSAN_CALLER);  \
    return __atomic_load_n(address, __ATOMIC_SEQ_CST);                      \
  }                                                                         \
  void __tsan_atomic##bits##_store(Word* address, Word value) {             \
    check_state(address, sizeof *address, kStore | kAtomic, MAPSAN_CALLER); \
    __atomic_store_n(address, value, __ATOMIC_SEQ_CST);                     \
  }                                                                         \
  UPDATE(bits, Word, exchange, __atomic_exchange_n)                         \
  UPDATE(bits, Word, fetch_add, __atomic_fetch_add)                         \
  UPDATE(bits, Word, fetch_sub, __atomic_fetch_sub)                         \
  UPDATE(bits, Word, fetch_and, __atomic_fetch_and)                         \
  UPDATE(bits, Word, fetch_or, __atomic_fetch_or)                           \
  UPDATE(bits, Word, fetch_xor, __atomic_fetch_xor)                         \
  UPDATE(bits, Word, fetch_nand, __atomic_fetch_nand)                       \
  EXCHANGE(bits, Word, strong)                                              \
  EXCHANGE(bits, Word, weak)
// NOLINTEND(bugprone-macro-parentheses)

extern "C" {

ACCESSES(1)
ACCESSES(2)
ACCESSES(4)
ACCESSES(8)
ACCESSES(16)
ATOMICS(8, std::uint8_t)
ATOMICS(16, std::uint16_t)
ATOMICS(32, std::uint32_t)
ATOMICS(64, std::uint64_t)

void __tsan_atomic_thread_fence() { __atomic_thread_fence(__ATOMIC_SEQ_CST); }
void __tsan_atomic_signal_fence() {}

void __tsan_read_range(const void* address, std::size_t size) {
  check_state(address, size, kRead, MAPSAN_CALLER);
}
void __tsan_write_range(const void* address, std::size_t size) {
  check_state(address, size, kStore, MAPSAN_CALLER);
}
void __tsan_vptr_read(const void* address) {
  check_state(address, sizeof address, kRead, MAPSAN_CALLER);
}
void __tsan_vptr_update(const void* address) {
  check_state(address, sizeof address, kStore, MAPSAN_CALLER);
}

// The linker wraps these three calls, and they are jumps, so the program is their caller.
void* __tsan_memcpy(void* to, const void* from, std::size_t size) {
  return std::memcpy(to, from, size);
}
void* __tsan_memmove(void* to, const void* from, std::size_t size) {
  return std::memmove(to, from, size);
}
void* __tsan_memset(void* to, int byte, std::size_t size) { return std::memset(to, byte, size); }

void __tsan_func_entry() { checker().note_function(MAPSAN_CALLER); }
void __tsan_func_exit() {}
void __tsan_init() {}
void __tsan_ignore_thread_begin() {}
void __tsan_ignore_thread_end() {}

}  // extern "C"

}  // namespace mapsan::rebuilt
