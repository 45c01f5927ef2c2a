#include "plugins/cuda/driver.h"

#include "process/modules.h"

namespace mapsan::cuda {

bool Driver::load() {
  const std::optional<LoadedModule> module = find_library(Library::cuda_driver);
  library = module ? open_library(*module) : nullptr;
  if (!library) return false;
  bind(launch_configured, library, "cuLaunchKernelEx");
  return bind(version, library, "cuDriverGetVersion") &&
         bind(pointer_attribute, library, "cuPointerGetAttribute") &&
         bind(pointer_attributes, library, "cuPointerGetAttributes") &&
         bind(device_of, library, "cuDeviceGet") &&
         bind(device_attribute, library, "cuDeviceGetAttribute") &&
         bind(push_context, library, "cuCtxPushCurrent_v2") &&
         bind(pop_context, library, "cuCtxPopCurrent_v2") &&
         bind(copy_to_host, library, "cuMemcpyDtoHAsync_v2") &&
         bind(copy_to_device, library, "cuMemcpyHtoDAsync_v2") &&
         bind(synchronise, library, "cuStreamSynchronize") &&
         bind(allocate, library, "cuMemAlloc_v2") && bind(launch, library, "cuLaunchKernel") &&
         bind(find_kernel, library, "cuModuleGetFunction") &&
         bind(find_variable, library, "cuModuleGetGlobal_v2");
}

}  // namespace mapsan::cuda
