add_executable(differential
  differential/generator.cpp
  differential/main.cpp
  differential/oracle.cpp)
target_link_libraries(differential PRIVATE mapsan_checks mapsan_llvm_decoder ${CMAKE_DL_LIBS})
target_link_options(differential PRIVATE LINKER:--export-dynamic-symbol=__tgt_register_lib)
set_target_properties(differential PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/bin)
