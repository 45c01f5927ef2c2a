set(MAPSAN_LLVM_VERSIONS "" CACHE STRING "The LLVM versions to test against, oldest first")
if(NOT MAPSAN_LLVM_VERSIONS)
  message(FATAL_ERROR "The tests need MAPSAN_LLVM_VERSIONS; scripts/test.sh sets it")
endif()
list(GET MAPSAN_LLVM_VERSIONS -1 newest)
set(with_llvm ${PROJECT_SOURCE_DIR}/scripts/with-llvm.sh)
find_program(MAPSAN_LIT lit HINTS /usr/lib/llvm-${newest}/bin REQUIRED)
find_program(MAPSAN_FILE_CHECK FileCheck HINTS /usr/lib/llvm-${newest}/bin REQUIRED)
cmake_path(GET MAPSAN_FILE_CHECK PARENT_PATH llvm_tools)
set(toolchains /opt/mapsan-llvm)
if(DEFINED ENV{MAPSAN_LLVM_ROOT})
  set(toolchains $ENV{MAPSAN_LLVM_ROOT})
endif()
# The libgomp of a GCC that is built without offloading, as conda-forge's is, loads no test device.
execute_process(COMMAND gcc -v ERROR_VARIABLE about_gcc)
string(REGEX MATCH enable-offload-targets gcc_offloads "${about_gcc}")
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/bin)

# The tests may include anything.
include_directories(${PROJECT_SOURCE_DIR})

find_package(GTest REQUIRED)
file(GLOB_RECURSE unit_sources CONFIGURE_DEPENDS unit/*.cpp)
add_executable(unit ${unit_sources})
target_link_libraries(unit PRIVATE mapsan_interpose GTest::gtest_main)
# Under ASan, Abseil checks its iterators and needs to log.
target_link_libraries(unit PRIVATE absl::raw_logging_internal)
target_compile_options(unit PRIVATE -O0)
target_precompile_headers(unit PRIVATE <gtest/gtest.h> <absl/container/btree_map.h> <ranges> <variant>)
add_test(NAME unit COMMAND unit)
set_tests_properties(unit PROPERTIES TIMEOUT 600)

add_test(NAME includes COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/includes.py ${PROJECT_BINARY_DIR})

add_executable(differential
  differential/generator.cpp
  differential/main.cpp
  differential/oracle.cpp)
target_link_libraries(differential PRIVATE mapsan_interpose ${CMAKE_DL_LIBS})
target_compile_options(differential PRIVATE -O0)
target_link_options(differential PRIVATE LINKER:--export-dynamic-symbol=__tgt_register_lib)

enable_language(C)
add_library(gomp_test_device MODULE gomp/plugin.c)
set_target_properties(gomp_test_device PROPERTIES
  OUTPUT_NAME gomp-plugin-nvptx SUFFIX .so.1 LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/gomp)

add_executable(differential_gomp differential/gomp/main.cpp)
target_link_libraries(differential_gomp PRIVATE mapsan_interpose gomp)
target_compile_options(differential_gomp PRIVATE -O0)
if(gcc_offloads)
  add_test(NAME differential-gcc COMMAND differential_gomp 1 1000 openmp)
  add_test(NAME differential-openacc COMMAND differential_gomp 1 300 openacc)
  add_test(NAME differential-mixed COMMAND differential_gomp 1 300 mixed)
  set_tests_properties(differential-gcc differential-openacc differential-mixed PROPERTIES
    ENVIRONMENT LD_LIBRARY_PATH=$<TARGET_FILE_DIR:gomp_test_device> TIMEOUT 600)
  add_test(NAME differential-specification
    COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/differential/gomp/specification.py $<TARGET_FILE:mapsan> gfortran
      $<TARGET_FILE_DIR:gomp_test_device>)
endif()

# Scripts build these with clang; the target is for clang-tidy.
add_library(linted OBJECT EXCLUDE_FROM_ALL bench/workloads.cpp fuzz/parsers.cpp)
target_link_libraries(linted PRIVATE mapsan_common)
target_compile_options(linted PRIVATE -fopenmp)
set_target_properties(linted PROPERTIES UNITY_BUILD OFF)

# Containers and virtual machines may forbid them; the tests that need them are then left out.
try_run(watchpoints_refused compiled ${CMAKE_CURRENT_BINARY_DIR} ${CMAKE_CURRENT_SOURCE_DIR}/watchpoints.c)
set(watchpoints no)
if(watchpoints_refused EQUAL 0 AND TARGET mapsan_traps)
  set(watchpoints yes)
  add_test(NAME mutation
    COMMAND ${with_llvm} ${newest} python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/mutation/run.py $<TARGET_FILE:mapsan> 40)
  add_test(NAME generated-plain COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/generated/run.py
    $<TARGET_FILE:mapsan> 0 400 gcc --plain --jobs 1)
  set_tests_properties(mutation generated-plain PROPERTIES TIMEOUT 600 LABELS more)
endif()

set(lit ${MAPSAN_LIT} -v -j1 -Dbuild=${PROJECT_BINARY_DIR} -Dtools=${llvm_tools} -Dwatchpoints=${watchpoints}
  -Dcuda=${MAPSAN_CUDA_INCLUDE} ${CMAKE_CURRENT_SOURCE_DIR}/lit)

# scripts/test-more.sh runs the tests with the label "more", and scripts/test.sh the others.
foreach(version IN LISTS MAPSAN_LLVM_VERSIONS)
  add_test(NAME differential-${version}
    COMMAND ${PROJECT_SOURCE_DIR}/scripts/differential.sh ${PROJECT_BINARY_DIR} ${version} 200)
  add_test(NAME lit-${version} COMMAND ${with_llvm} ${version} ${lit} -Dllvm=${version})
  set_tests_properties(differential-${version} lit-${version} PROPERTIES TIMEOUT 900)
  set_tests_properties(lit-${version} PROPERTIES COST 500)
  if(NOT version EQUAL newest)
    set_tests_properties(differential-${version} lit-${version} PROPERTIES LABELS more)
    # These slow tests depend on how the CPU device is built, of which 14 and 19 have the two older kinds.
    if(NOT version MATCHES "^(14|19)$")
      set_tests_properties(lit-${version} PROPERTIES ENVIRONMENT LIT_FILTER_OUT=existing/)
    endif()
  endif()
endforeach()

add_subdirectory(gpu)
set(gcc_modes host virtual)
if(gcc_offloads)
  list(APPEND gcc_modes device)
  if(TARGET cupti_double)
    list(APPEND gcc_modes cuda)
  endif()
  if(TARGET hsa_double)
    list(APPEND gcc_modes hsa)
  endif()
endif()
foreach(mode IN LISTS gcc_modes)
  add_test(NAME lit-gcc-${mode} COMMAND ${lit} -Dgcc=${mode})
  set_tests_properties(lit-gcc-${mode} PROPERTIES TIMEOUT 900)
endforeach()
if(EXISTS ${toolchains}/gcc-11/complete)
  foreach(mode host virtual)
    add_test(NAME lit-gcc-11-${mode} COMMAND ${lit} -Dgcc=${mode})
    set_tests_properties(lit-gcc-11-${mode} PROPERTIES TIMEOUT 900 LABELS more
      ENVIRONMENT_MODIFICATION PATH=path_list_prepend:${toolchains}/gcc-11/bin)
  endforeach()
endif()

file(GLOB modules CONFIGURE_DEPENDS e2e/test_*.py)
foreach(module IN LISTS modules)
  cmake_path(GET module STEM module)
  string(REGEX REPLACE "^test_" e2e- name ${module})
  add_test(NAME ${name} COMMAND ${with_llvm} ${newest} python3 -B -m unittest ${module}
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/e2e)
  set_tests_properties(${name} PROPERTIES TIMEOUT 900
    ENVIRONMENT "MAPSAN_BUILD=${PROJECT_BINARY_DIR};WATCHPOINTS=${watchpoints}")
endforeach()
set_tests_properties(e2e-mpi_5 e2e-gcc_versions e2e-identity e2e-scale PROPERTIES LABELS more)

set(generated python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/generated/run.py $<TARGET_FILE:mapsan>)
add_test(NAME generated-gcc COMMAND ${generated} 0 200 gcc --jobs 1)
add_test(NAME generated-${newest} COMMAND ${with_llvm} ${newest} ${generated} 200 200 clang --jobs 1)
set_tests_properties(generated-gcc generated-${newest} PROPERTIES TIMEOUT 600 LABELS more)

set(order python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/order/run.py $<TARGET_FILE:mapsan> 1)
add_test(NAME order-gcc COMMAND ${order} 1000 gcc -foffload=disable)
add_test(NAME order-${newest}
  COMMAND ${with_llvm} ${newest} ${order} 100 clang -fopenmp-version=51
    -fopenmp-targets=${host_triple})
set_tests_properties(order-gcc PROPERTIES ENVIRONMENT MAPSAN_OPTIONS=device=virtual)
set_tests_properties(order-gcc order-${newest} PROPERTIES TIMEOUT 600 LABELS more)
