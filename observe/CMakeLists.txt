# The code that closes pages and sets watchpoints goes into modules.
mapsan_folder(USES compiler process SOURCES
  contents/comparer.cpp
  contents/contents_tracker.cpp
  contents/fingerprints.cpp
  rebuilt/address_space.cpp
  rebuilt/check.cpp
  rebuilt/device_memory.cpp
  rebuilt/observer.cpp
  rebuilt/rebuilt_modules.cpp
  rebuilt/reporter.cpp
  rebuilt/use_log.cpp)
# These compare every word of the mappings, with vector code that GCC makes only at -O3.
set_source_files_properties(contents/comparer.cpp contents/fingerprints.cpp PROPERTIES
  COMPILE_OPTIONS $<$<NOT:$<CONFIG:Debug>>:-O3> SKIP_PRECOMPILE_HEADERS ON)

if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  add_library(mapsan_instructions STATIC instructions/memory_use.cpp instructions/value_flow.cpp)
  target_link_libraries(mapsan_instructions PUBLIC mapsan_observe Zydis::Zydis)

  mapsan_module(traps
    host_traps.cpp
    pages/guarded_pages.cpp
    pages/host_access.cpp
    pages/page_guards.cpp
    pages/system_call_traps.cpp
    watchpoints/watchpoints.cpp)
  target_link_libraries(mapsan_traps PRIVATE mapsan_instructions)

  # The module of the CPU device links this.
  add_library(mapsan_device_pages STATIC
    pages/arena.cpp
    pages/cpu_traps.cpp
    pages/faults.cpp
    pages/variable_traps.cpp)
  target_link_libraries(mapsan_device_pages PUBLIC mapsan_instructions)
endif()
