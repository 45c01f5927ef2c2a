#pragma once

#include <dlfcn.h>
#include <ucontext.h>
#include <unwind.h>

#include <cstdint>

#include "process/modules.h"

namespace mapsan {

// Tells in which of the C library's routines an instruction is.
class CLibrary {
 public:
  // The others that read a program's arrays go through strings.
  enum class Routine : std::uint8_t { none, copying, comparing, other };

  CLibrary() : code_(module_range(look_up(RTLD_DEFAULT, "gnu_get_libc_version"))) {
    void* handle = open_library(module_holding(code_.begin.value()).value_or(LoadedModule()));
    copying_ = look_up(handle, "memmove");
    comparing_ = look_up(handle, "memcmp");
    // The unwinder sets itself up at its first use.
    _Unwind_Backtrace([](_Unwind_Context*, void*) { return _URC_END_OF_STACK; }, nullptr);
  }

  // Safe in a signal handler.
  [[nodiscard]] Routine routine_at(std::uintptr_t pc) const {
    if (!code_.contains(HostAddress(pc))) return Routine::none;
    const void* start = _Unwind_FindEnclosingFunction(reinterpret_cast<void*>(pc + 1));
    if (start == copying_) return Routine::copying;
    return start == comparing_ ? Routine::comparing : Routine::other;
  }

  [[nodiscard]] bool contains(std::uintptr_t pc) const { return code_.contains(HostAddress(pc)); }

  // Whether the thread is in memcpy or memcmp, whose arguments still show that it is to read the byte.
  [[nodiscard]] bool is_told_to_read(HostAddress byte, const ucontext_t& context) const {
    const greg_t* saved = context.uc_mcontext.gregs;
    const Routine routine = routine_at(saved[REG_RIP]);
    const auto is_in = [&](int argument) {
      return HostRange{HostAddress(static_cast<std::uintptr_t>(saved[argument])),
                       static_cast<std::size_t>(saved[REG_RDX])}
          .contains(byte);
    };
    if (routine == Routine::copying) return is_in(REG_RSI);
    return routine == Routine::comparing && (is_in(REG_RSI) || is_in(REG_RDI));
  }

 private:
  HostRange code_;
  const void* copying_ = nullptr;
  const void* comparing_ = nullptr;
};

}  // namespace mapsan
