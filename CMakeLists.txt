cmake_minimum_required(VERSION 3.22)
project(mapsan VERSION 0.1.0 DESCRIPTION "Sanitizer for OpenMP offload data mapping" LANGUAGES CXX)

option(MAPSAN_BUILD_TESTS "Build the tests" OFF)
option(MAPSAN_WERROR "Treat compiler warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
  set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG" CACHE STRING "Flags of a release build" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# The build tree has the installed layout, since the parts find each other by relative paths.
set(CMAKE_INSTALL_LIBDIR lib CACHE PATH "Libraries")
include(GNUInstallDirs)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_BINDIR})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_LIBDIR})
file(RELATIVE_PATH library_from_bin ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})

find_package(absl REQUIRED)
find_package(Boost 1.81 REQUIRED)
find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(zydis REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(LIBDW REQUIRED IMPORTED_TARGET libdw libelf)
pkg_check_modules(LIBUNWIND REQUIRED IMPORTED_TARGET libunwind)

# Of Abseil, Boost and fmt only headers are used, and libstdc++ is linked statically: a preloaded
# library that needed them would force its versions on every program.
add_library(mapsan_common INTERFACE)
target_include_directories(mapsan_common INTERFACE ${PROJECT_SOURCE_DIR})
target_include_directories(mapsan_common SYSTEM INTERFACE
  $<TARGET_PROPERTY:absl::btree,INTERFACE_INCLUDE_DIRECTORIES>
  $<TARGET_PROPERTY:fmt::fmt-header-only,INTERFACE_INCLUDE_DIRECTORIES>)
target_link_libraries(mapsan_common INTERFACE Boost::headers)
target_compile_definitions(mapsan_common INTERFACE NDEBUG MAPSAN_VERSION="${PROJECT_VERSION}")
target_compile_options(mapsan_common INTERFACE
  -Wall -Wextra -Wshadow -Wno-missing-field-initializers -ffunction-sections -fdata-sections
  $<$<BOOL:${MAPSAN_WERROR}>:-Werror>)

function(mapsan_loadable target exports)
  target_link_options(${target} PRIVATE -static-libstdc++
    LINKER:--version-script=${PROJECT_SOURCE_DIR}/${exports},--gc-sections,--no-undefined
    LINKER:-Bsymbolic-functions,-z,now)
  set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS ${PROJECT_SOURCE_DIR}/${exports})
endfunction()

add_library(mapsan_shadow STATIC
  shadow/allocations.cpp
  shadow/contents.cpp
  shadow/enter.cpp
  shadow/exit.cpp
  shadow/layout.cpp
  shadow/libgomp.cpp
  shadow/mapping_table.cpp
  shadow/members.cpp
  shadow/model.cpp
  shadow/plan.cpp
  shadow/shadow.cpp
  shadow/source.cpp
  shadow/traits.cpp
  shadow/update.cpp)
target_link_libraries(mapsan_shadow PUBLIC mapsan_common)

add_library(mapsan_checks STATIC
  cmake/fmt.cpp
  checks/accesses.cpp
  checks/answers.cpp
  checks/api.cpp
  checks/checks.cpp
  checks/context.cpp
  checks/counts.cpp
  checks/driver.cpp
  checks/elements.cpp
  checks/extension.cpp
  checks/finding.cpp
  checks/kernel_arguments.cpp
  checks/leaks.cpp
  checks/lifetimes.cpp
  checks/presence.cpp
  checks/rules.cpp
  checks/sections.cpp
  checks/struct_members.cpp
  checks/transfers.cpp
  checks/unified_memory.cpp
  checks/wording.cpp)
target_link_libraries(mapsan_checks PUBLIC mapsan_shadow)

add_library(mapsan_reporters STATIC
  cli/options.cpp
  reporters/channel.cpp
  reporters/collector.cpp
  reporters/files.cpp
  reporters/filter.cpp
  reporters/fingerprint.cpp
  reporters/html.cpp
  reporters/json.cpp
  reporters/junit.cpp
  reporters/locate.cpp
  reporters/report.cpp
  reporters/sarif.cpp
  reporters/suppressions.cpp
  reporters/text.cpp
  reporters/trace.cpp)
target_link_libraries(mapsan_reporters PUBLIC mapsan_checks PRIVATE nlohmann_json::nlohmann_json)

file(READ reporters/page.html page)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS reporters/page.html)
file(CONFIGURE OUTPUT generated/reporters/page.h @ONLY CONTENT [[constexpr const char* kPage = R"page(@page@)page";]])
target_include_directories(mapsan_reporters SYSTEM PRIVATE ${PROJECT_BINARY_DIR}/generated)

add_library(mapsan_decoders STATIC
  interpose/gomp/decode.cpp
  interpose/llvm/decode.cpp
  interpose/llvm/signature.cpp
  interpose/llvm/strings.cpp)
target_link_libraries(mapsan_decoders PUBLIC mapsan_shadow)

add_library(mapsan_modules STATIC plugins/imports.cpp plugins/modules.cpp)
target_link_libraries(mapsan_modules PUBLIC mapsan_common ${CMAKE_DL_LIBS})

add_library(mapsan_heap_index STATIC interpose/heap/index.cpp)
target_link_libraries(mapsan_heap_index PUBLIC mapsan_common)

# What libmapsan.so loads from lib/mapsan once a process offloads.
function(mapsan_module name exports)
  add_library(mapsan_${name} MODULE ${ARGN})
  set_target_properties(mapsan_${name} PROPERTIES
    OUTPUT_NAME mapsan-${name}
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/mapsan)
  mapsan_loadable(mapsan_${name} ${exports})
  install(TARGETS mapsan_${name} DESTINATION ${CMAKE_INSTALL_LIBDIR}/mapsan)
endfunction()

mapsan_module(symbols reporters/symbols/exports.map
  reporters/symbols/expression.cpp
  reporters/symbols/module.cpp
  reporters/symbols/scopes.cpp
  reporters/symbols/symbols.cpp
  reporters/symbols/types.cpp
  reporters/symbols/variables.cpp)
# libgcc_s comes first, so that exceptions are not thrown by libunwind's stand-ins.
target_link_libraries(mapsan_symbols PRIVATE mapsan_shadow gcc_s PkgConfig::LIBDW PkgConfig::LIBUNWIND)

mapsan_module(cpu plugins/exports.map
  plugins/cpu/kernel_calls.cpp
  plugins/cpu/plugin.cpp)
add_library(mapsan_plugins STATIC plugins/gpu_plugin.cpp)
target_link_libraries(mapsan_plugins PUBLIC mapsan_modules Zydis::Zydis)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  target_sources(mapsan_plugins PRIVATE
    plugins/host/host_traps.cpp
    plugins/host/memory_use.cpp
    plugins/host/watchpoints.cpp)
  target_sources(mapsan_cpu PRIVATE
    plugins/cpu/arena.cpp
    plugins/cpu/cpu_traps.cpp
    plugins/cpu/faults.cpp
    plugins/cpu/pointer_flow.cpp)
endif()
target_link_libraries(mapsan_cpu PRIVATE mapsan_plugins)
set(modules mapsan_symbols mapsan_cpu)

# The GPUs' plugins need their vendors' headers only, and are left out without them.
set(cuda_roots ENV CUDA_HOME ENV CUDA_PATH /usr/local/cuda /opt/mapsan-cuda)
set(cuda_folders include extras/CUPTI/include targets/${CMAKE_SYSTEM_PROCESSOR}-linux/include)
find_path(MAPSAN_CUDA_INCLUDE cuda.h PATHS ${cuda_roots} PATH_SUFFIXES ${cuda_folders})
find_path(MAPSAN_CUPTI_INCLUDE cupti.h PATHS ${cuda_roots} PATH_SUFFIXES ${cuda_folders})
find_path(MAPSAN_HSA_INCLUDE hsa/hsa_ext_amd.h PATHS ENV ROCM_PATH /opt/rocm PATH_SUFFIXES include)
if(MAPSAN_CUDA_INCLUDE)
  mapsan_module(cuda plugins/exports.map
    plugins/cuda/driver.cpp
    plugins/cuda/launches.cpp
    plugins/cuda/plugin.cpp
    plugins/cuda/tracing.cpp)
  target_include_directories(mapsan_cuda SYSTEM PRIVATE ${MAPSAN_CUDA_INCLUDE})
  target_link_libraries(mapsan_cuda PRIVATE mapsan_plugins)
  if(MAPSAN_CUPTI_INCLUDE)
    target_include_directories(mapsan_cuda SYSTEM PRIVATE ${MAPSAN_CUPTI_INCLUDE})
    target_compile_definitions(mapsan_cuda PRIVATE MAPSAN_HAS_CUPTI)
  endif()
  list(APPEND modules mapsan_cuda)
endif()
if(MAPSAN_HSA_INCLUDE)
  mapsan_module(hsa plugins/exports.map plugins/hsa/plugin.cpp)
  target_include_directories(mapsan_hsa SYSTEM PRIVATE ${MAPSAN_HSA_INCLUDE})
  target_link_libraries(mapsan_hsa PRIVATE mapsan_plugins)
  list(APPEND modules mapsan_hsa)
endif()
message(STATUS "Modules: ${modules}")

add_library(mapsan_preload SHARED
  interpose/api_hooks.cpp
  interpose/contents/access_tracker.cpp
  interpose/contents/content_checks.cpp
  interpose/contents/data_tracker.cpp
  interpose/contents/host_watches.cpp
  interpose/contents/markers.cpp
  interpose/contents/sides.cpp
  interpose/devices.cpp
  interpose/directives.cpp
  interpose/gomp/calls.cpp
  interpose/gomp/devices.cpp
  interpose/gomp/hooks.cpp
  interpose/gomp/runtime.cpp
  interpose/heap/malloc_hooks.cpp
  interpose/heap/new_hooks.cpp
  interpose/heap/tracking.cpp
  interpose/lifetimes.cpp
  interpose/llvm/construct_hooks.cpp
  interpose/llvm/library_hooks.cpp
  interpose/llvm/runtime.cpp
  interpose/llvm/task_hooks.cpp
  interpose/naming.cpp
  interpose/next.cpp
  interpose/process.cpp
  interpose/process_facts.cpp
  interpose/publisher.cpp
  interpose/repeats.cpp
  interpose/session.cpp
  interpose/session_constructs.cpp
  interpose/session_devices.cpp
  interpose/session_events.cpp
  interpose/session_repeats.cpp
  interpose/signals.cpp
  interpose/stacks.cpp
  interpose/timeline.cpp)
target_link_libraries(mapsan_preload PRIVATE
  mapsan_heap_index mapsan_decoders mapsan_modules mapsan_reporters ${CMAKE_DL_LIBS})
target_link_options(mapsan_preload PRIVATE
  LINKER:--wrap=_Znwm,--wrap=_Znam,--wrap=_ZdlPv,--wrap=_ZdaPv,--wrap=_ZdlPvm)
# mapsan's own calls of these must reach an allocator in the executable, as the C library's do.
foreach(name malloc calloc realloc free posix_memalign aligned_alloc)
  target_link_options(mapsan_preload PRIVATE LINKER:--export-dynamic-symbol=${name})
endforeach()
set_target_properties(mapsan_preload PROPERTIES OUTPUT_NAME mapsan)
mapsan_loadable(mapsan_preload interpose/exports.map)
add_dependencies(mapsan_preload ${modules})

add_executable(mapsan
  cli/child.cpp
  cli/explain.cpp
  cli/help.cpp
  cli/launch.cpp
  cli/main.cpp
  cli/merge.cpp)
target_link_libraries(mapsan PRIVATE mapsan_reporters CLI11::CLI11)
add_dependencies(mapsan mapsan_preload)
target_link_options(mapsan PRIVATE -static-libstdc++ LINKER:--gc-sections)
target_compile_definitions(mapsan PRIVATE
  MAPSAN_LIBRARY_FROM_BIN="${library_from_bin}/libmapsan.so")

target_precompile_headers(mapsan_shadow PRIVATE
  <absl/container/btree_map.h> <absl/container/inlined_vector.h> <fmt/core.h>
  <algorithm> <atomic> <deque> <filesystem> <map> <memory> <mutex> <optional> <ranges> <set> <span>
  <string> <variant> <vector>)
foreach(target mapsan_checks mapsan_reporters mapsan_decoders mapsan_preload)
  target_precompile_headers(${target} REUSE_FROM mapsan_shadow)
endforeach()
set_source_files_properties(cmake/fmt.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
# The launcher only waits, and optimising its parser would take a tenth of the build.
set_source_files_properties(cli/main.cpp PROPERTIES COMPILE_OPTIONS -O0)

install(TARGETS mapsan mapsan_preload)
add_custom_command(TARGET mapsan POST_BUILD BYPRODUCTS mapsan.1 mapsan.bash
  COMMAND mapsan explain --man > mapsan.1
  COMMAND mapsan explain --bash > mapsan.bash)
install(FILES ${PROJECT_BINARY_DIR}/mapsan.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${PROJECT_BINARY_DIR}/mapsan.bash RENAME mapsan
  DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)

include(CMakePackageConfigHelpers)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/mapsan)
configure_package_config_file(cmake/mapsanConfig.cmake.in ${package_folder}/mapsanConfig.cmake
  INSTALL_DESTINATION ${package_folder} PATH_VARS CMAKE_INSTALL_BINDIR)
write_basic_package_version_file(${package_folder}/mapsanConfigVersion.cmake
  COMPATIBILITY AnyNewerVersion ARCH_INDEPENDENT)
install(DIRECTORY ${PROJECT_BINARY_DIR}/${package_folder}/ DESTINATION ${package_folder})
install(FILES LICENSE README.md TYPE DOC)
install(DIRECTORY docs TYPE DOC)

set(CPACK_GENERATOR TGZ DEB)
set(CPACK_PACKAGE_CONTACT "The mapsan maintainers")
set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_STRIP_FILES ON)
include(CPack)

if(MAPSAN_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
