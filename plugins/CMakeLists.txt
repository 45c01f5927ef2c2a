mapsan_folder(USES observe options SOURCES
  gpu_plugin.cpp
  loader.cpp
  virtual/arguments.cpp
  virtual/device.cpp
  virtual/devices.cpp
  virtual/exchanges.cpp
  virtual/variable_use.cpp)

mapsan_module(cpu cpu/kernel_calls.cpp cpu/plugin.cpp cpu/thunks.cpp)
target_link_libraries(mapsan_cpu PRIVATE mapsan_plugins)
if(TARGET mapsan_traps)
  target_sources(mapsan_cpu PRIVATE cpu/kernel_reader.cpp cpu/operand_address.cpp cpu/pointer_flow.cpp)
  target_link_libraries(mapsan_cpu PRIVATE Zydis::Zydis)
  target_compile_definitions(mapsan_cpu PRIVATE MAPSAN_HAS_DECODER)
endif()

# The GPUs' plugins need their vendors' headers only, and are left out without them.
set(cuda_roots ENV CUDA_HOME ENV CUDA_PATH /usr/local/cuda /opt/mapsan-cuda)
set(cuda_folders include extras/CUPTI/include targets/${CMAKE_SYSTEM_PROCESSOR}-linux/include
  targets/sbsa-linux/include)
find_path(MAPSAN_CUDA_INCLUDE cuda.h PATHS ${cuda_roots} PATH_SUFFIXES ${cuda_folders})
find_path(MAPSAN_CUPTI_INCLUDE cupti.h PATHS ${cuda_roots} PATH_SUFFIXES ${cuda_folders})
find_path(MAPSAN_HSA_INCLUDE hsa/hsa_ext_amd.h PATHS ENV ROCM_PATH /opt/rocm PATH_SUFFIXES include)
if(MAPSAN_CUDA_INCLUDE)
  mapsan_module(cuda
    cuda/driver.cpp
    cuda/launches.cpp
    cuda/plugin.cpp
    cuda/tracing.cpp)
  target_include_directories(mapsan_cuda SYSTEM PRIVATE ${MAPSAN_CUDA_INCLUDE})
  target_link_libraries(mapsan_cuda PRIVATE mapsan_plugins)
  if(MAPSAN_CUPTI_INCLUDE)
    target_include_directories(mapsan_cuda SYSTEM PRIVATE ${MAPSAN_CUPTI_INCLUDE})
    target_sources(mapsan_cuda PRIVATE cuda/cupti_files.cpp cuda/traced_calls.cpp)
    target_compile_definitions(mapsan_cuda PRIVATE MAPSAN_HAS_CUPTI)
  endif()
endif()
if(MAPSAN_HSA_INCLUDE)
  mapsan_module(hsa hsa/plugin.cpp)
  target_include_directories(mapsan_hsa SYSTEM PRIVATE ${MAPSAN_HSA_INCLUDE})
  target_link_libraries(mapsan_hsa PRIVATE mapsan_plugins)
endif()
