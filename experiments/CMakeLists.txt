set(generated "${CMAKE_CURRENT_BINARY_DIR}/generated")
add_custom_target(parasol_build_info
  COMMAND "${CMAKE_COMMAND}" "-DSOURCE_DIR=${PROJECT_SOURCE_DIR}" "-DVERSION=${PROJECT_VERSION}"
          "-DCOMPILER=${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}"
          "-DOUTPUT=${generated}/build_info.hpp" -P "${PROJECT_SOURCE_DIR}/cmake/WriteBuildInfo.cmake"
  BYPRODUCTS "${generated}/build_info.hpp"
  VERBATIM)

file(GLOB sources CONFIGURE_DEPENDS config/*.cpp contract/*.cpp migration/*.cpp models/*/*.cpp
  plugins/*.cpp runs/*.cpp spec/*.cpp sweeps/*.cpp)
parasol_add_part(parasol_experiments SOURCES ${sources}
  LIBRARIES tomlplusplus::tomlplusplus nlohmann_json::nlohmann_json Boost::headers)
parasol_compile_by_folder(parasol_experiments)
add_dependencies(parasol_experiments parasol_build_info)
target_include_directories(parasol_experiments PRIVATE "${generated}")
# UBSan's check of dynamic types needs c10::DynamicType's type information, which libtorch hides.
# They also share a header of libtorch that has no include guard.
set_source_files_properties(models/torchscript/script_branches.cpp models/torchscript/script_walks.cpp
  PROPERTIES COMPILE_OPTIONS -fno-sanitize=vptr SKIP_UNITY_BUILD_INCLUSION ON)
# Without NDEBUG, RecordFunction's header reads a field that libtorch's release build never sets.
if(NOT CMAKE_BUILD_TYPE MATCHES "Rel")
  set_source_files_properties(models/kernels/operator_watch.cpp PROPERTIES
    COMPILE_DEFINITIONS NDEBUG SKIP_PRECOMPILE_HEADERS ON SKIP_UNITY_BUILD_INCLUSION ON)
endif()
# These change with every commit, and would take their whole folder with them.
set_source_files_properties(runs/provenance.cpp spec/code_hash.cpp
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

file(CONFIGURE OUTPUT "${generated}/build_paths.hpp" CONTENT [[
#pragma once
#define PARASOL_PYTHON "@PARASOL_PYTHON@"
#define PARASOL_SOURCE_DIR "@PROJECT_SOURCE_DIR@"
#define PARASOL_BINARY_DIR "@PROJECT_BINARY_DIR@"
]] @ONLY)
# Their headers would cost the file that prints two numbers several seconds to compile.
file(CONFIGURE OUTPUT "${generated}/header_versions.hpp" CONTENT [[
#pragma once
#define PARASOL_JSON_VERSION "@nlohmann_json_VERSION@"
#define PARASOL_TOML_VERSION "@tomlplusplus_VERSION@"
]] @ONLY)

include(InterfaceStamp)
parasol_write_interface_stamp("${PROJECT_SOURCE_DIR}" "${PROJECT_VERSION}"
  "${generated}/interface_stamp.hpp")

# The command line decides for the whole process, so it is no part of the shared library.
file(GLOB sources CONFIGURE_DEPENDS cli/*.cpp)
list(FILTER sources EXCLUDE REGEX "/(main|libtorch_check|standard_streams)\\.cpp$")
add_library(parasol_cli STATIC ${sources})
target_include_directories(parasol_cli PRIVATE "${generated}")
target_link_libraries(parasol_cli
  PUBLIC parasol_library
  PRIVATE Boost::program_options OpenSSL::Crypto ZLIB::ZLIB PkgConfig::libzip PkgConfig::xxhash)
target_precompile_headers(parasol_cli REUSE_FROM parasol_optimizers)
parasol_compile_by_folder(parasol_cli)

# What runs before main(), and is called by nothing.
add_library(parasol_startup STATIC cli/libtorch_check.cpp cli/standard_streams.cpp)
target_link_libraries(parasol_startup PRIVATE LibTorch::cpu)

# What a rule is compiled with outside this tree, so that moving it inside changes no bit.
add_library(parasol_plugin INTERFACE)
target_include_directories(parasol_plugin INTERFACE
  "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>" $<INSTALL_INTERFACE:include/parasol>)
target_link_libraries(parasol_plugin INTERFACE LibTorch::cpu fmt::fmt-header-only)
target_compile_features(parasol_plugin INTERFACE cxx_std_20)
target_compile_options(parasol_plugin INTERFACE
  $<$<CONFIG:>:-O2> -ffp-contract=off -fno-math-errno -fopenmp-simd)

# All that a program links.
add_library(parasol_experiment INTERFACE)
target_link_libraries(parasol_experiment INTERFACE parasol_plugin parasol_cli parasol_startup)
target_link_options(parasol_experiment INTERFACE
  LINKER:--whole-archive $<TARGET_FILE:$<TARGET_NAME:parasol_startup>> LINKER:--no-whole-archive)

add_executable(parasol cli/main.cpp)
target_link_libraries(parasol PRIVATE parasol_experiment)
set_target_properties(parasol PROPERTIES BUILD_RPATH_USE_ORIGIN ON)

if(NOT PROJECT_IS_TOP_LEVEL)
  return()
endif()

add_subdirectory(python)

# Each file in examples/ is an experiment binary.
add_custom_target(programs DEPENDS parasol)
file(GLOB examples CONFIGURE_DEPENDS examples/*.cpp)
foreach(source IN LISTS examples)
  cmake_path(GET source STEM name)
  add_executable(${name} "${source}")
  target_link_libraries(${name} PRIVATE parasol_experiment)
  add_dependencies(programs ${name})
endforeach()
