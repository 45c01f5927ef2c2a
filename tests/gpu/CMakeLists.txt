set(CMAKE_UNITY_BUILD OFF)
add_subdirectory(doubles)

function(plugin_test kind)
  add_executable(${kind}_test ${kind}_test.cpp)
  target_link_libraries(${kind}_test PRIVATE mapsan_common GTest::gtest_main ${CMAKE_DL_LIBS} ${ARGN})
  target_compile_definitions(${kind}_test PRIVATE PLUGIN="$<TARGET_FILE:mapsan_${kind}>")
  target_compile_options(${kind}_test PRIVATE -O0)
  add_dependencies(${kind}_test mapsan_${kind})
endfunction()

if(MAPSAN_CUDA_INCLUDE)
  add_library(launcher SHARED launcher.c)
  set_target_properties(launcher PROPERTIES OUTPUT_NAME omptarget-double C_VISIBILITY_PRESET default
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  target_link_libraries(launcher PRIVATE cuda_double ${CMAKE_DL_LIBS})
  plugin_test(cuda cuda_double launcher)
  add_test(NAME cuda-plugin COMMAND cuda_test)
  set_tests_properties(cuda-plugin PROPERTIES
    ENVIRONMENT "DOUBLE_PAGEABLE=1;DOUBLE_DRIVER_VERSION=13000;LD_LIBRARY_PATH=${PROJECT_BINARY_DIR}/tests/cuda")
  add_test(NAME cuda-plugin-driver-12 COMMAND cuda_test --gtest_filter=-*OfCuda13*)
  set_tests_properties(cuda-plugin-driver-12 PROPERTIES
    ENVIRONMENT "DOUBLE_PAGEABLE=1;DOUBLE_DRIVER_VERSION=12090;LD_LIBRARY_PATH=${PROJECT_BINARY_DIR}/tests/cuda")
endif()

if(MAPSAN_HSA_INCLUDE)
  plugin_test(hsa hsa_double)
  add_test(NAME hsa-plugin COMMAND hsa_test --gtest_filter=Hsa.*)
  add_test(NAME hsa-plugin-xnack COMMAND hsa_test --gtest_filter=HsaWithXnack.*)
  set_tests_properties(hsa-plugin-xnack PROPERTIES ENVIRONMENT HSA_XNACK=1)
  find_library(real_hsa hsa-runtime64 REQUIRED PATHS ENV ROCM_PATH /opt/rocm PATH_SUFFIXES lib)
  add_test(NAME hsa-plugin-real-library COMMAND hsa_test --gtest_filter=RealHsa.*)
  set_tests_properties(hsa-plugin-real-library PROPERTIES ENVIRONMENT LD_PRELOAD=${real_hsa})
endif()
