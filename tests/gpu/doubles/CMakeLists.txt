# Test doubles of the GPU drivers and of a newer libgomp. A test puts their folders on LD_LIBRARY_PATH.
enable_language(C)
find_package(Threads REQUIRED)

function(add_double target folder file)
  add_library(${target} SHARED ${ARGN})
  set_target_properties(${target} PROPERTIES
    PREFIX "" OUTPUT_NAME ${file} SUFFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/${folder}
    C_STANDARD 23 C_VISIBILITY_PRESET default)
  target_compile_definitions(${target} PRIVATE _GNU_SOURCE)
  target_compile_options(${target} PRIVATE -Wall -Wextra -fno-strict-aliasing)
  target_link_libraries(${target} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
  # The CUDA double keeps a pointer into the CUPTI double, and may leave a signal handler behind.
  target_link_options(${target} PRIVATE LINKER:-z,nodelete)
endfunction()

if(MAPSAN_CUDA_INCLUDE)
  add_double(cuda_double cuda libcuda.so.1
    cuda.c cuda_kernels.c cuda_memory.c cuda_streams.c cuda_unsupported.c host_code.c memory.c)
  target_include_directories(cuda_double SYSTEM PUBLIC ${MAPSAN_CUDA_INCLUDE})
endif()

if(MAPSAN_CUDA_INCLUDE AND MAPSAN_CUPTI_INCLUDE)
  target_sources(cuda_double PRIVATE cuda_trace.c)
  target_compile_definitions(cuda_double PUBLIC WITH_CUPTI)
  target_include_directories(cuda_double SYSTEM PUBLIC ${MAPSAN_CUPTI_INCLUDE})
  # CUPTI's soname has the toolkit's major version.
  add_custom_target(cupti_double)
  foreach(major 12 13)
    add_double(cupti_double_${major} cuda libcupti.so.${major} cupti.c)
    target_compile_definitions(cupti_double_${major} PRIVATE MAJOR=${major})
    target_link_libraries(cupti_double_${major} PRIVATE cuda_double)
    add_dependencies(cupti_double cupti_double_${major})
  endforeach()
endif()

if(MAPSAN_HSA_INCLUDE)
  add_double(hsa_double hsa libhsa-runtime64.so.1 hsa.c memory.c)
  target_include_directories(hsa_double SYSTEM PUBLIC ${MAPSAN_HSA_INCLUDE} ${MAPSAN_HSA_INCLUDE}/hsa)
  add_double(gomp_hsa_plugin hsa libgomp-plugin-gcn.so.1 gomp_hsa_plugin.c)
  target_link_libraries(gomp_hsa_plugin PRIVATE hsa_double)
  add_double(newer_gomp_double newer-gomp libgomp.so.1 gomp.c)
  add_double(newer_gomp_hsa_plugin newer-gomp libgomp-plugin-gcn.so.1 gomp_hsa_plugin.c)
  target_compile_definitions(newer_gomp_hsa_plugin PRIVATE FOR_NEWER_LIBGOMP)
  target_link_libraries(newer_gomp_hsa_plugin PRIVATE hsa_double)
endif()
