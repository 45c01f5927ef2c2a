#pragma once

#include <functional>
#include <map>
#include <memory>
#include <tuple>
#include <vector>

#include "checks/context.h"
#include "engine/devices.h"
#include "shadow/word_facts.h"

namespace mapsan {

struct EngineState;

// Answers the checks' questions during one event, from the process and the plugins. A question for a
// driver is only noted, and answered with "unknown" until `ask_drivers` has run.
class ProgramFacts final : public Program {
 public:
  explicit ProgramFacts(EngineState& state) : state_(state) {}

  std::optional<bool> member_is_pointer(const Site& site, const Name& member) override;
  std::optional<Shape> shape_of(const Site& site, const Name& variable) override;
  std::optional<StructMember> member_at(const Mapped& mapped, HostAddress byte) override;
  std::optional<Layout> static_holding(HostAddress byte) override;
  std::optional<bool> has_atomics(const Site& site) override;
  std::optional<Name> variable_at(const Site& site, HostRange storage, HostAddress pointer,
                                  std::uintptr_t use) override;
  std::optional<std::uintptr_t> call_that_copied(HostAddress byte) override;
  bool are_in_one_procedure(const Site& one, const Site& other) override;
  Memory object_at(HostAddress address) override;
  std::optional<Frame> frame_holding(HostAddress address) override;
  bool has_returned(const Frame& frame, bool walk) override;
  bool has_left_scope(const Frame& frame, const Name& variable,
                      std::span<const std::uintptr_t> calls) override;
  std::optional<std::vector<std::uintptr_t>> calls_of_program() override;
  bool knows_devices() override;
  std::optional<bool> accessible(int device, HostRange range, const Memory& memory) override;
  std::optional<bool> kernel_may_follow(KernelParameter parameter) override;
  // What the program calls the array at these return addresses. Unless the statement there has stored to it,
  // they must be those of the calling thread.
  LocalName local_name(const Mapped& mapped, std::span<const std::uintptr_t> calls, bool is_store);
  // The component of a Fortran object that has the byte in it, as the procedures on this thread would write it.
  std::optional<Layout> component_at(const Mapped& object, HostAddress byte, std::uintptr_t use);
  // From the source, for a pointer that the optimiser has left out of the debug information.
  std::optional<Name> variable_allocated_at(const Site& site);
  // Whether a byte of static storage is one that a kernel on a GPU could not use.
  bool is_hosts_variable(HostAddress byte);
  // As Plugin's.
  DeviceRange margin_of(int device, DeviceAddress address);

  [[nodiscard]] bool has_questions() const { return drivers_ && !drivers_->questions.empty(); }
  // With no lock held.
  void ask_drivers();

  // Set while the arguments of a kernel that runs in this process are being checked.
  const void* kernel = nullptr;

 private:
  struct Drivers {
    // A copy, since the engine's own may change while the questions are asked.
    Devices devices;
    std::vector<std::function<void()>> questions;
    std::map<HostAddress, Memory> memory;
    std::map<std::tuple<int, HostAddress, std::size_t, Memory::Kind>, std::optional<bool>>
        accessible;
    std::map<DeviceAddress, DeviceRange> margins;
  };

  Drivers& drivers();
  template <typename Answers, typename Question>
  Answers::mapped_type answer(Answers& answers, const Answers::key_type& key, Question question);
  Memory with_device(Memory memory, std::uintptr_t in_image) const;

  EngineState& state_;
  std::unique_ptr<Drivers> drivers_;
};

}  // namespace mapsan
