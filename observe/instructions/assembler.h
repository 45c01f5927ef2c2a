#pragma once

#include <cstring>
#include <initializer_list>

#include "observe/instructions/instruction.h"

namespace mapsan {

// Writes x86-64 instructions one after the other. Safe in a signal handler.
class Assembler {
 public:
  using Operand = ZydisEncoderOperand;

  static Operand in(ZydisRegister name) {
    return {.type = ZYDIS_OPERAND_TYPE_REGISTER, .reg = {.value = name}};
  }
  static Operand at(ZydisRegister base, std::int64_t displacement, std::uint16_t size = 8) {
    return {.type = ZYDIS_OPERAND_TYPE_MEMORY,
            .mem = {.base = base, .displacement = displacement, .size = size}};
  }
  static Operand on_stack(std::size_t offset, std::uint16_t size = 8) {
    return at(ZYDIS_REGISTER_RSP, static_cast<std::int64_t>(offset), size);
  }
  static Operand constant(std::int64_t value) {
    return {.type = ZYDIS_OPERAND_TYPE_IMMEDIATE, .imm = {.s = value}};
  }

  explicit Assembler(std::uint8_t* first) : next_(first) {}

  [[nodiscard]] std::uint8_t* next() const { return next_; }
  // Whether all instructions since the last `go_back` could be encoded.
  [[nodiscard]] bool is_fine() const { return is_fine_; }
  void go_back(std::uint8_t* to) {
    next_ = to;
    is_fine_ = true;
  }

  void add(const ZydisEncoderRequest& request) {
    ZyanUSize length = ZYDIS_MAX_INSTRUCTION_LENGTH;
    is_fine_ &= ZYAN_SUCCESS(ZydisEncoderEncodeInstruction(&request, next_, &length));
    next_ += length;
  }
  void add(ZydisMnemonic mnemonic, std::initializer_list<Operand> operands) {
    ZydisEncoderRequest request{.machine_mode = ZYDIS_MACHINE_MODE_LONG_64,
                                .mnemonic = mnemonic,
                                .operand_count = static_cast<ZyanU8>(operands.size())};
    std::ranges::copy(operands, request.operands);
    add(request);
  }
  // For four bytes at this distance from the thread pointer.
  void add_for_thread(ZydisMnemonic mnemonic, std::int32_t offset, std::int32_t value) {
    add({.machine_mode = ZYDIS_MACHINE_MODE_LONG_64,
         .mnemonic = mnemonic,
         .prefixes = ZYDIS_ATTRIB_HAS_SEGMENT_FS,
         .address_size_hint = ZYDIS_ADDRESS_SIZE_HINT_64,
         .operand_count = 2,
         .operands = {at(ZYDIS_REGISTER_NONE, offset, 4), constant(value)}});
  }
  void add_bytes(const void* bytes, std::size_t size) {
    std::memcpy(next_, bytes, size);
    next_ += size;
  }
  void add_bytes(std::initializer_list<std::uint8_t> bytes) {
    add_bytes(bytes.begin(), bytes.size());
  }

  // None of the following changes the flags.

  void move_stack(std::int64_t by) {
    add(ZYDIS_MNEMONIC_LEA, {in(ZYDIS_REGISTER_RSP), at(ZYDIS_REGISTER_RSP, by)});
  }
  void set(ZydisRegister name, std::uintptr_t value) {
    add(ZYDIS_MNEMONIC_MOV, {in(name), constant(static_cast<std::int64_t>(value))});
  }
  void set_on_stack(std::size_t offset, std::uintptr_t value) {
    add(ZYDIS_MNEMONIC_MOV, {on_stack(offset, 4), constant(static_cast<std::int32_t>(value))});
    add(ZYDIS_MNEMONIC_MOV,
        {on_stack(offset + 4, 4), constant(static_cast<std::int32_t>(value >> 32))});
  }
  void jump_far(std::uintptr_t target) {
    add(ZYDIS_MNEMONIC_JMP, {at(ZYDIS_REGISTER_RIP, 0)});
    add_bytes(&target, sizeof target);
  }
  // Adds a branch of this opcode with a distance of four bytes. Returns its end, for `aim`.
  std::uint8_t* branch(std::initializer_list<std::uint8_t> opcode) {
    add_bytes(opcode);
    return next_ += sizeof(std::int32_t);
  }
  std::uint8_t* jump() { return branch({0xe9}); }
  std::uint8_t* call() { return branch({0xe8}); }
  static void aim(std::uint8_t* end_of_branch, const std::uint8_t* target) {
    const auto distance = static_cast<std::int32_t>(target - end_of_branch);
    std::memcpy(end_of_branch - sizeof distance, &distance, sizeof distance);
  }

 private:
  std::uint8_t* next_;
  bool is_fine_ = true;
};

}  // namespace mapsan
