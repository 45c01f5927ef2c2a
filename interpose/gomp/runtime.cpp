#include "interpose/gomp/runtime.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <boost/algorithm/string/predicate.hpp>
#include <boost/algorithm/string/trim.hpp>
#include <map>

#include "checks/wording.h"
#include "interpose/device_hooks.h"
#include "interpose/gomp/versions.h"
#include "interpose/gomp/virtual_calls.h"
#include "interpose/hook.h"
#include "interpose/libc/tracking.h"
#include "interpose/next.h"
#include "interpose/rebuilt_hooks.h"
#include "interpose/redirects.h"
#include "interpose/tasks.h"
#include "interpose/unsupported.h"
#include "plugins/virtual/factory.h"
#include "process/fork_delay.h"
#include "process/imports.h"
#include "process/locate.h"

namespace mapsan::gomp {
namespace {

// The registered images, with their requirements.
std::map<const Table*, std::uintptr_t>& images() {
  static auto* const kImages = new std::map<const Table*, std::uintptr_t>;
  return *kImages;
}

unsigned required_of_devices() {
  const std::scoped_lock held(lock_named(LockName::gomp_tables));
  std::uintptr_t all = 0;
  for (const auto& [table, requirements] : images()) all |= requirements;
  return static_cast<unsigned>(all & ~kUsesTarget);
}

std::atomic<GompRuntime*> instance = nullptr;

void stop_runtime() {
  const HookScope scope;
  Session::running()->emit(event::RuntimeStopping{});
}

std::optional<std::string> objection_to_process(const LoadedModule& libgomp, void* handle) {
  std::optional<std::string> objection = objection_to_libgomp(libgomp, libgomp_version(handle));
  for (const LoadedModule& module : loaded_modules()) {
    if (!objection) objection = objection_to_code(module);
  }
  return objection;
}

bool may_be_fortran(Symbols& symbols, std::uintptr_t pc) {
  if (const std::optional<bool> known = symbols.is_in_fortran(pc)) return *known;
  return std::ranges::any_of(loaded_modules(), [](const LoadedModule& module) {
    return module.soname().starts_with("libgfortran");
  });
}

// A mistake in the options or in the build is reported when the session starts.
int virtual_devices_wanted() try {
  const Options options = options_of_process();
  const char* policy = std::getenv("OMP_TARGET_OFFLOAD");
  const std::locale& plain = std::locale::classic();
  const bool disabled =
      policy && boost::iequals(boost::trim_copy(std::string(policy), plain), "disabled", plain);
  return options.wants_virtual_device() && !disabled ? options.virtual_devices : 0;
} catch (const std::runtime_error&) {
  return 0;
}

// Nothing calls libgomp before main, when heap blocks must already be followed. A virtual device must
// also see the declare-target variables before the program has changed them.
[[gnu::constructor]] void at_load() {
  const HookScope scope;
  const std::optional<LoadedModule> libgomp = find_library(Library::gcc_openmp);
  if (!libgomp || std::ranges::none_of(loaded_modules(), has_constructs)) return;
  heap::start_tracking();
  follow_tasks();
  intercept_launches(*libgomp);
  GompRuntime::start_if_virtual();
}

}  // namespace

// To ask libgomp for its devices starts their drivers, and the program may yet choose its GPU in the environment.
void GompRuntime::start_if_virtual() {
  const auto has_gpu_code = [](const LoadedModule& module) {
    return imports_any(module, {"GOMP_offload_register_ver"});
  };
  const int saved = errno;
  const bool has_gpu = access("/dev/nvidiactl", F_OK) == 0 || access("/dev/kfd", F_OK) == 0;
  errno = saved;
  if (!has_gpu || std::ranges::none_of(loaded_modules(), has_gpu_code)) if_virtual();
}

GompRuntime* GompRuntime::if_virtual() {
  static constinit std::atomic<std::uint64_t> modules_searched = 0;
  GompRuntime* runtime = instance;
  if (!runtime && !Session::running()) {
    const HookScope scope;
    const std::uint64_t loaded = modules_ever_loaded();
    if (loaded == modules_searched) return nullptr;
    if (virtual_devices_wanted() > 0 && std::ranges::any_of(loaded_modules(), has_constructs))
      runtime = get();
    modules_searched = loaded;
  }
  return runtime && runtime->virtual_ ? runtime : nullptr;
}

int GompRuntime::virtual_device_count() {
  const GompRuntime* runtime = inside_hook ? nullptr : if_virtual();
  return runtime ? runtime->virtual_->count() : 0;
}

GompRuntime::GompRuntime(void* handle)
    : HookedRuntime(handle), version_(libgomp_version(handle)), traits_(gcc_traits(version_)) {
  int (*count_devices)() = nullptr;
  bind(count_devices, handle, "omp_get_num_devices");
  bind(default_device_, handle, "omp_get_default_device");
  bind(mapped_pointer_, handle, "omp_get_mapped_ptr");
  bind(begin_region_, handle, "GOMP_target_data_ext");
  bind(end_region_, handle, "GOMP_target_end_data");
  if (const int count = count_devices(); count > 0) {
    devices_ = list_devices(required_of_devices());
    devices_.resize(static_cast<std::size_t>(count),
                    {.kind = "other", .capabilities = kRunsHostCode});
  } else {
    virtual_count_ = virtual_devices_wanted();
  }
}

GompRuntime* GompRuntime::get() {
  if (GompRuntime* known = instance) return known;
  const HookScope scope;
  const ForkDelay delay;
  static constinit std::once_flag once;
  static constinit std::atomic<bool> tried = false;
  const std::optional<LoadedModule> module =
      tried ? std::nullopt : find_library(Library::gcc_openmp);
  void* handle = module ? open_library(*module) : nullptr;
  if (!module || !handle) return instance;
  std::optional<std::string> objection = objection_to_process(*module, handle);
  std::unique_ptr<GompRuntime> runtime;
  if (!objection) {
    intercept_launches(*module);
    // This starts libgomp and its drivers, so no other thread is kept waiting for it here.
    runtime.reset(new GompRuntime(handle));
    if (runtime->has_real_devices()) objection = objection_to_real_devices(runtime->version_);
  }
  std::call_once(once, [&] {
    objection ? refuse_offloading(*objection) : runtime->start();
    if (!objection && runtime->session_) instance = runtime.release();
    tried = true;
  });
  return instance;
}

void GompRuntime::start() {
  session_ = Session::start(*this);
  if (!session_) return;
  if (!simulated()) session_->settle_level(*this, virtual_count_ > 0);
  follow_tasks();
  if (virtual_count_ > 0) return start_virtual_devices();
  {
    const std::scoped_lock held(lock_named(LockName::gomp_tables));
    follow_images();
  }
  if (simulated()) {
    session_->leave_unchecked(
        {"levels data and access, and the rules about device numbers and the API's answers "
         "(wrong-device, address-mixup, invalid-device, bad-association, wrong-accessibility)",
         "there is no device, so kernels ran on the host, and level map was applied as if the "
         "device were discrete; --device=virtual supplies a device"});
    return;
  }
  observe_launches(device_hooks());
  // libgomp has registered the closing of its devices already, so this runs before that.
  std::atexit(stop_runtime);
  session_->emit(event::DevicesAvailable{});
}

void GompRuntime::start_virtual_devices() {
  session_->emit(event::DevicesAvailable{.has_cpu_device = true});
  PluginLoader& plugins = *session_->plugins;
  virtual_ =
      make_virtual_devices(virtual_count_, environment(), plugins.start(*plugins.cpu_plugin()));
  session_->leave_unchecked({"code that is compiled only for a GPU, as a declare variant may be",
                             "the virtual device runs the code that was compiled for the host"});
  std::atexit(stop_runtime);
  follow_waits();
  const std::scoped_lock held(lock_named(LockName::gomp_tables));
  if (session_->options.unified_memory) require_shared_memory();
  follow_images();
  read_variable_tables();
}

void GompRuntime::require_shared_memory() {
  session_->emit(event::UnifiedMemoryRequired{});
  if (virtual_) virtual_->share_all();
}

std::string GompRuntime::name() const { return fmt::format("GCC {}", version_); }

std::string GompRuntime::device_kind() {
  std::set<std::string_view> kinds;
  for (const Device& device : devices_) kinds.insert(device.kind);
  if (virtual_count_ > 0) return "virtual";
  return simulated() ? "no device" : joined(kinds, " or ");
}

Environment GompRuntime::environment() const {
  const auto shares = [](const Device& each) { return (each.capabilities & kSharesMemory) != 0; };
  return {.traits = &traits_,
          .unified_shared_memory = std::ranges::any_of(devices_, shares),
          .simulated = simulated(),
          .is_virtual = virtual_count_ > 0};
}

int GompRuntime::host_device() {
  return simulated() ? kSimulatedDevices : static_cast<int>(devices_.size()) + virtual_count_;
}

int GompRuntime::resolve_device(int device) {
  if (device == kDefaultDevice || device == kNamedDefaultDevice) {
    device = default_device_();
    if (device == -1) device = kHostDevice;
    // A libgomp that must offload and has no device has no default one either.
    if (device == kInvalidDevice && virtual_count_ > 0) device = 0;
  }
  const bool beyond_simulation = simulated() && (device < 0 || device > kSimulatedDevices);
  return device == kHostDevice || beyond_simulation ? host_device() : device;
}

const Device* GompRuntime::device_at(int number) const {
  return number >= 0 && number < std::ssize(devices_) ? &devices_[number] : nullptr;
}

int GompRuntime::number_of(DeviceType type, int ordinal) {
  const auto found = std::ranges::find_if(
      devices_, [&](const Device& each) { return each.type == type && each.ordinal == ordinal; });
  return found == devices_.end() ? host_device() : static_cast<int>(found - devices_.begin());
}

DeviceAddress GompRuntime::device_address(int device, HostAddress host) {
  if (virtual_) return virtual_->address_of(device, host);
  void* address = host.pointer();
  if (mapped_pointer_) {
    address = mapped_pointer_(address, device);
  } else {
    std::size_t size = 0;
    auto kind = static_cast<std::uint16_t>(Kind::use_device_ptr_if_present);
    begin_region_(device, 1, &address, &size, &kind);
    end_region_();
  }
  return address == host.pointer() ? DeviceAddress() : DeviceAddress(address);
}

// A libgomp that maps nothing gives even storage that is not mapped its own address.
bool GompRuntime::maps_in_place(int device) {
  const char unmapped = 0;
  return !devices_.empty() && mapped_pointer_ && mapped_pointer_(&unmapped, device) == &unmapped;
}

bool GompRuntime::read(int device, DeviceAddress address, std::span<std::byte> into) {
  const Device* source = device_at(device);
  return source && source->copy_to_host &&
         source->copy_to_host(source->ordinal, into.data(), address.pointer(), into.size());
}

bool GompRuntime::interpret(ApiCall& call) {
  for (Operand* operand : {&call.target, &call.source}) {
    if (operand->device == -1 && traits_.minus_one_is_host) operand->device = host_device();
  }
  if (simulated()) return interpret_without_device(call);
  if (!answers_are_compiled_in_ || (call.routine != Routine::copy && call.routine != Routine::set))
    return true;
  for (Operand* operand : {&call.target, &call.source}) {
    if (operand->device == 0 &&
        !virtual_->owns(0, DeviceAddress(operand->address + operand->offset)))
      operand->device = host_device();
  }
  return true;
}

std::optional<std::uintptr_t> GompRuntime::answer(const ApiCall& call) {
  return virtual_ ? virtual_->answer(call) : std::nullopt;
}

// To libgomp the memory of the virtual devices is the host's.
int GompRuntime::number_for_runtime(int device) {
  if (!virtual_ || device < 0 || device > virtual_count_) return device;
  return version_ >= kFirstToNumberHost ? 0 : kHostDevice;
}

const Site* GompRuntime::site_at(std::uintptr_t pc, Language language, DirectiveNotes notes) {
  const std::scoped_lock held(lock_named(LockName::gomp_tables));
  Site*& known = site_at_[pc];
  if (!known) {
    known = &sites_.emplace_back(
        Site{.pc = pc, .language = language, .is_fortran = may_be_fortran(session_->symbols, pc)});
    if (known->is_fortran && !notes.are_known()) note_concurrent_loops(*known);
    examine_new_modules();
    if (!devices_.empty()) return known;
    read_variable_tables();
    // With no image, only mapsan's plugin records the program's requirements.
    if (notes.has(DirectiveNotes::kUnifiedMemory)) require_shared_memory();
  }
  return known;
}

// It is too late to leave the program alone when a library comes with dlopen.
void GompRuntime::examine_new_modules() {
  const std::uint64_t loaded = modules_ever_loaded();
  if (std::exchange(modules_examined_, loaded) == loaded) return;
  for (const LoadedModule& module : loaded_modules()) {
    if (!module_holding(module.dynamic)) {
      // Another thread is still loading it.
      modules_examined_ = 0;
    } else if (std::optional<std::string> objection = objection_to_code(module)) {
      session_->emit(event::MappingsUnseen{});
      session_->leave_unchecked(missed_part_of_run("mappings", std::move(*objection)));
    }
  }
}

// Only the plugin finds them in the code, so here the source serves, and only for the summary.
void GompRuntime::note_concurrent_loops(const Site& site) {
  if (has_concurrent_loops_ ||
      !searched_files_.insert(session_->symbols.locate(site.pc).front().path()).second ||
      !has_concurrent_loop(session_->symbols, site))
    return;
  has_concurrent_loops_ = true;
  session_->leave_unchecked(
      {"DO CONCURRENT loops as kernels",
       "they ran as host code, since gfortran makes no kernels of them; if they are meant as "
       "kernels, findings "
       "about their arrays are false unless you rebuild with `mapsan flags`"});
}

void GompRuntime::drop_mapping(int device, HostAddress host) { virtual_->drop(device, host); }

void GompRuntime::follow_images() {
  for (const auto& [table, requirements] : images()) {
    if (!followed_images_.insert(table).second) continue;
    if ((requirements & kRequiresSharedMemory) != 0 &&
        (devices_.empty() || version_ >= kFirstToShareOnRequest)) {
      require_shared_memory();
    } else if (!devices_.empty()) {
      add_globals({table->variables_begin, table->variables_end}, table);
    }
  }
}

bool GompRuntime::has_code(const Device& device, const void* kernel) {
  if ((device.capabilities & kRunsHostCode) != 0) return true;
  const std::scoped_lock held(lock_named(LockName::gomp_tables));
  return std::ranges::any_of(followed_images_, [&](const Table* table) {
    return std::find(table->kernels_begin, table->kernels_end, kernel) != table->kernels_end;
  });
}

int GompRuntime::close_library(int (*close)(void*), void* handle) {
  GompRuntime* runtime = inside_hook ? nullptr : instance.load();
  if (!runtime || !runtime->virtual_) return close(handle);
  // No kernel may exchange the variables while they go.
  const VirtualDevices::Exclusion exclusion = wait_for_other_constructs(*runtime->virtual_);
  const int result = close(handle);
  const HookScope scope;
  const std::scoped_lock held(lock_named(LockName::gomp_tables));
  std::erase_if(runtime->read_modules_, [&](const auto& module) {
    const HostRange range{HostAddress(module.first), module.second};
    if (module_holding(module.first)) return false;
    runtime->virtual_->forget_variables(range);
    runtime->globals_.remove(range);
    for (auto* list : {&runtime->allocatables_, &runtime->unexamined_globals_})
      std::erase_if(*list, [&](HostRange each) { return range.contains(each); });
    runtime->session_->emit(event::LibraryUnloaded{range.begin.pointer()});
    runtime->site_at_.clear();
    return true;
  });
  return result;
}

void GompRuntime::register_image(unsigned version, const Table& table, const void* data) {
  const std::scoped_lock held(lock_named(LockName::gomp_tables));
  images()[&table] =
      version >= kFirstWithRequirements ? *static_cast<const std::uintptr_t*>(data) : 0;
  if (GompRuntime* runtime = instance) runtime->follow_images();
}

void GompRuntime::unregister_image(const Table& table) {
  GompRuntime* runtime = instance;
  const std::scoped_lock held(lock_named(LockName::gomp_tables));
  images().erase(&table);
  if (!runtime) return;
  runtime->followed_images_.erase(&table);
  runtime->site_at_.clear();
  runtime->session_->emit(event::LibraryUnloaded{&table});
}

}  // namespace mapsan::gomp
