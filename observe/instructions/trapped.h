#pragma once

#include <ucontext.h>

#include <array>
#include <cstddef>
#include <cstdint>

// What the translator and the observer of closed pages share.
namespace mapsan {

// What becomes of a value that is loaded.
enum class Flow : std::uint8_t {
  // On every way on from the load, the value decides a branch or an address, goes into a call, or
  // goes into a result that is stored.
  computed_with,
  // The same, but perhaps only some of its bits, as of a bit-field.
  bits_computed_with,
  // On every way on, it is computed with or else stored unchanged.
  copied,
  // It may be thrown away. Optimised code loads, and even computes, on both arms of a condition.
  // A store to a bit-field also counts, since it loads the neighbouring bits only to keep them.
  may_be_unused,
};

// An instruction that has met a closed page.
struct Trapped {
  enum class Kind : std::uint8_t {
    // It has one operand in memory, for which another address can be put in.
    plain,
    // rep movs and rep stos, of elements of `size` bytes.
    copies_string,
    fills_string,
    other,
  };
  enum class Code : std::uint8_t { program, device_image, c_library, other_library };

  // An address just after its first byte. It stands first, where the unwinder finds it.
  std::uintptr_t return_address = 0;
  Kind kind = Kind::other;
  Code code = Code::program;
  std::uint8_t size = 0;
  bool reads = false;
  bool writes = false;
  // It uses only those parts of its operand that a register selects.
  bool is_masked = false;
  // It loads a struct, and looks at the first member.
  bool uses_first_lane = false;
  bool is_vector = false;
  // Not 0 if the vector that it loads is taken apart, so that lanes of this size may be of no use.
  std::uint8_t lane = 0;
  Flow flow = Flow::may_be_unused;
  // The instruction that stores the loaded value unchanged, if nothing else is done with that value.
  const Trapped* stored_by = nullptr;
  bool stores_a_load = false;
  // Its operand is a number at a fixed place in a frame.
  bool is_on_scalar = false;

  // Where it has been judged already, until the next construct. Unless that is `for_good`, it must be judged
  // again when all of the bytes that it loads are stale or unset.
  struct Judged {
    std::uint64_t generation = 0;
    std::uintptr_t begin = 0;
    std::size_t size = 0;
    bool for_good = false;
    // It has been found to go out of bounds.
    bool with_bounds = false;
  } judged;

  [[nodiscard]] bool is_in_library() const { return code >= Code::c_library; }
};

// What a copy of such an instruction puts on the stack before it calls the gate.
struct GateFrame {
  static constexpr std::size_t kWidest = 64;
  // The gate returns so many bytes past its call.
  // NOLINTNEXTLINE(performance-enum-size): the gate reads the whole register.
  enum Outcome : long { kGoOn = 0, kLeave = 2, kCallAgain = 7 };

  Trapped* trapped;
  // Of the operand. The gate replaces it by the address at which the bytes are.
  std::uintptr_t address;
  std::uintptr_t saved_register;
  // For an operand whose bytes lie in two places. If it is stored to, the gate is called again afterwards.
  std::array<std::byte, kWidest> bytes;
  std::array<std::byte, kWidest> old_bytes;
  std::uintptr_t split_address;
  // A function may keep data this far below the stack pointer.
  std::array<std::byte, 128> red_zone;
};

// Lets a copy pass an access to device memory without calling the gate, if the states of its words do not matter.
struct Shortcut {
  std::uintptr_t device_memory = 0;
  std::uintptr_t device_words = 0;
  // The address of the state of its first word, which has four bytes.
  std::uintptr_t states = 0;
  // For eight words: the states of harmless words, and the bits in which those of a load or a store must agree.
  std::uint64_t harmless = 0;
  std::uint64_t tested_for_load = 0;
  std::uint64_t tested_for_store = 0;
  // Each page of the process has four bytes there. For a page of device memory, these are two of their flags.
  std::uintptr_t page_entries = 0;
  std::int8_t is_open = 0;
  std::int8_t needs_gate = 0;
  // From a closed page of device memory to its bytes.
  std::uintptr_t distance_aside = 0;
  // From the thread pointer to the thread's fuel, and to the number of its loads that wait for their stores.
  std::int32_t fuel = 0;
  std::int32_t copy_count = 0;
  std::int32_t full_fuel = 0;
};

// Runs the program's code from a copy, in which each instruction that has met a closed page first calls the
// gate. So a loop takes one signal, and not one for each access. A thread goes back to the original code
// at any branch that has no copy yet, and when its fuel has run out. The stack holds only original addresses.
//
// All of it is safe in a signal handler. `leave`, `leave_after`, `known` and `try_to_enter` need no lock, and the others are called one
// at a time.
class Translator {
 public:
  virtual ~Translator() = default;

  // Called once, before any of the others.
  virtual void start(const Shortcut& shortcut) = 0;

  // If the thread was interrupted in a copy, puts it back before the original instruction.
  virtual bool leave(ucontext_t& context) = 0;
  // Likewise, for a signal that has come after an instruction, and puts it after the original.
  virtual void leave_after(ucontext_t& context) = 0;
  // The thread's next instruction, or null if it has not been described yet.
  virtual Trapped* known(const ucontext_t& context) = 0;
  // Makes the thread go on in a copy, unless something has to be translated first.
  virtual bool try_to_enter(ucontext_t& context) = 0;

  // These two fail if there is no room left.
  virtual Trapped* describe(const ucontext_t& context) = 0;
  virtual bool enter(ucontext_t& context) = 0;
  // A library has been unloaded, so addresses of code say nothing any more.
  virtual void forget_code() = 0;
};

}  // namespace mapsan
