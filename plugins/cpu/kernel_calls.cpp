#include "plugins/cpu/kernel_calls.h"

#include <dlfcn.h>

#include <algorithm>
#include <boost/unordered/unordered_flat_map.hpp>
#include <cstdarg>
#include <mutex>
#include <vector>

#include "plugins/cpu/thunks.h"
#include "process/imports.h"
#include "process/plugin_lock.h"

namespace mapsan::cpu {
namespace {

struct Image {
  LoadedModule module;
  int ordinal;
};

struct State {
  KernelObserver* observer = nullptr;
  void (*ffi_call)(void*, void*, void*, void**) = nullptr;
  void* (*find_through_llvm)(void*, const char*) = nullptr;
  void* (*find_through_libc)(void*, const char*) = nullptr;

  std::vector<Image> images;
  boost::unordered_flat_map<const void*, bool> is_kernel;
  boost::unordered_flat_map<const void*, void*> thunks;
};

// Never destroyed: kernels may run from static destructors.
State& state() {
  static auto* const kState = new State;
  return *kState;
}

// Up to LLVM 18 the constructors of declare-target objects are launched like kernels.
bool note_kernel(const void* code, int ordinal) {
  {
    const std::scoped_lock held(*plugin_lock);
    const auto known = state().is_kernel.find(code);
    if (known != state().is_kernel.end()) return known->second;
  }
  Dl_info info{};
  const std::string_view name = dladdr(code, &info) != 0 && info.dli_sname ? info.dli_sname : "";
  const std::optional<LoadedModule> module = module_holding(code);
  const std::scoped_lock held(*plugin_lock);
  if (module) {
    std::erase_if(state().images,
                  [&](const Image& old) { return old.module.begin == module->begin; });
    state().images.push_back({*module, ordinal});
  }
  return state().is_kernel[code] = !name.ends_with("_ctor") && !name.ends_with("_dtor");
}

template <typename Call>
void observe(const void* code, const std::optional<KernelObserver::Launch>& launch,
             const Call& call) {
  const bool observed = launch && note_kernel(code, launch->ordinal);
  if (observed) state().observer->kernel_starts(code);
  call();
  if (observed) state().observer->kernel_ends();
}

void call_through_ffi(void* signature, void* code, void* result, void** arguments) {
  observe(code, state().observer->launch(),
          [&] { state().ffi_call(signature, code, result, arguments); });
}

void enter_kernel(double code_bits, ...) {  // NOLINT(modernize-avoid-variadic-functions)
  constexpr std::size_t kWithoutLaunch = 256;
  void* code = std::bit_cast<void*>(code_bits);
  const std::optional<KernelObserver::Launch> launch = state().observer->launch();
  std::va_list arguments;
  va_start(arguments, code_bits);
  observe(code, launch,
          [&] { call_kernel(code, arguments, launch ? launch->parameters : kWithoutLaunch); });
  va_end(arguments);
}

// What the runtime gets in place of a symbol that it has looked up.
void* wrap_if_kernel(void* found, const char* name) {
  Dl_info info{};
  void* entry = nullptr;
  if (!found || !std::string_view(name).starts_with("__omp_offloading_") ||
      dladdr1(found, &info, &entry, RTLD_DL_SYMENT) == 0 || !entry ||
      ELF64_ST_TYPE(static_cast<const ElfW(Sym)*>(entry)->st_info) != STT_FUNC) {
    return found;
  }
  const std::scoped_lock held(*plugin_lock);
  // The address may be that of a kernel in an image since unloaded.
  state().is_kernel.erase(found);
  void*& thunk = state().thunks[found];
  // Without a thunk the kernel runs unobserved.
  if (!thunk) thunk = make_thunk(found, enter_kernel);
  return thunk ? thunk : found;
}

void* find_through_llvm(void* library, const char* name) {
  return wrap_if_kernel(state().find_through_llvm(library, name), name);
}

void* find_through_libc(void* library, const char* name) {
  return wrap_if_kernel(state().find_through_libc(library, name), name);
}

// Redirects the module's import, once the function that it would have called is known.
template <typename Function>
bool redirect(const LoadedModule& module, const char* name, Function*& real,
              Function* replacement) {
  if (!real) {
    void* handle = dlopen(module.path, RTLD_LAZY | RTLD_NOLOAD);
    real = reinterpret_cast<Function*>(handle ? dlsym(handle, name) : nullptr);
    if (handle) dlclose(handle);
    dlerror();
  }
  return real && redirect_import(module, name, reinterpret_cast<void*>(replacement));
}

}  // namespace

void intercept_kernel_calls(KernelObserver& observer) {
  state().observer = &observer;
  for (const LoadedModule& module : loaded_modules()) {
    if (!is_cpu_device_runtime(module.library())) continue;
    if (redirect(module, "ffi_call", state().ffi_call, call_through_ffi)) continue;
    // A runtime that has LLVM's support library linked into it calls dlsym itself.
    if (!redirect(module, "_ZN4llvm3sys14DynamicLibrary18getAddressOfSymbolEPKc",
                  state().find_through_llvm, find_through_llvm)) {
      redirect(module, "dlsym", state().find_through_libc, find_through_libc);
    }
  }
}

std::optional<int> image_holding(std::uintptr_t address) {
  const std::scoped_lock held(*plugin_lock);
  for (const Image& image : state().images) {
    if (image.module.contains(address)) return image.ordinal;
  }
  return {};
}

}  // namespace mapsan::cpu
