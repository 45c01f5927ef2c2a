mapsan_folder(SOURCES
  allocations.cpp
  byte_marks.cpp
  clause.cpp
  contents.cpp
  contents_tracker.cpp
  copy_ledger.cpp
  copy_pairs.cpp
  current_side.cpp
  enter.cpp
  exit.cpp
  host_and_device_bytes.cpp
  host_marks.cpp
  invariants.cpp
  layout.cpp
  libgomp.cpp
  mapping_table.cpp
  members.cpp
  model.cpp
  operations.cpp
  plan.cpp
  shadow.cpp
  source.cpp
  stale_device_words.cpp
  stale_host_data.cpp
  storage_use.cpp
  tasks.cpp
  traits.cpp
  trapped_outcome.cpp
  unset_data.cpp
  update.cpp
  word_accesses.cpp
  word_states.cpp
  word_transfers.cpp)
# These compare every word of the mappings, with vector code that GCC makes only at -O3.
set_source_files_properties(contents.cpp host_and_device_bytes.cpp PROPERTIES
  COMPILE_OPTIONS $<$<NOT:$<CONFIG:Debug>>:-O3> SKIP_PRECOMPILE_HEADERS ON)
