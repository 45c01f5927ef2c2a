#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "checks/finding.h"
#include "process/locks.h"
#include "shadow/host_storage.h"

namespace mapsan {

// What ELF, DWARF and the unwinder know about this process. Thread-safe.
//
// The implementation is a module of its own, loaded with RTLD_LOCAL once a process offloads: that
// keeps libunwind's _Unwind_* and backtrace out of the program's symbol scope, and libdw and its
// dependencies out of processes that never offload.
class Symbols {
 public:
  virtual ~Symbols() = default;

  // The caller's return addresses, innermost first. Returns how many were stored.
  virtual std::size_t backtrace(std::span<std::uintptr_t> calls) = 0;
  // The calling thread's frames, from the first whose return address is stored at or above `from`.
  virtual std::size_t frames(HostAddress from, std::span<Frame> found) = 0;

  struct Object {
    HostRange range;
    std::string_view name;
  };
  // The variable of static storage that has the address in it.
  virtual std::optional<Object> object_at(HostAddress address) = 0;

  // The call that returns to `pc`: the innermost inlined function first, at least one entry.
  virtual std::vector<Location> locate(std::uintptr_t pc) = 0;
  // Nothing if the code has no debug information.
  virtual std::optional<bool> is_in_fortran(std::uintptr_t pc) = 0;
  // Whether the member declared on `line`, in the compilation unit of `pc`, is a pointer.
  virtual std::optional<bool> member_is_pointer(std::uintptr_t pc, std::string_view member,
                                                int line) = 0;

  // Likewise for a variable of C or C++, or a member of one, as in "mesh.nodes".
  virtual std::optional<Shape> shape_of(std::uintptr_t pc, std::string_view variable, int line) = 0;

  // Whether a local variable that is in scope at `pc` no longer is at a later access. `calls` are the return
  // addresses at that access. False if the debug information does not say.
  virtual bool has_left_scope(std::uintptr_t pc, std::string_view variable,
                              std::span<const std::uintptr_t> calls) = 0;

  struct Wanted {
    HostRange range;
    // If known: the pointer or descriptor through which it is mapped, and where its heap block begins.
    HostAddress pointer;
    HostAddress block;
    bool member = false;
    // What the compiler has told of the variable and its declaration.
    std::string_view name;
    int line = -1;
    // The directive names all of the variable.
    bool is_whole = false;
    // It may be a part of a number.
    bool is_any_byte = false;
  };
  // What the function that is calling from `pc`, on this thread, would call each of these.
  virtual std::vector<std::optional<Name>> variables(std::uintptr_t pc,
                                                     std::span<const Wanted> wanted,
                                                     std::string_view directive) = 0;

  // The member that has the byte in it, of the object at `base` that the code at `pc` calls `expression`. With
  // `names_member`, the expression is one of the object's members instead.
  virtual std::optional<StructMember> member_at(std::uintptr_t pc, std::string_view expression,
                                                bool names_member, HostAddress base,
                                                HostAddress byte) = 0;

  // How a function of C or C++ is declared.
  struct Function {
    bool returns_pointer = false;
    bool is_constructor = false;
    std::vector<std::string> parameters;
    // The rest is about its class, if it has one. A container has data(), operator[] or operator().
    bool is_of_container = false;
    // The members that are pointers or objects, and whether another has the same type.
    std::map<std::string, bool, std::less<>> members;
  };
  // One for each entry of `locate`; none if the code has no debug information, or is Fortran.
  virtual std::vector<Function> functions_at(std::uintptr_t pc) = 0;

  // The static variable, or member of a common block or a struct, that has the byte in it.
  virtual std::optional<Layout> static_holding(HostAddress byte) = 0;

  // Where a section is of the module that has `address` in it.
  virtual std::optional<HostRange> section(std::uintptr_t address, std::string_view name) = 0;
};

}  // namespace mapsan

extern "C" mapsan::Symbols* mapsan_create_symbols(mapsan::Lock& lock);
