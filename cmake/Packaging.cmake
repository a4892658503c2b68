# A .deb and an archive. Neither holds libtorch, which 'parasol setup' fetches.
set(CPACK_GENERATOR DEB TGZ)
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_PACKAGE_CONTACT "The Parasol developers")
set(CPACK_PACKAGE_FILE_NAME "parasol-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR}")
set(CPACK_INSTALL_CMAKE_PROJECTS "${PROJECT_BINARY_DIR}" parasol parasol /)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
  OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_VERBATIM_VARIABLES ON)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "\
Trains PyTorch models under parameter-server and peer-to-peer update rules, in a
deterministic cluster simulator, on threads or across machines.
After installing, run 'parasol setup', which fetches libtorch ${libtorch_version}.")
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# What PyTorch's wheel brings is no dependency on a Debian package.
file(GLOB cuda_folders "${libtorch}/../nvidia/*/lib")
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS "${libtorch_lib}" ${cuda_folders})
set(CPACK_DEBIAN_PACKAGE_DEPENDS "python3 (>= 3.11), python3-venv")
# For rules and experiment binaries of one's own, and for the examples.
string(JOIN ", " CPACK_DEBIAN_PACKAGE_RECOMMENDS
  g++ cmake make pkg-config ${development_packages} dataset-fashion-mnist)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA "${PROJECT_SOURCE_DIR}/cmake/debian/prerm")
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)

include(CPack)
