#include "interpose/gomp/calls.h"

#include <algorithm>
#include <cstring>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "interpose/gomp/decode.h"
#include "interpose/gomp/fortran_objects.h"
#include "interpose/gomp/fortran_sections.h"
#include "interpose/gomp/runtime.h"
#include "interpose/gomp/task_hooks.h"
#include "interpose/gomp/versions.h"
#include "interpose/gomp/virtual_calls.h"
#include "interpose/hook.h"
#include "interpose/host_number.h"
#include "interpose/host_threads.h"
#include "interpose/next.h"
#include "interpose/tasks.h"
#include "plugins/gomp_arguments.h"
#include "process/heap.h"

namespace mapsan::gomp {
namespace {

// A thread runs its tasks nested and to their end, so its regions nest too.
struct Region {
  // Empty if the region is not checked.
  std::optional<Construct> construct;
  Region* outer;
  // Set if it is on a virtual device, of which libgomp knows nothing.
  std::unique_ptr<VirtualDevices::Region> on_virtual;
};
[[gnu::tls_model("initial-exec")]] thread_local Region* innermost_region = nullptr;

// Whether the compiler has such a note on the item's variable. Nothing if that is not known.
std::optional<bool> has_note(const Construct& construct, DirectiveNotes::Kind kind,
                             const Item& item, ItemNames told) {
  const std::string_view variable = told.of_item(item.argument);
  if (!construct.notes.are_known() || variable.empty()) return {};
  return construct.notes.has(kind, variable);
}

// A pointer that a kernel captures arrives just as a section of no elements does.
void tell_pointers_from_sections(const Call& call, Construct& construct, ItemNames told) {
  const bool kinds_vary = call.caller_stack <= HostAddress(call.arguments.kinds);
  const auto has_zero = [&] {
    return std::ranges::any_of(std::span(call.arguments.addresses, call.arguments.count),
                               [](const void* value) { return value == nullptr; });
  };
  for (Item& item : construct.items) {
    if (!item.empty_section || !item.parameter || item.held_pointer) continue;
    const std::optional<bool> section = has_note(construct, DirectiveNotes::kSection, item, told);
    item.parameter = section ? !*section : !(kinds_vary && has_zero());
  }
}

// OpenACC passes what the compiler adds to a kernel just as it does what the directive says.
void tell_implicit_from_written(GompRuntime& runtime, Construct& construct, ItemNames told) {
  const auto is_implicit = [&](const Item& item) {
    return has_note(construct, DirectiveNotes::kImplicit, item, told);
  };
  auto& items = construct.items;
  const bool is_fortran =
      std::ranges::any_of(items, [](const Item& item) { return item.name && item.name->fortran; });
  // gfortran passes the name that select type gives as the host's address of the object.
  const auto is_object = [&](const Item& item) {
    if (construct.notes.are_known() || !runtime.is_virtual(construct.device)) return false;
    const auto found = runtime.virtual_devices()->find(construct.device, {item.base, 1});
    return found.has_attachments && !found.is_descriptor && found.mapped.begin == item.base;
  };
  // A number may look like an address, and a program may ask for a pointer's own value with firstprivate.
  const auto is_mere_value = [&](const Item& item) {
    return item.held_pointer &&
           (is_fortran ? !is_object(item) : !item.name || is_implicit(item) == false);
  };
  items.erase(std::ranges::remove_if(items, is_mere_value).begin(), items.end());
  for (Item& item : items) {
    if (item.descriptor || !item.to || item.is_added) continue;
    const Layout* layout = item.name && item.name->layout ? &*item.name->layout : nullptr;
    const auto is_on_heap = [&] { return heap::block_holding(item.range.begin).has_value(); };
    const bool is_scalar = item.range.size <= kLongestScalar &&
                           (!layout || layout->dimensions.empty()) && !is_on_heap();
    // The compiler adds only whole variables, and copies an array both ways.
    const auto is_section = [&] {
      return (layout && layout->storage != item.range) || (!is_fortran && is_on_heap());
    };
    const std::optional<bool> noted = is_implicit(item);
    item.implicit = noted ? *noted : is_scalar || (item.from && !is_section());
    item.descriptor = item.implicit && is_scalar;
    // GCC maps the storage of a scalar that is firstprivate, and so uses any copy that happens to be present.
    if (noted == true && is_scalar && !item.from && runtime.is_virtual(construct.device) &&
        !runtime.virtual_devices()->find(construct.device, item.range).mapped.empty() &&
        !runtime.is_declared(item.range)) {
      item.is_private = true;
      item.to = item.descriptor = false;
    }
  }
}

// GCC 11 does not mark the maps that it adds to a kernel of OpenMP's, so only its plugin can tell.
void mark_implicit_maps(Construct& construct, ItemNames told) {
  for (Item& item : construct.items) {
    if (item.to && item.from && !item.implicit)
      item.implicit = has_note(construct, DirectiveNotes::kImplicit, item, told).value_or(false);
  }
}

// For a section such as s.p[0:n], GCC 11 maps s.p too. OpenMP does not, so a data directive may name it while another
// member of s is present.
void drop_added_members(VirtualDevices& devices, const Call& call, Construct& construct) {
  const auto has_section = [&](const Item& member) {
    for (std::size_t index = member.argument + 1; index < call.arguments.count; ++index) {
      const auto kind = static_cast<Kind>(call.arguments.kinds[index]);
      if ((kind == Kind::attach || kind == Kind::detach) &&
          HostAddress(call.arguments.addresses[index]) == member.range.begin)
        return true;
    }
    return false;
  };
  const auto is_absent = [&](HostRange range) {
    return devices.find(construct.device, range).mapped.empty();
  };
  const auto is_in_the_way = [&](const Item& item) {
    if (!item.maps() || item.to || item.from || item.range.size != sizeof(void*) ||
        !has_section(item) || !is_absent(item.range))
      return false;
    if (construct.kind == ConstructKind::enter_data &&
        is_absent(HostRange::between(item.base, item.range.end())))
      return false;
    const std::optional<LoadedModule> module = module_holding(call.pc);
    return module && compiler_version(*module) == kLastToMapBasePointers;
  };
  auto& items = construct.items;
  for (auto each = items.begin(); each != items.end();) {
    if (!is_in_the_way(*each)) {
      ++each;
      continue;
    }
    const bool was_first = each->first_sibling;
    each = items.erase(each);
    if (was_first && each != items.end() && each->sibling) each->first_sibling = true;
  }
}

// Static storage that no list accounts for may be in a declare directive, and so present without a mapping.
// So may an allocatable array whose descriptor, which follows its elements among the arguments, is such storage.
void allow_unlisted_variables(VirtualDevices& devices, const MapArguments& given,
                              Construct& construct) {
  const auto find = [&](HostAddress address) {
    return devices.find(construct.device, {address, 1});
  };
  const auto has_unlisted_descriptor = [&](const Item& item) {
    const std::size_t next = item.argument + 1;
    return is_openacc(construct.site) && next < given.count &&
           static_cast<Kind>(given.kinds[next]) == Kind::descriptor &&
           find(HostAddress(given.addresses[next])).is_shared;
  };
  for (Item& item : construct.items) {
    if (!item.present && !item.returns_address) continue;
    const VirtualDevices::Found found = find(item.range.begin);
    if (!found.mapped.empty() || !(found.is_shared || has_unlisted_descriptor(item))) continue;
    item.present = false;
    item.if_present = item.returns_address || construct.kind == ConstructKind::update;
  }
}

// GCC leaves a variable of a declare directive out of an update that names it as a whole.
void restore_left_out_items(GompRuntime& runtime, const Call& call, Construct& construct) {
  const std::span given(call.arguments.addresses, call.arguments.count);
  if (given.empty() && !construct.notes.are_known()) {
    runtime.session().leave_unchecked(
        {"an OpenACC update that copies nothing",
         "GCC leaves a whole variable of a declare directive out of it, on a GPU too; name a "
         "section, or rebuild with `mapsan flags`"});
  }
  auto argument = static_cast<std::uint32_t>(given.size());
  for (const bool to_device : {true, false}) {
    for (const HostRange range : construct.notes.variables(
             to_device ? DirectiveNotes::kUpdatesDevice : DirectiveNotes::kUpdatesHost)) {
      const auto lies_in = [&](void* address) { return range.contains(HostAddress(address)); };
      if (std::ranges::any_of(given, lies_in) || !runtime.is_declared(range)) continue;
      construct.items.push_back({.range = range,
                                 .base = range.begin,
                                 .argument = argument++,
                                 .to = to_device,
                                 .from = !to_device,
                                 .left_out = true});
    }
  }
}

std::optional<Construct> prepare(GompRuntime& runtime, const Call& call) {
  const ItemNames told = std::exchange(rebuilt::this_thread.item_names, {});
  const DirectiveNotes notes = std::exchange(rebuilt::this_thread.directive_notes, {});
  Construct construct{.kind = call.kind,
                      .device = runtime.resolve_device(call.device),
                      .site = runtime.site_at(call.pc, call.language, notes),
                      .task = &tasks::current(),
                      .notes = notes,
                      .host_code = reinterpret_cast<const void*>(call.kernel)};
  if (runtime.simulated() && call.language == Language::openmp && may_mean_host(call.device))
    construct.device = runtime.host_device();
  const Device* device = runtime.device_at(construct.device);
  construct.lacks_code =
      call.kernel && device && !runtime.has_code(*device, reinterpret_cast<void*>(call.kernel));
  if (!runtime.runs_on_device(construct.device)) return construct;
  construct.passing = Passing::array_of_values;
  if (!decode(runtime.traits(), call.arguments, construct)) {
    if (runtime.virtual_devices()) refuse_unknown_item();
    runtime.session().leave_unchecked(
        missed_part_of_run("constructs with a kind of map item that mapsan does not know",
                           "what they map is taken for unknown from then on"));
    runtime.session().emit(event::MappingsUnseen{});
    return {};
  }
  if (is_openacc(construct.site) && call.kind == ConstructKind::update)
    restore_left_out_items(runtime, call, construct);
  const bool is_fortran = told.is_fortran || construct.site->is_fortran;
  if (is_fortran) measure_arrays(runtime, call, construct);
  if (is_fortran && runtime.is_virtual(construct.device))
    amend_fortran_objects(runtime, call, construct);
  if (call.is_for_allocation) {
    construct.items.front().name = runtime.name_of_declared(construct.items.front());
    construct.items.front().is_added = true;
  } else {
    runtime.session().naming.name_items(construct, told, is_fortran ? described_layout : nullptr);
  }
  if (is_fortran) find_empty_sections(runtime, construct);
  tell_pointers_from_sections(call, construct, told);
  if (call.kernel) {
    is_openacc(construct.site) ? tell_implicit_from_written(runtime, construct, told)
                               : mark_implicit_maps(construct, told);
  }
  if (!runtime.is_virtual(construct.device)) return construct;
  allow_unlisted_variables(*runtime.virtual_devices(), call.arguments, construct);
  if (!call.kernel && !is_fortran && !is_openacc(construct.site))
    drop_added_members(*runtime.virtual_devices(), call, construct);
  return construct;
}

// Returns what the end of a region would give back, or nothing if the construct is the host's.
template <typename Forward>
std::optional<std::vector<Hold>> carry_out(GompRuntime& runtime, const Construct& construct,
                                           const Forward& forward) {
  HookScope scope;
  VirtualDevices* devices =
      runtime.is_virtual(construct.device) ? runtime.virtual_devices() : nullptr;
  const auto exclusion =
      devices ? wait_for_other_constructs(*devices) : VirtualDevices::Exclusion();
  ConstructRun run(construct);
  const bool on_device = runtime.session().begin(run);
  scope.forward([&] {
    // On the host, libgomp calls the program's code at once.
    inside_hook = on_device && !runtime.simulated();
    // A kernel's own tasks and waits are nothing to the host's.
    Task in_kernel;
    const tasks::Switch apart(on_device ? in_kernel : tasks::current());
    const bool served = std::exchange(serves_kernel, on_device && construct.host_code);
    forward();
    serves_kernel = served;
    return inside_hook = true;
  });
  if (!on_device) return {};
  std::vector<Hold> holds = construct.opens_region ? holds_of(run.plan) : std::vector<Hold>();
  runtime.session().finish(run, {});
  return holds;
}

// For any construct but the beginning of a region, once nothing is left to wait for.
void forward(GompRuntime& runtime, const Call& call, const Construct& construct) {
  if (runtime.is_virtual(construct.device))
    return forward_to_virtual(*runtime.virtual_devices(), call, construct);
  call.forward(call);
}

template <typename Forward>
void carry_out_in_task(std::unique_ptr<Task> task, Construct& construct, const Forward& forward) {
  const host_threads::Running running;
  construct.task = task.get();
  construct.is_nowait = task->operation != 0;
  tasks::start(*task);
  {
    const tasks::Switch in_task(*task);
    carry_out(*GompRuntime::get(), construct, forward);
  }
  tasks::finish(std::move(task));
}

// A nowait construct that libgomp would carry out later, out of any hook's sight.
struct Deferred {
  Call call;
  Construct construct;
  std::unique_ptr<Task> task;
  std::optional<Kept> kept;

  template <typename Forward>
  static void run(Deferred* deferred, const Forward& forward) {
    carry_out_in_task(std::move(deferred->task), deferred->construct, forward);
    const HookScope scope;
    delete deferred;
  }
};

void run_deferred_kernel(void* addresses) {
  void** list = static_cast<void**>(addresses);
  auto* deferred = static_cast<Deferred*>(list[0]);
  Deferred::run(deferred, [&] {
    Call& call = deferred->call;
    if (!deferred->kept) return call.kernel(static_cast<void*>(list + 1));
    call.arguments = deferred->kept->arguments();
    call.arguments.addresses = list + 1;
    call.is_launched = true;
    forward(*GompRuntime::get(), call, deferred->construct);
  });
}

void run_deferred_data(void* data) {
  Deferred* deferred = *static_cast<Deferred**>(data);
  Deferred::run(deferred,
                [&] { forward(*GompRuntime::get(), deferred->call, deferred->construct); });
}

// An ordinary task would block its creator when the team has many. A kernel on the host never does.
void create_data_task(Deferred* deferred, void** depend) {
  static const auto kLaunch = reinterpret_cast<LaunchKernel>(next_definition("GOMP_target_ext"));
  void* argument = deferred;
  std::size_t size = 0;
  auto kind = static_cast<std::uint16_t>(Kind::by_value);
  static void* no_launch_arguments = nullptr;
  kLaunch(kHostDevice, run_deferred_data, 1, &argument, &size, &kind, kNowait, depend,
          &no_launch_arguments);
}

// A kernel on the host keeps its task, and is checked from within. A data construct gets a task of
// mapsan's with the same dependences.
void defer(GompRuntime& runtime, const Call& call, Construct construct,
           std::unique_ptr<Task> task) {
  HookScope scope;
  auto* deferred = new Deferred{call, std::move(construct), std::move(task)};
  if (call.kernel) {
    Kept kept(call.arguments, deferred);
    Call wrapped = call;
    wrapped.arguments = kept.arguments();
    wrapped.kernel = run_deferred_kernel;
    if (runtime.virtual_devices()) {
      deferred->kept.emplace(call.arguments, nullptr);
      deferred->call.is_deferred_in_team = other_threads_may_run(call);
      wrapped.device = kHostDevice;
    }
    return scope.run_program([&] { call.forward(wrapped); });
  }
  deferred->call.arguments = deferred->kept.emplace(call.arguments, nullptr).arguments();
  deferred->call.flags &= ~kNowait;
  deferred->call.depend = nullptr;
  // A kernel on the host does not inherit the default device.
  if (!runtime.simulated()) deferred->call.device = deferred->construct.device;
  scope.run_program([&] { create_data_task(deferred, call.depend); });
}

// libgomp would wait inside the call, while other tasks change the tables.
void wait_and_carry_out(GompRuntime& runtime, Call call, Construct& construct,
                        std::unique_ptr<Task> task) {
  HookScope scope;
  Kept kept(call.arguments, nullptr);
  kept.copy_private_data();
  call.arguments = kept.arguments();
  call.flags &= ~kNowait;
  scope.run_program([&] {
    if (call.depend) {
      const host_threads::Waiting waiting;
      wait_in_libgomp(std::exchange(call.depend, nullptr));
    }
    carry_out_in_task(std::move(task), construct, [&] { forward(runtime, call, construct); });
  });
}

// For a construct with nowait or depend.
void run_as_task(GompRuntime& runtime, const Call& call, Construct construct) {
  static const auto kThreads = reinterpret_cast<int (*)()>(next_definition("omp_get_num_threads"));
  const Dependences dependences = decode_dependences(call.depend);
  std::unique_ptr<Task> task =
      Task::child_of(tasks::current(), {.dependences = dependences,
                                        .is_target = true,
                                        .is_undeferred = (call.flags & kNowait) == 0});
  if (task->suspended_parent())
    return wait_and_carry_out(runtime, call, construct, std::move(task));
  const bool libgomp_defers =
      call.kernel ? !runtime.device_at(construct.device) : call.depend != nullptr;
  const bool has_team = kThreads() > 1;
  const Site* site = construct.site;
  const bool is_examined =
      tasks::create_nowait(*task, {site, call.caller_stack, has_team, &construct});
  const OperationId operation = task->operation;
  // Without other threads it would run only at the next wait, or never.
  if (libgomp_defers && (has_team || task->is_held_by_host())) {
    defer(runtime, call, std::move(construct), std::move(task));
  } else {
    wait_and_carry_out(runtime, call, construct, std::move(task));
  }
  const host_threads::Waiting waiting;
  if (is_examined) tasks::submitted(operation, site);
}

// The host's number comes after those of the virtual devices, but is 0 to libgomp.
Call for_libgomp(GompRuntime& runtime, Call call, const Construct& construct) {
  if (runtime.virtual_devices() && construct.device == runtime.host_device())
    call.device = kHostDevice;
  return call;
}

// A construct inside a kernel is left to libgomp, which runs it in place.
GompRuntime* runtime_for_construct() {
  if (inside_hook) return nullptr;
  if (kernel_device == kNoKernel) return GompRuntime::get();
  const HookScope scope;
  Session::running()->leave_unchecked(
      missed_part_of_run("constructs inside a kernel, as with device(ancestor: 1)",
                         "the virtual device runs them on its own data, and not on the host's"));
  return nullptr;
}

bool has_iterators(const GompRuntime* runtime, const Call& call) {
  return runtime && runtime->virtual_devices() && runtime->traits().has_iterator_lists &&
         std::ranges::count(std::span(call.arguments.sizes, call.arguments.count), SIZE_MAX) > 0;
}

void with_iterators_expanded(const Call& call, void (*take)(const Call&)) {
  Kept kept(call.arguments, nullptr);
  kept.expand_iterators();
  // The items no longer have the places that the compiler has named.
  rebuilt::this_thread.item_names = {};
  Call expanded = call;
  expanded.arguments = kept.arguments();
  take(expanded);
  for (std::size_t index = 0; index < call.arguments.count; ++index) {
    if (static_cast<Kind>(call.arguments.kinds[index]) == Kind::use_device_ptr)
      call.arguments.addresses[index] = expanded.arguments.addresses[index];
  }
}

std::optional<Construct> prepare(GompRuntime* runtime, const Call& call) {
  const HookScope scope;
  return runtime ? prepare(*runtime, call) : std::nullopt;
}

}  // namespace

void check(const Call& call) {
  GompRuntime* runtime = runtime_for_construct();
  if (has_iterators(runtime, call)) return with_iterators_expanded(call, check);
  std::optional<Construct> construct = prepare(runtime, call);
  const bool on_device =
      construct && runtime->runs_on_device(construct->device) && !construct->lacks_code;
  if (!on_device && runtime && call.depend)
    tasks::order_unseen("a construct with a depend clause has run on the host, and may order them");
  if (!construct) return call.forward(call);
  const Device* device = runtime->device_at(construct->device);
  const bool nowait = (call.flags & kNowait) != 0;
  if (!on_device) {
    carry_out(*runtime, *construct, [&] { call.forward(for_libgomp(*runtime, call, *construct)); });
  } else if (nowait && call.kernel && device && device->runs_asynchronously) {
    {
      const HookScope scope;
      runtime->session().emit(event::KernelsRunUnseen{});
      tasks::order_unseen(
          "libgomp runs nowait kernels out of mapsan's sight, and those may order them");
      runtime->session().leave_unchecked(
          missed_part_of_run("nowait kernels, and levels data and access from then on",
                             "libgomp runs them out of mapsan's sight"));
    }
    call.forward(call);
  } else if (nowait || call.depend) {
    run_as_task(*runtime, call, std::move(*construct));
  } else {
    carry_out(*runtime, *construct, [&] { forward(*runtime, call, *construct); });
  }
}

void check_on_queue(const Call& call, std::unique_ptr<Task> task) {
  GompRuntime* runtime = runtime_for_construct();
  std::optional<Construct> construct = prepare(runtime, call);
  if (!construct) return call.forward(call);
  const bool is_examined =
      tasks::create_nowait(*task, {construct->site, call.caller_stack, false, &*construct});
  const OperationId operation = task->operation;
  HookScope scope;
  scope.run_program([&] {
    carry_out_in_task(std::move(task), *construct, [&] { forward(*runtime, call, *construct); });
    if (is_examined) tasks::submitted(operation, construct->site);
  });
}

void begin_region(const Call& call) {
  GompRuntime* runtime = runtime_for_construct();
  if (!runtime) return call.forward(call);
  if (has_iterators(runtime, call)) return with_iterators_expanded(call, begin_region);
  std::optional<Construct> construct = prepare(runtime, call);
  std::unique_ptr<VirtualDevices::Region> on_virtual;
  if (construct) {
    construct->opens_region = true;
    construct->holds = carry_out(*runtime, *construct, [&] {
      if (!runtime->is_virtual(construct->device))
        return call.forward(for_libgomp(*runtime, call, *construct));
      on_virtual = begin_virtual_region(*runtime->virtual_devices(), call, *construct);
    });
    construct->kind = ConstructKind::exit_data;
    construct->opens_region = false;
  } else {
    call.forward(call);
  }
  const HookScope scope;
  innermost_region = new Region{std::move(construct), innermost_region, std::move(on_virtual)};
}

void end_region(void (*forward)()) {
  Region* region = inside_hook || kernel_device != kNoKernel ? nullptr : innermost_region;
  if (!region) return forward();
  innermost_region = region->outer;
  if (region->construct && region->construct->holds) {
    GompRuntime& runtime = *GompRuntime::get();
    carry_out(runtime, *region->construct,
              [&] { return region->on_virtual ? region->on_virtual->end() : forward(); });
  } else {
    forward();
  }
  const HookScope scope;
  delete region;
}

}  // namespace mapsan::gomp
