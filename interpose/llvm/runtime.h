#pragma once

#include <atomic>
#include <cstdint>
#include <set>
#include <string>

#include "interpose/llvm/abi.h"
#include "interpose/llvm/strings.h"
#include "interpose/runtime.h"
#include "interpose/session.h"
#include "plugins/modules.h"

namespace mapsan::llvm {

// The libomptarget in this process.
class LlvmRuntime final : public Runtime {
 public:
  // Null if none is loaded. The first call that finds one starts the session.
  static LlvmRuntime* get();

  [[nodiscard]] std::string name() const override;
  std::string device_kind() override;
  [[nodiscard]] Environment environment() const override;
  int host_device() override;
  bool offloads() override;
  void switch_off_pool() override;
  DeviceAddress device_address(int device, HostAddress host) override;

  [[nodiscard]] Session& session() const { return *session_; }
  Strings& strings() { return strings_; }
  // Whether a function that a hook forwards to belongs to another OpenMP runtime instead.
  [[nodiscard]] static bool is_foreign(const void* function);
  [[nodiscard]] int resolve_device(std::int64_t device) const;

  // The runtime lives while it has users: registered libraries, and callers of __tgt_rtl_init.
  void add_user();
  void drop_user();
  void register_library(const Descriptor& descriptor);
  void before_unregistering();
  void unregister_library(const Descriptor& descriptor);
  void register_requirements(std::int64_t flags);

 private:
  LlvmRuntime(const LoadedModule& module, void* handle);
  void start();

  // 0 if the library does not say.
  int version_;
  const Traits& traits_;
  int (*count_devices_)();
  int (*default_device_)();
  int (*offload_policy_)();
  void* (*mapped_pointer_)(const void*, int);
  void (*enter_data_)(const Ident*, std::int64_t, std::int32_t, void**, void**, std::int64_t*,
                      std::int64_t*, const char**, Mapper*);
  Session* session_ = nullptr;
  Strings strings_;
  std::set<std::string_view> device_kinds_;
  std::atomic<int> host_device_ = -1;
  std::atomic<int> users_ = 0;
};

// The definition that a hook hides, or null. RTLD_NEXT misses a runtime that came with RTLD_LOCAL.
void* next_definition(const char* name);

// Looks it up once, but again each time while there is none: the runtime may be loaded later.
template <auto Hook>
decltype(Hook) next(const char* name) {
  static std::atomic<void*> known = nullptr;
  void* found = known.load(std::memory_order_relaxed);
  if (!found) {
    found = next_definition(name);
    known.store(found, std::memory_order_relaxed);
  }
  return reinterpret_cast<decltype(Hook)>(found);
}

#define MAPSAN_NEXT(hook) ::mapsan::llvm::next<&(hook)>(#hook)

}  // namespace mapsan::llvm
