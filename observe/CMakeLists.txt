mapsan_folder(USES compiler process SOURCES
  contents/comparer.cpp
  contents/contents_tracker.cpp
  contents/fingerprints.cpp
  contents/written_pages.cpp
  iterations/clashes.cpp
  iterations/full_test.cpp
  iterations/last_uses.cpp
  iterations/race_watch.cpp
  iterations/shared_accesses.cpp
  pages/closed_pages.cpp
  pages/faults.cpp
  pages/judging.cpp
  rebuilt/address_space.cpp
  rebuilt/check.cpp
  rebuilt/device_memory.cpp
  rebuilt/observer.cpp
  rebuilt/rebuilt_modules.cpp
  rebuilt/reporter.cpp
  rebuilt/use_log.cpp
  watchpoints/hits.cpp)
# This hashes every byte of the mappings, with vector code that GCC makes only at -O3.
set_source_files_properties(contents/fingerprints.cpp PROPERTIES
  COMPILE_OPTIONS $<$<NOT:$<CONFIG:Debug>>:-O3> SKIP_PRECOMPILE_HEADERS ON)

if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  # The gate saves only the general registers, so in any build it must use no others and call nothing.
  target_sources(mapsan_observe PRIVATE pages/gate.cpp)
  set_source_files_properties(pages/gate.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON
    COMPILE_OPTIONS "-O2;-mno-sse;-fno-sanitize=all;-fno-stack-protector;-fno-lto;-U_GLIBCXX_ASSERTIONS")
endif()

# The code that decodes instructions goes into a module.
if(zydis_FOUND)
  mapsan_module(traps
    traps.cpp
    instructions/code_copier.cpp
    instructions/memory_use.cpp
    instructions/shortcut.cpp
    instructions/translator.cpp
    instructions/value_flow.cpp
    watchpoints/watchpoints.cpp)
  target_link_libraries(mapsan_traps PRIVATE mapsan_observe Zydis::Zydis)
endif()
