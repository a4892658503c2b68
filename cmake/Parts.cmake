# Each folder is one translation unit, which parses the headers of libtorch once.
function(parasol_compile_by_folder target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  # GCC takes an included source for a header, whose anonymous types would be a mistake.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME name)
    set_source_files_properties("${source}" PROPERTIES UNITY_GROUP "${name}")
  endforeach()
endfunction()

# libparasol.so. Its parts are objects, so the rules that register themselves are not dropped.
add_library(parasol_library SHARED)
set_target_properties(parasol_library PROPERTIES OUTPUT_NAME parasol
  BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH_USE_LINK_PATH ON)
target_include_directories(parasol_library INTERFACE
  "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>" $<INSTALL_INTERFACE:include/parasol>)
# Some libtorch builds bring their own fmt headers, which would not match a compiled libfmt.
target_link_libraries(parasol_library PUBLIC LibTorch::cpu fmt::fmt-header-only Threads::Threads)
# Its own calls then skip the symbol table.
target_link_options(parasol_library PRIVATE LINKER:-Bsymbolic-functions)

# parasol_add_part(NAME SOURCES files... [LIBRARIES targets...])
function(parasol_add_part name)
  cmake_parse_arguments(PARSE_ARGV 1 part "" "" "SOURCES;LIBRARIES")
  add_library(${name} OBJECT ${part_SOURCES})
  target_include_directories(${name} PRIVATE "${PROJECT_SOURCE_DIR}")
  target_link_libraries(${name}
    PRIVATE LibTorch::cpu fmt::fmt-header-only Threads::Threads ${part_LIBRARIES})
  if(NOT name STREQUAL "parasol_optimizers")
    target_precompile_headers(${name} REUSE_FROM parasol_optimizers)
  endif()
  target_sources(parasol_library PRIVATE $<TARGET_OBJECTS:${name}>)
  target_link_libraries(parasol_library PRIVATE ${part_LIBRARIES})
endfunction()
