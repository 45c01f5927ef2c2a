#include "engine/program_facts.h"

#include <algorithm>
#include <boost/algorithm/string/trim.hpp>

#include "engine/state.h"
#include "process/directives.h"
#include "process/heap.h"
#include "process/locate.h"
#include "process/modules.h"
#include "process/naming.h"

namespace mapsan {

ProgramFacts::Drivers& ProgramFacts::drivers() {
  if (!drivers_) drivers_ = std::make_unique<Drivers>(Drivers{state_.devices});
  return *drivers_;
}

template <typename Answers, typename Question>
Answers::mapped_type ProgramFacts::answer(Answers& answers, const Answers::key_type& key,
                                          Question question) {
  const auto [known, is_new] = answers.try_emplace(key);
  if (is_new) {
    drivers_->questions.emplace_back(
        [this, &slot = known->second, question] { slot = question(drivers_->devices); });
  }
  return known->second;
}

void ProgramFacts::ask_drivers() {
  for (const auto& question : std::exchange(drivers_->questions, {})) question();
}

std::optional<bool> ProgramFacts::member_is_pointer(const Site& site, const Name& member) {
  return state_.symbols.member_is_pointer(site.pc, last_identifier(member.expression), member.line);
}

std::optional<Shape> ProgramFacts::shape_of(const Site& site, const Name& variable) {
  if (variable.in_allocator) return shape_of(site, *variable.in_allocator);
  return state_.symbols.shape_of(site.pc, without_trailing_subscripts(variable.expression),
                                 variable.line);
}

std::optional<StructMember> ProgramFacts::member_at(const Mapped& mapped, HostAddress byte) {
  const Name* name = mapped.name;
  if (!mapped.site || !is_variable(name) || name->fortran || name->is_owner || name->is_container)
    return {};
  // libgomp is told where a section begins, and not where its pointer points.
  const bool has_start = name->layout && !mapped.spans_members;
  return state_.symbols.member_at(mapped.site->pc, name->expression, mapped.spans_members,
                                  has_start ? name->layout->storage.begin : mapped.base, byte);
}

bool ProgramFacts::has_left_scope(const Frame& frame, const Name& variable,
                                  std::span<const std::uintptr_t> calls) {
  return state_.symbols.has_left_scope(frame.pc, root_variable(variable.expression), calls);
}

std::optional<Layout> ProgramFacts::static_holding(HostAddress byte) {
  return state_.symbols.static_holding(byte);
}

std::optional<bool> ProgramFacts::has_atomics(const Site& site) {
  const auto known = state_.kernel_has_atomics.find(&site);
  return known == state_.kernel_has_atomics.end() ? std::nullopt : known->second;
}

std::optional<Name> ProgramFacts::variable_at(const Site& site, HostRange storage,
                                              HostAddress pointer, std::uintptr_t use) {
  Location place;
  if (use != 0) place.calls = {use};
  locate(state_.symbols, place);
  const std::string statement = statement_at(place);
  const Symbols::Wanted wanted{.range = storage, .pointer = pointer, .block = storage.begin};
  std::optional<Name> name = state_.symbols.variables(site.pc, {&wanted, 1}, statement).front();
  if (!name && site.is_fortran) name = name_in_callers(state_.symbols, wanted, statement);
  if (!name || !name->layout) return {};
  name->expression = name->layout->variable;
  if (name->fortran) drop_parent_types(*name, statement);
  return name;
}

std::optional<Layout> ProgramFacts::component_at(const Mapped& object, HostAddress byte,
                                                 std::uintptr_t use) {
  Location place{.calls = {use}};
  locate(state_.symbols, place);
  const std::string statement = statement_at(place);
  const std::string text = statement + ' ' + object.name->expression;
  const Symbols::Wanted wanted{.range = {byte, 1}, .member = true, .is_any_byte = true};
  std::optional<Name> name = name_in_callers(state_.symbols, wanted, text);
  if (!name || !name->layout || !object.storage.contains(name->layout->storage) ||
      name->layout->variable.find('%') == std::string::npos)
    return {};
  drop_parent_types(*name, text);
  return name->layout;
}

// Its allocation has the line of a call that is still under way, or is made by the routine that packs arrays.
std::optional<std::uintptr_t> ProgramFacts::call_that_copied(HostAddress byte) {
  const std::optional<heap::Block> block = heap::block_holding(byte);
  const std::optional<std::vector<std::uintptr_t>> calls = calls_of_program();
  if (!block || !calls) return {};
  const Location made = state_.symbols.locate(block->made_at).front();
  if (mentions(statement_at(made), "allocate")) return {};
  const bool is_packed = made.function.find("internal_pack") != std::string::npos;
  bool is_caller = false;
  for (const std::uintptr_t pc : *calls) {
    if (library_holding(pc) != Library::program) continue;
    for (const Location& call : state_.symbols.locate(pc)) {
      if (!std::exchange(is_caller, true)) continue;
      if (is_packed) return pc;
      if (made.line > 0 && call.line == made.line && call.file == made.file) return block->made_at;
    }
  }
  return {};
}

bool ProgramFacts::are_in_one_procedure(const Site& one, const Site& other) {
  return state_.symbols.locate(one.pc).front().function ==
         state_.symbols.locate(other.pc).front().function;
}

std::optional<Name> ProgramFacts::variable_allocated_at(const Site& site) {
  Location place{.calls = {site.pc}};
  locate(state_.symbols, place);
  const std::string& statement = place.source;
  const std::size_t assigns = statement.find('=');
  // With several on the line, it is not known which is meant.
  if (assigns == std::string::npos || assigns != statement.rfind('=') ||
      statement.find("alloc", assigns) == std::string::npos)
    return {};
  const std::string target =
      boost::algorithm::trim_copy(statement.substr(0, assigns), std::locale::classic());
  const std::string_view name = last_identifier(target);
  return name.empty() ? std::nullopt
                      : std::optional(Name{.expression = std::string(name), .recovered = true});
}

LocalName ProgramFacts::local_name(const Mapped& mapped, std::span<const std::uintptr_t> calls,
                                   bool is_store) {
  Location place{.calls = {calls.begin(), std::ranges::find(calls, 0)}};
  locate(state_.symbols, place);
  const std::string statement = statement_at(place);
  if (statement.empty() || mentions(statement, last_identifier(mapped.name->expression))) return {};
  const bool is_fortran = mapped.name->fortran;
  if (is_store && mapped.name->is_owner) return {};
  if (is_store) return {false, is_fortran ? std::string(assigned_array(statement)) : ""};
  const Symbols::Wanted wanted{.range = mapped.storage, .block = mapped.storage.begin};
  for (const std::uintptr_t pc : place.calls) {
    const std::optional<Name> name = state_.symbols.variables(pc, {&wanted, 1}, statement).front();
    if (name && name->layout && !name->is_container &&
        mentions(statement, name->layout->variable) &&
        root_variable(name->layout->variable) == name->layout->variable)
      return {false,
              name->fortran ? name->layout->variable : name->layout->section(mapped.storage)};
    if (state_.symbols.locate(pc).front().function == place.function) break;
  }
  return {mapped.name->is_owner};
}

// On the virtual device a kernel is the host's own code. It names the host's constants, what the compiler has
// made for it and the C library's variables, of which a GPU would have copies.
bool ProgramFacts::is_hosts_variable(HostAddress byte) {
  const Shadow& shadow = state_.model.shadow;
  if (library_holding(byte.value()) != Library::program) return false;
  if (!shadow.environment().is_virtual) return true;
  const bool is_writable = module_holding(byte.value()) && !is_constant(byte);
  const std::optional<Symbols::Object> object = state_.symbols.object_at(byte);
  const auto is_compilers = [&](std::string_view prefix) {
    return object->name.starts_with(prefix);
  };
  constexpr std::array<std::string_view, 8> kPrefixes = {
      "__", ".", "guard variable", "std::", "jumptable", "stdin", "stdout", "stderr"};
  return is_writable && !shadow.is_global(byte) &&
         !(object && std::ranges::any_of(kPrefixes, is_compilers));
}

// Each CPU device has an image of its own.
Memory ProgramFacts::with_device(Memory memory, std::uintptr_t in_image) const {
  if (memory.on_device() && state_.devices.cpu())
    memory.device = state_.devices.cpu()->image_holding(in_image).value_or(kSomeDevice);
  return memory;
}

Memory ProgramFacts::object_at(HostAddress address) {
  constexpr std::uintptr_t kLowest = 0x10000;
  if (address.value() < kLowest) return {};
  const Memory block = state_.process.stack_or_heap_at(address);
  if (block.known() && block.kind != Memory::Kind::pages) return with_device(block, block.made_at);
  // HIP reserves managed memory with mmap.
  Memory driven;
  if (state_.devices.has_drivers()) {
    driven = answer(drivers().memory, address,
                    [=](const Devices& devices) { return devices.memory_at(address.value()); });
  }
  // What is pinned may be only a part of the object.
  if (driven.known() && driven.kind != Memory::Kind::pinned) return driven;
  if (block.known()) return block;
  const Memory variable = state_.process.static_storage_at(address);
  return variable.known() ? with_device(variable, address.value()) : driven;
}

std::optional<Frame> ProgramFacts::frame_holding(HostAddress address) {
  return state_.process.stacks.frame_holding(address);
}

bool ProgramFacts::has_returned(const Frame& frame, bool walk) {
  return state_.process.stacks.has_returned(frame, walk);
}

std::optional<std::vector<std::uintptr_t>> ProgramFacts::calls_of_program() {
  constexpr std::size_t kDeepest = 32;
  std::vector<std::uintptr_t> calls = state_.process.calls(kDeepest);
  if (std::ranges::any_of(calls, is_offload_runtime, library_holding)) return {};
  return calls;
}

bool ProgramFacts::knows_devices() { return state_.devices.sees_drivers(); }

std::optional<bool> ProgramFacts::accessible(int device, HostRange range, const Memory& memory) {
  const std::optional<int> number =
      device == state_.model.host_device ? std::nullopt : std::optional(device);
  const bool unified = state_.model.shadow.environment().unified_shared_memory;
  const auto question = [=](const Devices& devices) {
    return devices.accessible(number, range, memory, unified);
  };
  if (!state_.devices.has_drivers()) return question(state_.devices);
  return answer(drivers().accessible, {device, range.begin, range.size, memory.kind}, question);
}

std::optional<bool> ProgramFacts::kernel_may_follow(KernelParameter parameter) {
  return kernel ? state_.code_reader->may_follow(kernel, parameter) : std::nullopt;
}

DeviceRange ProgramFacts::margin_of(int device, DeviceAddress address) {
  Plugin* driver = state_.devices.driver_of(device);
  return answer(drivers().margins, address,
                [=](const Devices&) { return driver->margin_of(address); });
}

}  // namespace mapsan
