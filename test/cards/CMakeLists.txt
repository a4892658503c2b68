# Pretend cards: a driver, and a module to load in place of the CUDA one.
set(folder "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/pretend")

add_library(parasol_pretend_driver MODULE pretend/driver.cpp)
target_include_directories(parasol_pretend_driver PRIVATE "${PROJECT_SOURCE_DIR}")
set_target_properties(parasol_pretend_driver PROPERTIES
  OUTPUT_NAME cuda SUFFIX .so.1 LIBRARY_OUTPUT_DIRECTORY "${folder}")
add_custom_command(TARGET parasol_pretend_driver POST_BUILD
  COMMAND "${CMAKE_COMMAND}" -E create_symlink libcuda.so.1 "${folder}/libnvidia-ml.so.1")

add_library(parasol_pretend_cards MODULE
  pretend/accelerator.cpp pretend/operators.cpp pretend/referee.cpp pretend/streams.cpp)
target_include_directories(parasol_pretend_cards PRIVATE "${PROJECT_SOURCE_DIR}")
target_link_libraries(parasol_pretend_cards PRIVATE LibTorch::cpu fmt::fmt-header-only)
set_target_properties(parasol_pretend_cards PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${folder}")

# A card's kernels against the processor's. It exits with 77 if there is no card.
add_executable(parasol_card_kernels card_kernels.cpp)
target_link_libraries(parasol_card_kernels PRIVATE parasol_optimizers)
add_test(NAME "A card's kernels agree with the processor's" COMMAND parasol_card_kernels)
set_tests_properties("A card's kernels agree with the processor's" PROPERTIES SKIP_RETURN_CODE 77)
