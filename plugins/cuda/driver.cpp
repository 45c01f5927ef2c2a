#include "plugins/cuda/driver.h"

#include <dlfcn.h>

#include "plugins/modules.h"

namespace mapsan::cuda {

bool Driver::load() {
  library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  return library && bind(pointer_attribute, library, "cuPointerGetAttribute") &&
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
