mapsan_folder(USES options process SOURCES
  baseline.cpp
  channel.cpp
  channel_head.cpp
  collector.cpp
  files.cpp
  filter.cpp
  fingerprint.cpp
  groups.cpp
  html.cpp
  json.cpp
  junit.cpp
  publisher.cpp
  report.cpp
  sarif.cpp
  source_notes.cpp
  source_root.cpp
  suppressions.cpp
  text.cpp
  timeline.cpp
  trace.cpp
  transfers.cpp
  verdict.cpp)
target_link_libraries(mapsan_reporters PRIVATE nlohmann_json::nlohmann_json)
# Optimising the JSON library fully would take a fifth of the build. A newer GCC would not use the precompiled headers then.
if(CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  target_compile_options(mapsan_reporters PRIVATE $<$<NOT:$<CONFIG:Debug>>:-O1>)
endif()

file(READ page.html page)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page.html)
file(CONFIGURE OUTPUT generated/reporters/page.h @ONLY CONTENT [[constexpr const char* kPage = R"page(@page@)page";]])
target_include_directories(mapsan_reporters SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
