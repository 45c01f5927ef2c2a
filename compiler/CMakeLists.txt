# What goes into the user's build. The folder's own library is only the interface.
mapsan_folder(SOURCES ${PROJECT_BINARY_DIR}/generated/empty.cpp)
set(folder ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/mapsan)

function(mapsan_build_part name kind)
  add_library(mapsan_${name} ${kind} ${ARGN})
  target_link_libraries(mapsan_${name} PRIVATE mapsan_common)
  target_include_directories(mapsan_${name} PRIVATE ${PROJECT_BINARY_DIR}/include/compiler)
  target_compile_options(mapsan_${name} PRIVATE -fno-exceptions -fno-rtti)
  set_target_properties(mapsan_${name} PROPERTIES OUTPUT_NAME mapsan-${name} UNITY_BUILD OFF
    ARCHIVE_OUTPUT_DIRECTORY ${folder} LIBRARY_OUTPUT_DIRECTORY ${folder})
  add_dependencies(mapsan_modules mapsan_${name})
  install(TARGETS mapsan_${name} DESTINATION ${CMAKE_INSTALL_LIBDIR}/mapsan)
  message(STATUS "For rebuilding: ${name}")
endfunction()

mapsan_build_part(rebuilt STATIC
  support/fortran_arrays.cpp support/memory_routines.cpp support/module.cpp support/sanitizer_calls.cpp)
# Its calls must be quick and leave the program as their caller, also in a debug build of mapsan.
target_compile_options(mapsan_rebuilt PRIVATE -O2 -g0 -U_FORTIFY_SOURCE)
mapsan_build_part(flang STATIC support/flang_kernels.cpp)

# The library may come before the objects on a link line, so the linker is told to take its parts.
file(READ interface.h interface)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS interface.h)
string(REGEX MATCH "kWrapped = {[^}]*}" wrapped "${interface}")
string(REGEX MATCHALL "\"[a-z_]+\"" options "${wrapped}")
list(TRANSFORM options REPLACE "\"(.*)\"" "--wrap=\\1")
list(APPEND options --undefined=__mapsan_access --undefined=__wrap_memcpy --undefined=__mapsan_flang_array)
# Before glibc 2.34, dlsym has a library of its own.
list(APPEND options --push-state --no-as-needed -ldl --pop-state)
list(JOIN options "\n" lines)
file(CONFIGURE OUTPUT ${folder}/linker-options CONTENT "${lines}\n")
# Clang 15 and 16 take an argument with "=" for one that names a target.
list(TRANSFORM options REPLACE "=" " -Xoffload-linker ")
list(TRANSFORM options PREPEND "-Xoffload-linker ")
list(JOIN options "\n" device_options)
configure_file(llvm/plugin.cfg.in ${folder}/plugin.cfg)
configure_file(llvm/sanitizer.cfg.in ${folder}/sanitizer.cfg)
configure_file(llvm/sanitizer-by-driver.cfg ${folder}/sanitizer-by-driver.cfg COPYONLY)
configure_file(gcc/sanitizer.specs ${folder}/sanitizer.specs COPYONLY)
install(FILES ${folder}/linker-options ${folder}/plugin.cfg ${folder}/sanitizer.cfg ${folder}/sanitizer-by-driver.cfg
  ${folder}/sanitizer.specs DESTINATION ${CMAKE_INSTALL_LIBDIR}/mapsan)

# A plugin fits only the compiler whose headers it is built with. `mapsan flags` builds one for any other from these.
file(MAKE_DIRECTORY ${folder}/sources)
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${folder}/sources/compiler SYMBOLIC)
install(DIRECTORY ./ DESTINATION ${CMAKE_INSTALL_LIBDIR}/mapsan/sources/compiler
  FILES_MATCHING PATTERN *.h PATTERN *.cpp PATTERN support EXCLUDE)

# These spare most users the wait for that.
if(MAPSAN_STANDALONE OR CMAKE_CROSSCOMPILING)
  return()
endif()
file(GLOB gcc_sources CONFIGURE_DEPENDS gcc/*.cpp)
file(GLOB llvm_sources CONFIGURE_DEPENDS llvm/*.cpp)
set(MAPSAN_PLUGIN_GCCS gcc CACHE STRING "The GCC drivers to build a plugin for")
foreach(gcc IN LISTS MAPSAN_PLUGIN_GCCS)
  execute_process(COMMAND ${gcc} -print-file-name=plugin OUTPUT_VARIABLE plugins OUTPUT_STRIP_TRAILING_WHITESPACE)
  execute_process(COMMAND ${gcc} -dumpversion OUTPUT_VARIABLE version)
  string(REGEX MATCH "^[0-9]+" version "${version}")
  if(EXISTS ${plugins}/include/gcc-plugin.h AND version GREATER_EQUAL 11)
    mapsan_build_part(gcc-${version} MODULE ${gcc_sources})
    target_include_directories(mapsan_gcc-${version} SYSTEM PRIVATE ${plugins}/include)
    set_target_properties(mapsan_gcc-${version} PROPERTIES UNITY_BUILD ON)
  endif()
endforeach()

file(GLOB llvm_folders /usr/lib/llvm-*/include)
list(SORT llvm_folders COMPARE NATURAL ORDER DESCENDING)
find_path(MAPSAN_LLVM_INCLUDE llvm/Plugins/PassPlugin.h PATHS ${llvm_folders})
if(MAPSAN_LLVM_INCLUDE)
  file(STRINGS ${MAPSAN_LLVM_INCLUDE}/llvm/Config/llvm-config.h version REGEX "define LLVM_VERSION_MAJOR")
  string(REGEX MATCH "[0-9]+" version "${version}")
  mapsan_build_part(llvm-${version} MODULE ${llvm_sources})
  target_include_directories(mapsan_llvm-${version} SYSTEM PRIVATE ${MAPSAN_LLVM_INCLUDE})
  set_target_properties(mapsan_llvm-${version} PROPERTIES UNITY_BUILD ON)
endif()
