find_package(Catch2 REQUIRED)
find_package(rapidcheck REQUIRED)
include(Catch)

# Catch2 2 compiles its whole runner into main.cpp, which is better off without libtorch.
add_library(parasol_test_main OBJECT support/main.cpp)
target_link_libraries(parasol_test_main PUBLIC Catch2::Catch2)
target_include_directories(parasol_test_main PRIVATE "${PROJECT_SOURCE_DIR}")

file(GLOB test_sources CONFIGURE_DEPENDS */*_test.cpp)
add_executable(parasol_tests ${test_sources} support/runs.cpp)
target_link_libraries(parasol_tests
  PRIVATE parasol_library parasol_test_main rapidcheck ZLIB::ZLIB)
target_precompile_headers(parasol_tests PRIVATE support/testing.hpp)
parasol_compile_by_folder(parasol_tests)
catch_discover_tests(parasol_tests)

foreach(name no_locks stale_files)
  add_library(parasol_${name} MODULE support/${name}.cpp)
  # These are also preloaded into programs that have no sanitizer.
  target_compile_options(parasol_${name} PRIVATE -fno-sanitize=all)
  target_link_options(parasol_${name} PRIVATE -fno-sanitize=all)
endforeach()

add_subdirectory(gpu)
