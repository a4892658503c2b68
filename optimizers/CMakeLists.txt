file(GLOB sources CONFIGURE_DEPENDS *.cpp
  compression/*.cpp devices/*.cpp graphs/*.cpp kernels/*.cpp local/*.cpp robust/*.cpp runtime/*.cpp
  settings/*.cpp)
parasol_add_part(parasol_optimizers SOURCES ${sources} LIBRARIES ${CMAKE_DL_LIBS})
parasol_compile_by_folder(parasol_optimizers)
target_precompile_headers(parasol_optimizers PRIVATE
  <ATen/core/Tensor.h> <fmt/ranges.h> <filesystem> <functional> <map> <span> <variant>)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(avx2 kernels/x86/products_avx2.cpp)
  set(avx512 kernels/x86/products_avx512.cpp)
  target_sources(parasol_optimizers PRIVATE ${avx2} ${avx512})
  set_source_files_properties(${avx2} PROPERTIES COMPILE_OPTIONS "-mavx2;-mfma" SKIP_PRECOMPILE_HEADERS ON)
  set_source_files_properties(${avx512} PROPERTIES COMPILE_OPTIONS -mavx512f SKIP_PRECOMPILE_HEADERS ON)
endif()

if(PARASOL_WITH_CUDA)
  add_subdirectory(cuda)
  add_dependencies(parasol_library parasol_cuda)
endif()

# Each alone, as a plug-in's would be, so that a new rule cannot clash with another's names.
file(GLOB rule_sources CONFIGURE_DEPENDS rules/*.cpp)
parasol_add_part(parasol_rules SOURCES ${rule_sources})
