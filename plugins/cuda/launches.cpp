#include "plugins/cuda/launches.h"

#include <mutex>
#include <set>
#include <string_view>

#include "plugins/cuda/driver.h"
#include "plugins/gpu_plugin.h"

namespace mapsan::cuda {
namespace {

struct State {
  KernelObserver* observer = nullptr;
  std::mutex mutex;
  // The constructors of declare-target objects, which are launched from within a construct.
  std::set<CUfunction> helpers;
};

State& state() {
  static auto* const kState = new State;
  return *kState;
}

CUresult find_kernel(CUfunction* found, CUmodule module, const char* name) {
  const CUresult result = driver.find_kernel(found, module, name);
  if (result != CUDA_SUCCESS) return result;
  const std::string_view text = name;
  const std::scoped_lock held(state().mutex);
  if (text.starts_with("nvptx$device$") || text.ends_with("_ctor") || text.ends_with("_dtor")) {
    state().helpers.insert(*found);
  } else {
    state().helpers.erase(*found);
  }
  return result;
}

bool is_helper(CUfunction kernel) {
  const std::scoped_lock held(state().mutex);
  return state().helpers.contains(kernel);
}

CUresult launch(CUfunction kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared,
                CUstream stream, void** parameters, void** extra) {
  KernelObserver& observer = *state().observer;
  const auto observed = is_helper(kernel) ? std::nullopt : observer.launch();
  // An error stays with the context, so the runtime meets it when it waits for the stream itself.
  const auto await = [&] {
    return !observed->reads_contents || driver.synchronise(stream) == CUDA_SUCCESS;
  };
  const bool started = observed && await();
  if (started) observer.kernel_starts(nullptr);
  const CUresult result = driver.launch(kernel, grid_x, grid_y, grid_z, block_x, block_y, block_z,
                                        shared, stream, parameters, extra);
  if (started && await()) observer.kernel_ends();
  return result;
}

}  // namespace

void intercept_launches(KernelObserver& observer) {
  state().observer = &observer;
  redirect_runtimes("libomptarget", "cuModuleGetFunction",
                    reinterpret_cast<void*>(driver.find_kernel),
                    reinterpret_cast<void*>(find_kernel));
  redirect_runtimes("libomptarget", "cuLaunchKernel", reinterpret_cast<void*>(driver.launch),
                    reinterpret_cast<void*>(launch));
}

}  // namespace mapsan::cuda
