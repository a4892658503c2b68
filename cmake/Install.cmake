# The layout is fixed below the prefix, because the parts find each other by relative paths:
#   bin/parasol      the launcher, which finds libtorch
#   lib/parasol/     the program and the libraries, as in the build folder
#   share/parasol/   what the program reads, as in the source folder
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME parasol)
set(staged "${PROJECT_BINARY_DIR}/to-install")
set(shell experiments/cli/shell)

# An RPATH would beat the launcher's choice of libtorch, so that entry is replaced. This avoids
# install(TARGETS), which gives the build folder's copy an empty entry: the current folder.
cmake_path(GET LibTorch_CPU_LIBRARY PARENT_PATH libtorch_lib)
set(own [[$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/lib/parasol]])
install(PROGRAMS $<TARGET_FILE:parasol> DESTINATION lib/parasol/bin)
install(CODE "file(RPATH_CHANGE FILE \"${own}/bin/parasol\"
  OLD_RPATH [==[${libtorch_lib}]==] NEW_RPATH [[$ORIGIN]])")

# The module needs none: CUDA's runtime comes with libtorch, and no toolkit need be there.
if(TARGET parasol_cuda)
  install(FILES $<TARGET_FILE:parasol_cuda> DESTINATION lib/parasol/lib)
  install(CODE "file(RPATH_REMOVE FILE \"${own}/lib/$<TARGET_FILE_NAME:parasol_cuda>\")")
endif()

if(TARGET parasol_python)
  install(TARGETS parasol_python DESTINATION lib/parasol/lib)
endif()

install(TARGETS ${exported} EXPORT parasol DESTINATION lib/parasol/lib)
install(CODE "file(RPATH_CHANGE FILE \"${own}/lib/libparasol.so\"
  OLD_RPATH [==[${libtorch_lib}]==] NEW_RPATH [[$ORIGIN]])")
install(EXPORT parasol NAMESPACE parasol:: FILE parasol-targets.cmake DESTINATION lib/cmake/Parasol)
parasol_write_package("${staged}/package" TRUE)
install(DIRECTORY "${staged}/package/" DESTINATION lib/cmake/Parasol)

# Installs the files below `folder` that match a pattern, and leaves no empty folder.
function(install_matching folder destination)
  list(TRANSFORM ARGN PREPEND "${folder}/" OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}" ${patterns})
  foreach(file IN LISTS files)
    cmake_path(GET file PARENT_PATH parent)
    install(FILES "${file}" DESTINATION "${destination}/${parent}")
  endforeach()
endfunction()

foreach(layer optimizers data actors experiments)
  install_matching(${layer} include/parasol *.hpp)
endforeach()

install(DIRECTORY cmake docs papers DESTINATION share/parasol PATTERN __pycache__ EXCLUDE)
install(DIRECTORY experiments/demo experiments/examples DESTINATION share/parasol/experiments)
install(DIRECTORY experiments/plugins/templates DESTINATION share/parasol/experiments/plugins)
install_matching(experiments/cli share/parasol complete.*)
install_matching(python/examples share/parasol *.py)
install_matching(python/scripts share/parasol *.py)
install_matching(python/parasol share/parasol *.py py.typed schema.json)
install(FILES python/pyproject.toml DESTINATION share/parasol/python)
install(FILES README.md CHANGELOG.md LICENSE CITATION.cff DESTINATION share/parasol)
install(FILES LICENSE DESTINATION share/doc/parasol RENAME copyright)
install(FILES ${shell}/load.bash DESTINATION share/bash-completion/completions RENAME parasol)
install(FILES ${shell}/load.zsh DESTINATION share/zsh/vendor-completions RENAME _parasol)

# The launcher, and what it knows of this build.
file(GLOB version_headers "${LibTorch_INCLUDE_DIR}/torch/headeronly/version.h"
  "${LibTorch_INCLUDE_DIR}/torch/csrc/api/include/torch/version.h")
set(libtorch_version "")
foreach(header IN LISTS version_headers)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${header}")
  file(STRINGS "${header}" lines REGEX "^#define TORCH_VERSION_(MAJOR|MINOR|PATCH) ")
  list(TRANSFORM lines REPLACE "[^0-9]" "")
  list(APPEND libtorch_version ${lines})
endforeach()
list(JOIN libtorch_version . libtorch_version)

file(READ scripts/setup.sh setup_script)
string(REGEX MATCHALL "[a-z0-9.+-]+-dev" development_packages "${setup_script}")
list(REMOVE_ITEM development_packages librapidcheck-dev libbenchmark-dev)
list(JOIN development_packages " " packages)

file(CONFIGURE OUTPUT "${staged}/facts.sh" CONTENT [[
version=@PROJECT_VERSION@
wanted_libtorch=@libtorch_version@
debian_packages='@packages@'
]] @ONLY)
install(PROGRAMS ${shell}/launcher.sh DESTINATION bin RENAME parasol)
install(FILES "${staged}/facts.sh" ${shell}/find.sh ${shell}/setup.sh DESTINATION lib/parasol)

# A component of its own, since a package leaves it out.
get_filename_component(libtorch "${LibTorch_INCLUDE_DIR}/.." ABSOLUTE)
file(CONFIGURE OUTPUT "${staged}/built-with" CONTENT "@libtorch@\n@PARASOL_PYTHON@\n" @ONLY)
install(FILES "${staged}/built-with" DESTINATION lib/parasol COMPONENT this-machine)
