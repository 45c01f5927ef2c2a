// Misuse of the omp_target_* routines.
#include <fmt/core.h>

#include <optional>
#include <utility>

#include "checks/map/checks.h"
#include "checks/wording.h"

namespace mapsan {
namespace {

std::string valid_devices(const Context& context) {
  const int host = context.model.host_device;
  return host == 0 ? "there is no device, and the host is 0"
                   : fmt::format("the devices are 0 to {}, and the host is {}", host - 1, host);
}

constexpr const char* kChooseDevice =
    "pass acc_set_device_num a number below acc_get_num_devices(), and check ACC_DEVICE_NUM";

std::string no_current_device(const Context& context) {
  return fmt::format("the current device does not exist; the devices are 0 to {}",
                     context.model.host_device - 1);
}

class CallCheck {
 public:
  CallCheck(const Context& context, const ApiCall& call, Results& results)
      : context_(context), call_(call), verdict_(results), host_(context.model.host_device) {}

  void run() {
    if (does_nothing() || !device_exists(call_.target)) return;
    switch (call_.routine) {
      case Routine::free:
        return check_free();
      case Routine::copy:
        if (!device_exists(call_.source)) return;
        check_operand(call_.source, "the source", Rule::copy_out_of_bounds);
        return check_operand(call_.target, "the destination", Rule::copy_out_of_bounds);
      case Routine::set:
        return check_operand(call_.target, "the destination", Rule::copy_out_of_bounds);
      case Routine::associate:
        return check_association();
      case Routine::disassociate:
        return check_disassociation();
      default:
        return;
    }
  }

 private:
  // The runtime returns from these before it looks at the device number.
  [[nodiscard]] bool does_nothing() const {
    const bool sized = call_.routine == Routine::allocate || call_.routine == Routine::copy ||
                       call_.routine == Routine::set || call_.routine == Routine::lock;
    if (sized) return call_.target.size == 0;
    return call_.target.address == 0 && call_.routine != Routine::associate;
  }

  void report(Rule rule, const std::string& message, std::string fix,
              std::vector<Related> related = {}, std::vector<Bar> bars = {}) {
    const bool names_source = call_.routine == Routine::copy && call_.target.device == host_;
    verdict_.add({.rule = rule,
                  .message = fmt::format("{}: {}", call_.name, message),
                  .device = names_source ? call_.source.device : call_.target.device,
                  .location = at(call_.site),
                  .related = std::move(related),
                  .bars = std::move(bars),
                  .fix = std::move(fix)});
  }

  bool device_exists(const Operand& operand) {
    if (operand.device >= 0 && operand.device <= host_) return true;
    if (operand.device == -1 && call_.routine == Routine::is_accessible) return false;
    if (is_openacc(call_.site))
      return report(Rule::invalid_device, no_current_device(context_), kChooseDevice), false;
    report(Rule::invalid_device,
           fmt::format("there is no device {}; {}", operand.device, valid_devices(context_)),
           operand.device == -1
               ? "this runtime does not take -1 here; pass omp_get_default_device() "
                 "or omp_get_initial_device()"
               : "pass a number below omp_get_num_devices(), or omp_get_initial_device()");
    return false;
  }

  [[nodiscard]] bool belongs(const Memory& memory, int device) const {
    if (memory.kind == Memory::Kind::freed) return false;
    if (!memory.on_host() && !memory.on_device()) return memory.known();
    const HostAddress address = memory.range.begin;
    if (memory.on_device() && device != host_) return !context_.is_remote(device, address, memory);
    return (memory.on_host() && device == host_) || context_.unified() ||
           context_.reaches(device, address, memory);
  }

  // Without a plugin, the driver may have handed a freed address to someone else.
  [[nodiscard]] bool surely_freed(const Memory& memory, int device) const {
    return memory.kind == Memory::Kind::freed && memory.device == device &&
           context_.program.knows_devices();
  }

  void check_operand(const Operand& operand, std::string_view role, Rule bounds_rule) {
    if (operand.address == 0) return;
    if (operand.exceeds_dimensions) {
      return report(bounds_rule, fmt::format("the volume reaches past a dimension of {}", role),
                    "in each dimension, offset plus volume may be at most the dimension");
    }
    const HostRange range{HostAddress(operand.address) + operand.offset, operand.size};
    Memory memory = operand.device == host_
                        ? context_.bounds_of(range)
                        : context_.memory_of(operand.device, range.begin.value());
    if (operand.offset != 0 && !belongs(memory, operand.device)) {
      // The offset may have carried it out of its object.
      const Memory at_base = context_.memory_at(operand.address);
      if (belongs(at_base, operand.device) || !memory.known()) memory = at_base;
    }
    if (belongs(memory, operand.device)) {
      if (!context_.leaves(range, memory)) return;
      report(
          bounds_rule, fmt::format("{} {}", role, overrun(range, memory)),
          "copy less, or allocate more; " +
              in_language(call_.site, "lengths and offsets are in bytes, except in the rect forms",
                          "lengths are in bytes"),
          history(memory),
          picture({{"storage", memory.range, describe(memory)},
                   {"requested", range, bytes(range.size)}}));
    } else if (!context_.is_untranslated(operand.device, range.begin)) {
      report_misplaced(memory, operand, role);
    }
  }

  void report_misplaced(const Memory& memory, const Operand& operand, std::string_view role) {
    const int device = operand.device;
    const Mapping* present =
        device == host_ ? nullptr : context_.shadow.holder(device, HostAddress(operand.address));
    const std::string message = fmt::format(
        "{} is said to be on {}, but lies in {}", role,
        device == host_ ? "the host" : fmt::format("device {}", device), describe(memory));
    if (surely_freed(memory, device)) {
      report(Rule::use_after_free, fmt::format("{} lies in {}", role, describe(memory)),
             "free or unmap it after its last use", history(memory));
    } else if (memory.on_device() && device != host_) {
      report(Rule::wrong_device, message,
             memory.device == kSomeDevice
                 ? "pass the device that owns it"
                 : fmt::format("{} device {}", in_language(call_.site, "pass", "first choose"),
                               memory.device),
             history(memory));
    } else if (present && call_.routine == Routine::copy && memory.on_host() &&
               is_openacc(call_.site)) {
      report(Rule::address_mixup,
             fmt::format("{} is said to be on device {}, but is the host's address of {}", role,
                         device, subject(*present)),
             "put the call, or that of the procedure with it, inside host_data use_device for that "
             "array, "
             "or pass what acc_deviceptr gives; also check the order of the pointers",
             {mapped_here(*present)});
    } else if (memory.on_device() || memory.on_host()) {
      report(
          Rule::address_mixup, message,
          in_language(
              call_.site,
              "check the order of the pointers and of their device numbers; the device address of "
              "mapped storage comes from use_device_ptr or omp_get_mapped_ptr",
              "check the order of the pointers; the device address of present data comes from "
              "acc_deviceptr or host_data"),
          history(memory));
    }
  }

  void check_free() {
    const Operand& operand = call_.target;
    const Memory memory = context_.memory_of(operand.device, operand.address);
    const auto invalid = [&](const std::string& what, const std::string& fix) {
      report(Rule::invalid_free, fmt::format("the pointer {} {}", what, describe(memory)), fix,
             history(memory));
    };
    const bool at_start = memory.range.begin.value() == operand.address;
    const bool pinned = memory.kind == Memory::Kind::pinned;
    if (!memory.known() || memory.kind == Memory::Kind::kernel_heap) return;
    if (memory.kind == Memory::Kind::freed) {
      if (memory.device == operand.device) invalid("lies in", "free each block once");
    } else if (memory.kind == Memory::Kind::device_copy ||
               memory.kind == Memory::Kind::device_global) {
      invalid("lies in", "the runtime owns it; release a mapping with " + exit_data(call_.site));
    } else if (memory.on_host() && (operand.device != host_ || memory.kind != Memory::Kind::heap)) {
      invalid("lies in", fmt::format("free only what {} returned for this device",
                                     in_language(call_.site, "omp_target_alloc", "acc_malloc")));
    } else if (!at_start) {
      invalid("is not the start of", "pass the pointer that the allocation returned");
    } else if (memory.kind == Memory::Kind::allocation && memory.on_other_device(operand.device)) {
      report_misplaced(memory, operand, "the block");
    } else if (!memory.on_host() && operand.device != host_ && memory.made &&
               context_.shadow.traits().frees_by_kind &&
               pinned != (call_.kind == MemoryKind::pinned)) {
      invalid("is for another routine to free:", "use the routine that matches the allocation");
    }
  }

  void check_association() {
    const Operand& host = call_.target;
    if (host_ == 0) return;
    if (host.device == host_ || host.address == 0 || call_.source.address == 0 || host.size == 0) {
      return report(Rule::bad_association,
                    "this fails: a pointer is null, the size is 0, or the device is the host",
                    "check the arguments, and the result of the allocation");
    }
    // Associating a block with itself makes an array that only the device has.
    if (host.address != call_.source.address + call_.source.offset)
      check_operand({host.address, 0, host.size, host_}, "the host range", Rule::bad_association);
    check_operand(call_.source, "the device range", Rule::bad_association);
    const HostRange range{HostAddress(host.address), host.size};
    const DeviceAddress block = DeviceAddress(call_.source.address) + call_.source.offset;
    for (const Mapping* old : context_.shadow.table(host.device).overlapping(range)) {
      if (!old->certain() || (old->host == range && old->device == block)) continue;
      return report(Rule::bad_association, fmt::format("the host range overlaps {}", subject(*old)),
                    "disassociate or unmap that first", {mapped_here(*old)});
    }
  }

  void check_disassociation() {
    if (host_ == 0 || !context_.shadow.knows_all_mappings()) return;
    const HostAddress address(call_.target.address);
    const Mapping* mapping = context_.shadow.holder(call_.target.device, address);
    const char* fix = "pass the host pointer and the device that were associated, once";
    if (!mapping) {
      report(Rule::bad_association, "nothing is associated with the pointer on this device", fix);
    } else if (mapping->certain() &&
               (mapping->origin != Origin::association || mapping->host.begin != address)) {
      report(Rule::bad_association,
             fmt::format("the pointer lies in {}, but is not the start of an association",
                         subject(*mapping)),
             fix, {mapped_here(*mapping)});
    }
  }

  const Context& context_;
  const ApiCall& call_;
  Results& verdict_;
  int host_;
};

}  // namespace

void check_call(const Context& context, const ApiCall& call, Results& results) {
  CallCheck(context, call, results).run();
}

void check_device_number(const Context& context, const Construct& construct, Results& results) {
  if (construct.device == context.model.host_device) return;
  results.add(
      {.rule = Rule::invalid_device,
       .message = is_openacc(construct.site)
                      ? no_current_device(context)
                      : fmt::format("this construct names device {}; {}", construct.device,
                                    valid_devices(context)),
       .device = construct.device,
       .location = at(construct.site),
       .fix = in_language(construct.site,
                          "check the device clause, omp_set_default_device and OMP_DEFAULT_DEVICE",
                          kChooseDevice)});
}

void check_host_free(const Context& context, const StorageRelease& release, Results& results) {
  const Allocation* block =
      context.model.allocations.holding(DeviceAddress(release.range.begin.value()));
  if (!block || block->freed || block->kind == MemoryKind::locked ||
      block->device == context.model.host_device) {
    return;
  }
  const Memory memory = context.memory_at(release.range.begin.value());
  results.add(
      {.rule = Rule::invalid_free,
       .message = fmt::format("{} is given {}", release.how, describe(memory)),
       .device = block->device,
       .location = {.calls = release.calls},
       .related = history(memory),
       .fix = in_language(block->made, "free it with omp_target_free", "free it with acc_free")});
}

}  // namespace mapsan
