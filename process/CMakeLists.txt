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
# The compiler's unwinder comes first, so that exceptions are not thrown by libunwind's stand-ins.
target_link_libraries(mapsan_symbols PRIVATE mapsan_process ${unwinder} PkgConfig::LIBDW PkgConfig::LIBUNWIND)
