#pragma once

#include <cuda.h>

#include <utility>

namespace mapsan::cuda {

// The functions of the libcuda that the program has loaded, in the versions that cuda.h names.
struct Driver {
  bool load();

  void* library = nullptr;
  decltype(&cuDriverGetVersion) version = nullptr;
  decltype(&cuPointerGetAttribute) pointer_attribute = nullptr;
  decltype(&cuPointerGetAttributes) pointer_attributes = nullptr;
  decltype(&cuDeviceGet) device_of = nullptr;
  decltype(&cuDeviceGetAttribute) device_attribute = nullptr;
  decltype(&cuCtxPushCurrent) push_context = nullptr;
  decltype(&cuCtxPopCurrent) pop_context = nullptr;
  decltype(&cuMemcpyDtoHAsync) copy_to_host = nullptr;
  decltype(&cuMemcpyHtoDAsync) copy_to_device = nullptr;
  decltype(&cuStreamSynchronize) synchronise = nullptr;
  decltype(&cuMemAlloc) allocate = nullptr;
  decltype(&cuLaunchKernel) launch = nullptr;
  // Null before CUDA 11.8.
  decltype(&cuLaunchKernelEx) launch_configured = nullptr;
  decltype(&cuModuleGetFunction) find_kernel = nullptr;
  decltype(&cuModuleGetGlobal) find_variable = nullptr;
};
inline constinit Driver driver;

// Set while this thread is in a call of the plugin's own, or in a callback from CUPTI. The first
// must not be observed, and from the second the driver must not be called.
inline constinit thread_local bool driver_in_use = false;

// Claims the driver for the plugin's own calls, and makes a context current for as long.
class OwnCalls {
 public:
  explicit OwnCalls(CUcontext context = nullptr)
      : outer_(std::exchange(driver_in_use, true)),
        pushed_(context && !outer_ && driver.push_context(context) == CUDA_SUCCESS),
        usable_(!outer_ && (pushed_ || !context)) {}
  ~OwnCalls() {
    CUcontext popped = nullptr;
    if (pushed_) driver.pop_context(&popped);
    driver_in_use = outer_;
  }
  OwnCalls(const OwnCalls&) = delete;
  OwnCalls& operator=(const OwnCalls&) = delete;

  explicit operator bool() const { return usable_; }

 private:
  bool outer_;
  bool pushed_;
  bool usable_;
};

}  // namespace mapsan::cuda
