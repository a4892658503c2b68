# What other projects see: the same targets, function and variables, whether they fetch this tree,
# or find its build folder or an installed copy.
set(exported "")
foreach(name library cli startup plugin experiment)
  add_library(parasol::${name} ALIAS parasol_${name})
  set_target_properties(parasol_${name} PROPERTIES EXPORT_NAME ${name})
  list(APPEND exported parasol_${name})
endforeach()

if(NOT PROJECT_IS_TOP_LEVEL)
  include(AddPlugin)
  set(PARASOL_VERSION ${PROJECT_VERSION} CACHE INTERNAL "")
  set(PARASOL_SOURCE_DIR "${PROJECT_SOURCE_DIR}" CACHE INTERNAL "")
  set(PARASOL_INCLUDE_DIR "${PROJECT_SOURCE_DIR}" CACHE INTERNAL "")
  set(PARASOL_PROGRAM "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/parasol" CACHE INTERNAL "")
endif()

include(CMakePackageConfigHelpers)
function(parasol_write_package folder installed)
  # An installed copy may go to another machine, and holds none of this one's paths.
  if(NOT installed)
    set(source_dir "${PROJECT_SOURCE_DIR}")
    set(libtorch "${PARASOL_LIBTORCH}")
    set(python "${PARASOL_PYTHON}")
  else()
    foreach(name source_dir libtorch python)
      set(${name} "")
    endforeach()
  endif()
  configure_file("${PROJECT_SOURCE_DIR}/cmake/parasol-config.cmake.in"
    "${folder}/parasol-config.cmake" @ONLY)
  write_basic_package_version_file("${folder}/parasol-config-version.cmake"
    COMPATIBILITY SameMinorVersion)
endfunction()

set(package "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/cmake/Parasol")
parasol_write_package("${package}" FALSE)
export(TARGETS ${exported} NAMESPACE parasol:: FILE "${package}/parasol-targets.cmake")
