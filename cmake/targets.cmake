# What the targets of all folders share.

# Under another name, clang would not find the system's libraries.
set(host_triple aarch64-unknown-linux-gnu)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  set(host_triple x86_64-pc-linux-gnu)
endif()

# Of Abseil, Boost and fmt only headers are used, and libstdc++ is linked statically: a preloaded
# library that needed them would force its versions on every program.
add_library(mapsan_common INTERFACE)
target_include_directories(mapsan_common SYSTEM INTERFACE
  $<TARGET_PROPERTY:absl::btree,INTERFACE_INCLUDE_DIRECTORIES>
  $<TARGET_PROPERTY:fmt::fmt-header-only,INTERFACE_INCLUDE_DIRECTORIES>)
target_link_libraries(mapsan_common INTERFACE Boost::headers)
# From fmt 12.2 on, <fmt/core.h> has fmt::format only with this.
target_compile_definitions(mapsan_common INTERFACE FMT_DEPRECATED_HEAVY_CORE
  $<$<NOT:$<CONFIG:Debug>>:NDEBUG> MAPSAN_VERSION="${PROJECT_VERSION}"
  MAPSAN_HOST_TRIPLE="${host_triple}")
target_compile_options(mapsan_common INTERFACE
  -Wall -Wextra -Wshadow -Wno-missing-field-initializers -ffunction-sections -fdata-sections
  $<$<BOOL:${MAPSAN_WERROR}>:-Werror>
  # GCC takes each file of a unity build for a header.
  $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>
  # It takes the swap of two std::sets in Boost's intervals for a dangling pointer.
  $<$<CXX_COMPILER_ID:GNU>:-Wno-dangling-pointer>)

add_library(mapsan_fmt STATIC cmake/fmt.cpp)
target_link_libraries(mapsan_fmt PUBLIC mapsan_common)
target_precompile_headers(mapsan_fmt PRIVATE
  <absl/container/btree_map.h> <absl/container/inlined_vector.h> <fmt/core.h>
  <boost/unordered/unordered_flat_map.hpp>
  <algorithm> <atomic> <deque> <filesystem> <functional> <map> <memory> <mutex> <optional> <ranges>
  <set> <span> <string> <variant> <vector>)
set_source_files_properties(cmake/fmt.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON SKIP_UNITY_BUILD_INCLUSION ON)
# The precompiled headers are built only for a target with a source that uses them.
file(CONFIGURE OUTPUT generated/empty.cpp CONTENT "")
target_sources(mapsan_fmt PRIVATE ${PROJECT_BINARY_DIR}/generated/empty.cpp)

# mapsan_folder(USES folder... SOURCES file...)
# The library mapsan_FOLDER of the current folder. The project's root is on no include path: a folder's
# headers are reached through a link that only its users are given, so a wrong include does not build.
function(mapsan_folder)
  cmake_parse_arguments(arg "" "" "USES;SOURCES" ${ARGN})
  cmake_path(GET CMAKE_CURRENT_SOURCE_DIR FILENAME folder)
  set(links ${PROJECT_BINARY_DIR}/include/${folder})
  file(MAKE_DIRECTORY ${links})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${links}/${folder} SYMBOLIC)
  list(TRANSFORM arg_USES PREPEND mapsan_)
  add_library(mapsan_${folder} STATIC ${arg_SOURCES})
  target_include_directories(mapsan_${folder} PUBLIC ${links})
  target_link_libraries(mapsan_${folder} PUBLIC ${arg_USES} mapsan_fmt)
  target_precompile_headers(mapsan_${folder} REUSE_FROM mapsan_fmt)
endfunction()

set(static_libraries -static-libstdc++)
set(unwinder gcc_s)
if(MAPSAN_STANDALONE)
  list(APPEND static_libraries -static-libgcc)
  set(unwinder -Wl,--whole-archive,-lgcc_eh,--no-whole-archive)
endif()

# Its calls must be jumps, in any build, so that they add no frame to a stack.
add_library(mapsan_unwinder OBJECT EXCLUDE_FROM_ALL cmake/unwinder.cpp)
target_link_libraries(mapsan_unwinder PUBLIC mapsan_common ${CMAKE_DL_LIBS})
target_compile_options(mapsan_unwinder PRIVATE -O2 -fno-exceptions)
file(READ cmake/unwinder.cpp routines)
string(REGEX MATCHALL "EACH.(_Unwind_[A-Za-z_]+)" routines "${routines}")
list(TRANSFORM routines REPLACE "EACH." LINKER:--wrap=)
target_link_options(mapsan_unwinder INTERFACE ${routines})

function(mapsan_loadable target exports)
  target_link_options(${target} PRIVATE ${static_libraries}
    LINKER:--version-script=${exports},--gc-sections,--no-undefined
    LINKER:-Bsymbolic-functions,-z,now)
  if(MAPSAN_STANDALONE)
    target_link_libraries(${target} PRIVATE mapsan_unwinder)
  endif()
  set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS ${exports})
endfunction()

# What libmapsan.so loads from lib/mapsan once a process needs it.
add_custom_target(mapsan_modules)
function(mapsan_module name)
  add_library(mapsan_${name} MODULE ${ARGN})
  set_target_properties(mapsan_${name} PROPERTIES
    OUTPUT_NAME mapsan-${name}
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/mapsan)
  mapsan_loadable(mapsan_${name} ${PROJECT_SOURCE_DIR}/cmake/module_exports.map)
  add_dependencies(mapsan_modules mapsan_${name})
  install(TARGETS mapsan_${name} DESTINATION ${CMAKE_INSTALL_LIBDIR}/mapsan)
  message(STATUS "Module: ${name}")
endfunction()
