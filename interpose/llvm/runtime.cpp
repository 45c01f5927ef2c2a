#include "interpose/llvm/runtime.h"

#include <fmt/core.h>

#include <boost/algorithm/string/predicate.hpp>
#include <cstdlib>
#include <mutex>

#include "checks/wording.h"
#include "interpose/hook.h"
#include "interpose/llvm/decode.h"
#include "interpose/redirects.h"
#include "interpose/tasks.h"

namespace mapsan::llvm {
namespace {

std::atomic<LlvmRuntime*> instance = nullptr;

bool is_switched_on(const char* variable) {
  const char* value = std::getenv(variable);
  return value && std::ranges::any_of(std::array{"1", "true", "on", "yes"}, [&](const char* word) {
           return boost::algorithm::iequals(value, word, std::locale::classic());
         });
}

}  // namespace

LlvmRuntime::LlvmRuntime(const LoadedModule& module, void* handle)
    : HookedRuntime(handle), dialect_(recognise(module.soname(), [&](const char* name) {
        return look_up(handle, name) != nullptr;
      })) {
  // Before 19 the runtime does not link libomp, and takes it from the program.
  const std::optional<LoadedModule> libomp = find_library(Library::llvm_openmp);
  void* host_runtime = libomp ? open_library(*libomp) : handle;
  bind(count_devices_, handle, "omp_get_num_devices");
  bind(mapped_pointer_, handle, "omp_get_mapped_ptr");
  bind(copy_, handle, "omp_target_memcpy");
  bind(enter_data_, handle, "__tgt_target_data_begin_mapper");
  bind(default_device_, host_runtime, "omp_get_default_device");
  bind(offload_policy_, host_runtime, "__kmpc_get_target_offload");
  task_allocator_ = look_up(host_runtime, "__kmpc_omp_task_alloc");
}

LlvmRuntime* LlvmRuntime::get() {
  if (LlvmRuntime* known = instance) return known;
  const HookScope scope;
  const std::optional<LoadedModule> module = find_library(Library::llvm_offload);
  void* handle = module ? open_library(*module) : nullptr;
  if (!module || !handle) return nullptr;
  static std::once_flag once;
  std::call_once(once, [&] {
    auto* runtime = new LlvmRuntime(*module, handle);
    runtime->start();
    if (runtime->session_) instance = runtime;
  });
  return instance;
}

void LlvmRuntime::start() {
  session_ = Session::start(*this);
  if (!session_) return;
  if (!dialect_.rules_are_known) {
    session_->leave_unchecked(missed_part_of_run(
        fmt::format("what {} does differently from LLVM {}", name(), dialect_.traits.version),
        "mapsan does not know this version, and uses the rules of the nearest"));
  }
}

std::string LlvmRuntime::name() const { return dialect_.name; }

std::string LlvmRuntime::device_kind() {
  if (lacks_device()) return "no device";
  const std::scoped_lock held(lock_named(LockName::llvm_strings));
  return fmt::format("{}", joined(device_kinds_, " or "));
}

Environment LlvmRuntime::environment() const {
  return {.traits = &dialect_.traits,
          .always_attach = is_switched_on("LIBOMPTARGET_TREAT_ATTACH_AUTO_AS_ALWAYS"),
          .simulated = host_device_ == kSimulatedDevices};
}

int LlvmRuntime::host_device() {
  int known = host_device_.load(std::memory_order_relaxed);
  // From 19 on the runtime has no state to ask unless something is registered.
  if (known < 0 && users_ == 0 && dialect_.traits.resets_when_unused) return 0;
  if (known >= 0) return known;
  known = count_devices_();
  if (known == 0 && users_ > 0 && !is_disabled()) known = kSimulatedDevices;
  return host_device_ = known;
}

void LlvmRuntime::switch_off_pool() { setenv("LIBOMPTARGET_MEMORY_MANAGER_THRESHOLD", "0", 1); }

bool LlvmRuntime::is_disabled() const {
  constexpr int kDisabled = 0;
  return offload_policy_ && offload_policy_() == kDisabled;
}

bool LlvmRuntime::offloads() { return host_device() > 0 && !is_disabled(); }

DeviceAddress LlvmRuntime::device_address(int device, HostAddress host) {
  if (mapped_pointer_) {
    const DeviceAddress address(mapped_pointer_(host.pointer(), device));
    return address.pointer() == host.pointer() ? DeviceAddress() : address;
  }
  // use_device_ptr on a zero-length member, which neither counts nor creates.
  void* base = host.pointer();
  void* begin = base;
  std::int64_t size = 0;
  auto type = static_cast<std::int64_t>(map_type::kReturnParameter |
                                        (std::uint64_t{1} << map_type::kMemberOfShift));
  enter_data_(nullptr, device, 1, &base, &begin, &size, &type, nullptr, nullptr);
  return DeviceAddress(base);
}

bool LlvmRuntime::read(int device, DeviceAddress address, std::span<std::byte> into) {
  return copy_(into.data(), address.pointer(), into.size(), 0, 0, host_device(), device) == 0;
}

const Site* LlvmRuntime::site_at(std::uintptr_t pc, const char* source) {
  const std::scoped_lock held(lock_named(LockName::llvm_strings));
  return strings_.site(pc, source);
}

int LlvmRuntime::resolve_device(std::int64_t device) const {
  if (device == kDefaultDevice) return default_device_ ? default_device_() : 0;
  return static_cast<int>(std::clamp<std::int64_t>(device, INT_MIN, INT_MAX));
}

void LlvmRuntime::add_user() {
  ++users_;
  host_device_ = -1;
}

void LlvmRuntime::drop_user() {
  host_device_ = -1;
  if (--users_ == 0 && dialect_.traits.resets_when_unused) session_->emit(event::RuntimeStopped{});
}

// The runtime prefers a GPU if the library has code for one.
void LlvmRuntime::before_registering(const Descriptor& descriptor) {
  const std::vector kinds = decode_library(descriptor, strings_).device_kinds;
  const auto cpus = std::ranges::count(kinds, "cpu");
  const bool has_only_cpu = cpus == std::ssize(kinds);
  if (!kinds.empty())
    session_->settle_level(*this, has_only_cpu || (cpus > 0 && rebuilt::program_is_rebuilt()));
}

void LlvmRuntime::register_library(const Descriptor& descriptor) {
  const Registration library = decode_library(descriptor, strings_);
  {
    const std::scoped_lock held(lock_named(LockName::llvm_strings));
    device_kinds_.insert(library.device_kinds.begin(), library.device_kinds.end());
  }
  if (library.unified_shared_memory) session_->emit(event::UnifiedMemoryRequired{});
  for (const Global& global : library.globals) session_->emit(event::GlobalRegistered{global});
  if (!library.understood) {
    session_->emit(event::GlobalsUnseen{});
    session_->leave_unchecked(
        missed_part_of_run("declare target variables, and not-present",
                           "the table of offload entries has a layout that mapsan does not know"));
  }
  add_user();
  follow_tasks();
  // A library that is loaded late may make persistent requests before its first construct.
  if (session_->options.level != Level::map && users_ > 1) follow_transfers();
  const bool has_cpu = std::ranges::count(library.device_kinds, "cpu") > 0;
  session_->emit(event::DevicesAvailable{has_cpu});
}

void LlvmRuntime::before_unregistering() {
  if (users_ != 1) return;
  session_->emit(event::WaitsAreOver{tasks::current(), tasks::has_company(tasks::current())});
  session_->emit(event::RuntimeStopping{});
}

void LlvmRuntime::unregister_library(const Descriptor& descriptor) {
  session_->emit(event::LibraryUnloaded{&descriptor});
  {
    const std::scoped_lock held(lock_named(LockName::llvm_strings));
    strings_.forget_addresses();
  }
  drop_user();
}

void LlvmRuntime::register_requirements(std::int64_t flags) {
  if (dialect_.traits.registers_requirements_by_call &&
      (static_cast<std::uint64_t>(flags) & kRequiresUnifiedSharedMemory) != 0) {
    session_->emit(event::UnifiedMemoryRequired{});
  }
}

}  // namespace mapsan::llvm
