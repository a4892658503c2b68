# Mock GPUs: a driver, and a module to load in place of the CUDA one.
set(folder "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/mock")

add_library(parasol_mock_driver MODULE mock/driver.cpp)
target_include_directories(parasol_mock_driver PRIVATE "${PROJECT_SOURCE_DIR}")
set_target_properties(parasol_mock_driver PROPERTIES
  OUTPUT_NAME cuda SUFFIX .so.1 LIBRARY_OUTPUT_DIRECTORY "${folder}")
add_custom_command(TARGET parasol_mock_driver POST_BUILD
  COMMAND "${CMAKE_COMMAND}" -E create_symlink libcuda.so.1 "${folder}/libnvidia-ml.so.1")

add_library(parasol_mock_gpus MODULE
  mock/accelerator.cpp mock/operators.cpp mock/race_checker.cpp mock/streams.cpp)
target_include_directories(parasol_mock_gpus PRIVATE "${PROJECT_SOURCE_DIR}")
target_link_libraries(parasol_mock_gpus PRIVATE LibTorch::cpu fmt::fmt-header-only)
parasol_compile_by_folder(parasol_mock_gpus)
set_target_properties(parasol_mock_gpus PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${folder}")

# A GPU's kernels against the CPU's. It exits with 77 if there is no GPU.
add_executable(parasol_gpu_kernels gpu_kernels.cpp)
target_link_libraries(parasol_gpu_kernels PRIVATE parasol_library)
add_test(NAME "A GPU's kernels agree with the CPU's" COMMAND parasol_gpu_kernels)
set_tests_properties("A GPU's kernels agree with the CPU's" PROPERTIES SKIP_RETURN_CODE 77)
