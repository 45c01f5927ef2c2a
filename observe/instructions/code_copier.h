#pragma once

#include <atomic>
#include <span>

#include "observe/instructions/assembler.h"
#include "observe/instructions/trapped.h"

namespace mapsan {

// Copies stretches of the program's code, as Translator describes. Safe in a signal handler.
class CodeCopier {
 public:
  // The beginning of a copy, which holds all that can be reached from one instruction without a call.
  struct Copy {
    static constexpr std::uintptr_t kOutOfDate = UINTPTR_MAX;
    std::atomic<std::uintptr_t> original;
    [[nodiscard]] std::uintptr_t code() const { return reinterpret_cast<std::uintptr_t>(this + 1); }
  };
  // A copied instruction that may raise a signal, and how to get back before the original.
  struct Place {
    std::uintptr_t original;
    std::uint32_t offset;
    std::uint32_t offset_of_copy;
    // How far the stack pointer has been lowered.
    std::uint16_t below;
    // If it is not none, its value is in a GateFrame on the stack.
    ZydisRegister saved;
    bool calls_gate;
  };
  // The instructions that are to call the gate.
  using FindTrapped = Trapped* (*)(std::uintptr_t pc);

  struct Routines {
    void (*gate)();
    // These two find the target of a branch on the stack, below a red zone, and remove both. The second is for calls
    // and returns, at which the flags and the red zone hold nothing.
    void (*dispatch)();
    void (*dispatch_call)();
  };

  CodeCopier(std::span<std::uint8_t> room, std::span<Place> places, const Routines& routines,
             FindTrapped find);

  void use(const Shortcut& shortcut) { shortcut_ = shortcut; }

  // Null if there is no room, or the first instruction cannot be copied. One call at a time.
  Copy* copy_from(std::uintptr_t pc);

  // These need no lock. The first two give null unless an instruction with a place begins or ends there.
  [[nodiscard]] const Place* place_at(std::uintptr_t pc) const;
  [[nodiscard]] const Place* place_before(std::uintptr_t pc) const;
  [[nodiscard]] Copy& copy_with(const Place& place) const {
    return *reinterpret_cast<Copy*>(&room_[place.offset_of_copy]);
  }

 private:
  static constexpr std::size_t kMostInstructions = 512;

  // An original address, with its copy or with the end of a branch that leads to it.
  struct Link {
    std::uintptr_t original;
    std::uint8_t* copied;
  };

  [[nodiscard]] std::uint8_t* copied(std::uintptr_t pc) const;
  void add_straight_code(std::uintptr_t pc);
  // Returns whether the next instruction follows it.
  bool add_instruction(const Instruction& instruction, std::uintptr_t pc);
  bool add_branch(const Instruction& instruction, std::uintptr_t pc);
  void add_indirect_branch(const Instruction& instruction, std::uintptr_t pc);
  void add_with_other_address(const Instruction& instruction, std::uintptr_t pc, Trapped* trapped);
  void add_dispatch_to(std::uintptr_t target);
  void note_place(std::uintptr_t pc, std::size_t below = 0,
                  ZydisRegister saved = ZYDIS_REGISTER_NONE, bool calls_gate = false);

  std::span<std::uint8_t> room_;
  std::span<Place> places_;
  FindTrapped find_;
  Shortcut& shortcut_;
  Assembler out_;
  // Jumps to the routines, which a branch from a copy can reach.
  std::uint8_t* gate_ = nullptr;
  std::uint8_t* dispatch_ = nullptr;
  std::uint8_t* dispatch_call_ = nullptr;
  // Of the finished copies, and with those of the one that is being made.
  std::atomic<std::size_t> finished_places_ = 0;
  std::size_t place_count_ = 0;

  // For the copy that is being made.
  std::uint32_t offset_of_copy_ = 0;
  std::array<Link, kMostInstructions> instructions_{};
  std::size_t instruction_count_ = 0;
  std::array<Link, (2 * kMostInstructions) + 1> branches_{};
  std::size_t branch_count_ = 0;
  bool has_refused_ = false;
};

}  // namespace mapsan
