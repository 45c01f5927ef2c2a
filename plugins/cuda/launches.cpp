#include "plugins/cuda/launches.h"

#include <atomic>
#include <mutex>
#include <set>
#include <string_view>

#include "plugins/cuda/driver.h"
#include "plugins/gpu_plugin.h"
#include "process/plugin_lock.h"

namespace mapsan::cuda {
namespace {

struct State {
  std::atomic<KernelObserver*> observer = nullptr;
  std::set<CUfunction> unobserved;
};

State& state() {
  static auto* const kState = new State;
  return *kState;
}

// The constructors of declare-target objects are launched from within a construct.
bool is_helper(std::string_view name) {
  return name.starts_with("nvptx$device$") || name.ends_with("_ctor") || name.ends_with("_dtor");
}

// Up to LLVM 19 the thread that launches a kernel also serves its calls of the C library, such as
// printf. To wait for that kernel before the runtime does is to wait for ever.
bool calls_the_host(CUmodule module) {
  const OwnCalls calls;
  CUdeviceptr client = 0;
  std::size_t size = 0;
  return driver.find_variable(&client, &size, module, "__llvm_libc_rpc_client") == CUDA_SUCCESS;
}

CUresult find_kernel(CUfunction* found, CUmodule module, const char* name) {
  const CUresult result = driver.find_kernel(found, module, name);
  if (result != CUDA_SUCCESS) return result;
  const bool unobserved = is_helper(name) || calls_the_host(module);
  const std::scoped_lock held(*plugin_lock);
  if (unobserved) {
    state().unobserved.insert(*found);
  } else {
    state().unobserved.erase(*found);
  }
  return result;
}

bool is_observed(CUfunction kernel) {
  const std::scoped_lock held(*plugin_lock);
  return !state().unobserved.contains(kernel);
}

template <typename Launch>
CUresult observe(CUfunction kernel, CUstream stream, const Launch& launch) {
  KernelObserver& observer = *state().observer;
  const auto observed = is_observed(kernel) ? observer.launch() : std::nullopt;
  // An error stays with the context, so the runtime meets it when it waits for the stream itself.
  const auto await = [&] {
    return !observed->reads_contents || driver.synchronise(stream) == CUDA_SUCCESS;
  };
  const bool started = observed && await();
  if (started) observer.kernel_starts(nullptr);
  const CUresult result = launch();
  if (started && await()) observer.kernel_ends();
  return result;
}

CUresult launch(CUfunction kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared,
                CUstream stream, void** parameters, void** extra) {
  return observe(kernel, stream, [&] {
    return driver.launch(kernel, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared, stream,
                         parameters, extra);
  });
}

CUresult launch_configured(const CUlaunchConfig* config, CUfunction kernel, void** parameters,
                           void** extra) {
  return observe(kernel, config->hStream,
                 [&] { return driver.launch_configured(config, kernel, parameters, extra); });
}

}  // namespace

void intercept_launches(KernelObserver& observer) {
  state().observer = &observer;
  redirect_runtimes(is_llvm_offload_runtime, "cuModuleGetFunction",
                    reinterpret_cast<void*>(driver.find_kernel),
                    reinterpret_cast<void*>(find_kernel));
  redirect_runtimes(is_llvm_offload_runtime, "cuLaunchKernel",
                    reinterpret_cast<void*>(driver.launch), reinterpret_cast<void*>(launch));
  if (!driver.launch_configured) return;
  redirect_runtimes(is_llvm_offload_runtime, "cuLaunchKernelEx",
                    reinterpret_cast<void*>(driver.launch_configured),
                    reinterpret_cast<void*>(launch_configured));
}

}  // namespace mapsan::cuda
