// Finds the declare-target variables of a program that is built with GCC.
#include <algorithm>

#include "compiler/interface.h"
#include "interpose/gomp/descriptor.h"
#include "interpose/gomp/fortran_sections.h"
#include "interpose/gomp/runtime.h"
#include "interpose/gomp/versions.h"
#include "observe/rebuilt/rebuilt_modules.h"
#include "process/imports.h"

namespace mapsan::gomp {
namespace {

// GCC drops a whole declare variable from an OpenACC update without a trace. Only mapsan's plugin knows
// of it, and device copies would give a correct program without that plugin a wrong result.
bool updates_may_lack_variables() {
  const std::vector<rebuilt::RebuiltModule> rebuilt = rebuilt::rebuilt_modules();
  return std::ranges::any_of(loaded_modules(), [&](const LoadedModule& module) {
    const auto has_plugin = [&](const rebuilt::RebuiltModule& each) {
      return each.loaded.begin == module.begin && !each.module->start_sanitizer;
    };
    return imports_any(module, {"GOACC_update"}) && std::ranges::none_of(rebuilt, has_plugin);
  });
}

}  // namespace

bool has_kernels(const LoadedModule& module) {
  return imports_any(module, {"GOMP_target_ext", "GOACC_parallel_keyed"});
}

void GompRuntime::add_globals(std::span<const Variable> variables, const void* library) {
  const bool are_shared = virtual_ && !variables.empty() && updates_may_lack_variables();
  if (are_shared) {
    session_->leave_unchecked(
        {"updates of static variables that are in a declare directive",
         "GCC leaves a whole variable out of an OpenACC update without a trace, so the virtual "
         "device uses the host's; rebuild with `mapsan flags --openacc` and its plugin"});
  }
  for (const auto& [address, size] : variables) {
    if (!address) continue;
    const HostRange range{HostAddress(address), size & ~Variable::kLinkBit};
    const bool is_link = (size & Variable::kLinkBit) != 0;
    if (are_shared && !is_link) {
      virtual_->share_variable(range);
      session_->emit(event::MappingsUnseen{range});
    } else if (virtual_) {
      virtual_->add_variable(range, is_link);
    }
    // A link variable is mapped like any other.
    if (is_link) continue;
    const std::optional<Symbols::Object> object = session_->symbols.object_at(range.begin);
    const Name* name =
        object ? &names_.emplace_back(Name{.expression = std::string(object->name)}) : nullptr;
    if (devices_.empty()) globals_.add(range);
    if (virtual_ && Descriptor::is_size(range.size)) unexamined_globals_.push_back(range);
    session_->emit(event::GlobalRegistered{{range, name, library}});
  }
}

bool GompRuntime::is_declared(HostRange variable) {
  const std::scoped_lock held(lock_named(LockName::gomp_tables));
  return globals_.covers(variable);
}

std::vector<HostRange> GompRuntime::declared_allocatables() {
  const std::scoped_lock held(lock_named(LockName::gomp_tables));
  // Most are never allocated without a directive, so the search waits until one is allocated at all.
  std::erase_if(unexamined_globals_, [&](HostRange each) {
    const std::optional<Descriptor> array = Descriptor::in(each);
    if (!array || !array->data) return false;
    const std::optional<Layout> layout = session_->symbols.static_holding(each.begin);
    if (layout && layout->is_allocatable && layout->storage == each &&
        layout->variable.find('%') == std::string::npos)
      allocatables_.push_back(each);
    return true;
  });
  return allocatables_;
}

const Name* GompRuntime::name_of_declared(const Item& array) {
  const std::scoped_lock held(lock_named(LockName::gomp_tables));
  Name name{.expression =
                session_->symbols.static_holding(array.pointer.begin).value_or(Layout()).variable,
            .layout = described_layout(array),
            .recovered = true,
            .fortran = true};
  if (name.layout) name.layout->variable = name.expression;
  return &names_.emplace_back(std::move(name));
}

// With no image nothing is registered, but a GCC that can offload leaves its table in the file.
void GompRuntime::read_variable_tables() {
  const std::uint64_t loaded = modules_ever_loaded();
  if (std::exchange(modules_read_, loaded) == loaded) return;
  Symbols& symbols = session_->symbols;
  std::vector<LoadedModule> without_table;
  for (const LoadedModule& module : loaded_modules()) {
    if (!read_modules_.emplace(module.begin, module.range().size).second) continue;
    const std::optional<HostRange> table = symbols.section(module.begin, ".gnu.offload_vars");
    if (table) {
      add_globals(
          {static_cast<const Variable*>(table->begin.pointer()), table->size / sizeof(Variable)},
          module.range().begin.pointer());
    }
    if (table || symbols.section(module.begin, ".gnu.offload_funcs")) {
      has_tables_ = true;
    } else {
      without_table.push_back(module);
    }
  }
  // A GCC that makes tables leaves them out of a module that has nothing to list.
  for (const LoadedModule& module : without_table) {
    if (!has_tables_ || has_kernels(module)) lacks_variable_table(module);
  }
}

// It has the variables of the rebuilt files. Any other static storage may be a declare-target variable.
void GompRuntime::read_plugins_list(const LoadedModule& module, HostRange list) {
  using rebuilt::ListedVariable;
  std::vector<Variable> declared;
  RangeSet<HostSide> unlisted;
  for (const HostRange part : module.parts()) unlisted.add(part);
  for (const ListedVariable& each :
       std::span(static_cast<const ListedVariable*>(list.begin.pointer()),
                 list.size / sizeof(ListedVariable))) {
    unlisted.remove({HostAddress(each.address), each.size});
    if (each.place != rebuilt::kHostsOnly)
      declared.push_back(
          {each.address, each.size | (each.place == rebuilt::kLinked ? Variable::kLinkBit : 0)});
  }
  add_globals(declared, module.range().begin.pointer());
  for (const HostRange part : unlisted.parts_in(module.range())) {
    session_->emit(event::MappingsUnseen{part});
    if (virtual_) virtual_->share(part);
  }
}

void GompRuntime::lacks_variable_table(const LoadedModule& module) {
  if (const std::optional<HostRange> list =
          session_->symbols.section(module.begin, rebuilt::kVariablesSection))
    return read_plugins_list(module, *list);
  for (const HostRange part : module.parts()) {
    session_->emit(event::MappingsUnseen{part});
    if (virtual_) virtual_->share(part);
  }
  if (!has_kernels(module)) return;
  session_->leave_unchecked({"mappings of static storage",
                             "this build of GCC leaves no list of declare target variables"});
  const int compiler = compiler_version(module);
  if (!virtual_ || (compiler == 0 ? version_ : compiler) < kFirstToCompileAnswersIn ||
      !imports_any(module, {"GOMP_target_ext"}) ||
      imports_any(module, {"omp_get_num_devices", "omp_get_num_devices_", "omp_get_initial_device",
                           "omp_get_initial_device_"}))
    return;
  answers_are_compiled_in_ = true;
  session_->leave_unchecked(
      {"what the program does only if omp_get_num_devices or omp_is_initial_device shows a device",
       "this build of GCC answers for the host when it compiles such a call, unless it gets the "
       "flags that `mapsan flags gcc` prints"});
}

}  // namespace mapsan::gomp
