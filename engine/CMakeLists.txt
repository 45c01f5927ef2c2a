mapsan_folder(USES plugins reporters SOURCES
  audit.cpp
  buffers.cpp
  constructs.cpp
  contents.cpp
  copies.cpp
  devices.cpp
  drivers.cpp
  engine.cpp
  exact/accesses.cpp
  exact/comparing.cpp
  exact/constructs.cpp
  exact/gpus.cpp
  exact/guards.cpp
  exact/kernel_races.cpp
  exact/pools.cpp
  exact/storage.cpp
  exact/watches.cpp
  lifetimes.cpp
  markers.cpp
  not_awaited.cpp
  process_life.cpp
  program_bytes.cpp
  program_facts.cpp
  races.cpp
  routines.cpp
  sources.cpp
  stale_host.cpp
  tallies.cpp
  tasks.cpp
  windows.cpp)
# GCC 12 takes the swap of two std::sets in Boost's intervals for a dangling pointer.
target_compile_options(mapsan_engine PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-dangling-pointer>)
