// Flang compiles a kernel for the CPU device as it does for a GPU, with calls that only the libraries of
// GPUs define. This library is linked into the device's image, and runs each kernel on one thread.
#include <cstdint>

namespace {

// What libomp takes for an unknown place in the source.
struct Place {
  std::int32_t unused = 0, flags = 2, also_unused = 0, length = 0;
  const char* text = ";unknown;unknown;0;0;;";
};
constexpr Place kNowhere;

template <typename Index>
void run_loop(void (*body)(Index, void*), void* shared, Index count) {
  for (Index index = 0; index < count; ++index) body(index, shared);
}

}  // namespace

extern "C" {

// These are libomp's, which the host has loaded.
[[gnu::visibility("default")]] std::int32_t __kmpc_global_thread_num(const Place*);
[[gnu::visibility("default")]] void __kmpc_serialized_parallel(const Place*, std::int32_t);
[[gnu::visibility("default")]] void __kmpc_end_serialized_parallel(const Place*, std::int32_t);

// A barrier in the kernel must not wait for the host's team, so the kernel gets a team of its own.
std::int32_t __kmpc_target_init() {
  constexpr std::int32_t kRunTheBody = -1;
  __kmpc_serialized_parallel(&kNowhere, __kmpc_global_thread_num(&kNowhere));
  return kRunTheBody;
}

void __kmpc_target_deinit() {
  __kmpc_end_serialized_parallel(&kNowhere, __kmpc_global_thread_num(&kNowhere));
}

// Flang passes at most one argument, which holds all that the region shares.
void __kmpc_parallel_60(const Place* /*place*/, std::int32_t thread, std::int32_t /*condition*/,
                        std::int32_t /*threads*/, std::int32_t /*binding*/,
                        void (*region)(std::int32_t*, std::int32_t*, void*), void* /*wrapper*/,
                        void** arguments, std::int64_t count) {
  std::int32_t in_team = 0;
  region(&thread, &in_team, count > 0 ? arguments[0] : nullptr);
}

#define LOOP(name, Index)                                                                    \
  void name(const Place* /*place*/, void (*body)(Index, void*), void* shared, Index count) { \
    run_loop(body, shared, count);                                                           \
  }
#define LOOPS(name) LOOP(name##_4u, std::uint32_t) LOOP(name##_8u, std::uint64_t)
LOOPS(__kmpc_distribute_for_static_loop)
LOOPS(__kmpc_distribute_static_loop)
LOOPS(__kmpc_for_static_loop)

}  // extern "C"
