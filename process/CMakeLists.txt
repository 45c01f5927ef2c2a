mapsan_folder(USES checks SOURCES
  directives.cpp
  executable.cpp
  facts.cpp
  heap.cpp
  heap_index.cpp
  imports.cpp
  libraries.cpp
  locate.cpp
  module_search.cpp
  modules.cpp
  remap.cpp
  naming.cpp
  own_memory.cpp
  own_modules.cpp
  owners.cpp
  statements.cpp
  stacks.cpp
  unsupported.cpp)
target_link_libraries(mapsan_process PUBLIC ${CMAKE_DL_LIBS} pthread)

mapsan_module(symbols
  symbols/classes.cpp
  symbols/expression.cpp
  symbols/module.cpp
  symbols/scopes.cpp
  symbols/symbols.cpp
  symbols/types.cpp
  symbols/variables.cpp)
set(elfutils PkgConfig::LIBDW)
if(MAPSAN_STATIC_ELFUTILS)
  target_link_directories(mapsan_symbols PRIVATE ${LIBDW_STATIC_LIBRARY_DIRS})
  target_include_directories(mapsan_symbols SYSTEM PRIVATE ${LIBDW_INCLUDE_DIRS})
  list(TRANSFORM LIBDW_STATIC_LIBRARIES REPLACE "^(dw|elf)$" "-l:lib\\1.a" OUTPUT_VARIABLE elfutils)
endif()
# The compiler's unwinder comes first, so that exceptions are not thrown by libunwind's stand-ins.
target_link_libraries(mapsan_symbols PRIVATE mapsan_process ${unwinder} ${elfutils} PkgConfig::LIBUNWIND)
