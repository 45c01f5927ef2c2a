// Registration of device images, and the calls that mappers make.
#include "interpose/hook.h"
#include "interpose/llvm/decode.h"
#include "interpose/llvm/runtime.h"

using mapsan::llvm::Descriptor;
using mapsan::llvm::LlvmRuntime;

namespace {

// Forwards, then tells the runtime's adapter, which exists before the runtime has done anything.
template <typename Tell, typename... Arguments>
void forward_and_tell(const Tell& tell, void (*real)(Arguments...), Arguments... arguments) {
  if (!real) return;
  LlvmRuntime* runtime = mapsan::inside_hook ? nullptr : LlvmRuntime::get();
  mapsan::HookScope scope;
  scope.forward([&] { return real(arguments...), 0; });
  if (runtime) tell(*runtime);
}

}  // namespace

MAPSAN_HOOK void __tgt_register_lib(const Descriptor* descriptor) {
  if (LlvmRuntime* runtime = mapsan::inside_hook ? nullptr : LlvmRuntime::get()) {
    const mapsan::HookScope scope;
    runtime->before_registering(*descriptor);
  }
  forward_and_tell([&](LlvmRuntime& runtime) { runtime.register_library(*descriptor); },
                   MAPSAN_NEXT(__tgt_register_lib), descriptor);
}

MAPSAN_HOOK void __tgt_unregister_lib(const Descriptor* descriptor) {
  if (LlvmRuntime* runtime = mapsan::inside_hook ? nullptr : LlvmRuntime::get()) {
    const mapsan::HookScope scope;
    runtime->before_unregistering();
  }
  forward_and_tell([&](LlvmRuntime& runtime) { runtime.unregister_library(*descriptor); },
                   MAPSAN_NEXT(__tgt_unregister_lib), descriptor);
}

MAPSAN_HOOK void __tgt_register_requires(std::int64_t flags) {
  forward_and_tell([&](LlvmRuntime& runtime) { runtime.register_requirements(flags); },
                   MAPSAN_NEXT(__tgt_register_requires), flags);
}

MAPSAN_HOOK void __tgt_rtl_init() {
  forward_and_tell([](LlvmRuntime& runtime) { runtime.add_user(); }, MAPSAN_NEXT(__tgt_rtl_init));
}

MAPSAN_HOOK void __tgt_rtl_deinit() {
  forward_and_tell([](LlvmRuntime& runtime) { runtime.drop_user(); },
                   MAPSAN_NEXT(__tgt_rtl_deinit));
}

MAPSAN_HOOK void __tgt_push_mapper_component(void* handle, void* base, void* begin,
                                             std::int64_t size, std::int64_t type,
                                             const char* name) {
  if (auto* components = mapsan::llvm::own_components(handle)) {
    components->push_back({base, begin, size, type, name});
  } else if (const auto real = MAPSAN_NEXT(__tgt_push_mapper_component)) {
    real(handle, base, begin, size, type, name);
  }
}

MAPSAN_HOOK std::int64_t __tgt_mapper_num_components(void* handle) {
  if (const auto* components = mapsan::llvm::own_components(handle)) return std::ssize(*components);
  const auto real = MAPSAN_NEXT(__tgt_mapper_num_components);
  return real ? real(handle) : 0;
}
