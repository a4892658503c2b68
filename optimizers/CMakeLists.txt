file(GLOB sources CONFIGURE_DEPENDS *.cpp
  compression/*.cpp devices/*.cpp kernels/*.cpp local/*.cpp runtime/*.cpp settings/*.cpp)
add_library(parasol_optimizers STATIC ${sources})
target_include_directories(parasol_optimizers PUBLIC "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>")
# Some libtorch builds bring their own fmt headers, which would not match a compiled libfmt.
target_link_libraries(parasol_optimizers
  PUBLIC LibTorch::cpu fmt::fmt-header-only Threads::Threads ${CMAKE_DL_LIBS})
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
  add_dependencies(parasol_optimizers parasol_cuda)
endif()

# Rules register themselves, so they are objects: a static archive would drop them.
file(GLOB rule_sources CONFIGURE_DEPENDS rules/*.cpp)
add_library(parasol_rules OBJECT ${rule_sources})
target_link_libraries(parasol_rules PUBLIC parasol_optimizers)
target_precompile_headers(parasol_rules REUSE_FROM parasol_optimizers)

# A plug-in finds the interface's code in the program, also the parts that no built-in rule uses.
target_sources(parasol_rules INTERFACE $<TARGET_OBJECTS:parasol_optimizers>)
target_link_options(parasol_rules INTERFACE -rdynamic)
