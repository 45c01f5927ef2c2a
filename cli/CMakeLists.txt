mapsan_folder(USES reporters SOURCES
  child.cpp
  compiler.cpp
  compiler_plugin.cpp
  explain.cpp
  flags.cpp
  folders.cpp
  help.cpp
  launch.cpp
  merge.cpp
  orphans.cpp
  signal_witness.cpp
  static_command.cpp)
target_compile_definitions(mapsan_cli PRIVATE MAPSAN_LIBRARY_FROM_BIN="${library_from_bin}/libmapsan.so")

add_executable(mapsan main.cpp)
target_link_libraries(mapsan PRIVATE mapsan_cli CLI11::CLI11)
add_dependencies(mapsan mapsan_preload)
target_link_options(mapsan PRIVATE ${static_libraries} LINKER:--gc-sections)
# The launcher only waits, and optimising its parser would take a tenth of the build.
target_compile_options(mapsan PRIVATE -O0)

install(TARGETS mapsan)
add_custom_command(TARGET mapsan POST_BUILD BYPRODUCTS mapsan.1 mapsan.bash
  COMMAND mapsan explain --man > mapsan.1
  COMMAND mapsan explain --bash > mapsan.bash)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/mapsan.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/mapsan.bash RENAME mapsan
  DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
