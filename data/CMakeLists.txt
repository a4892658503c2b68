file(GLOB sources CONFIGURE_DEPENDS */*.cpp)
add_library(parasol_data STATIC ${sources})
target_link_libraries(parasol_data
  PUBLIC parasol_optimizers
  PRIVATE HDF5::HDF5 ZLIB::ZLIB PkgConfig::libzip PkgConfig::xxhash)
target_precompile_headers(parasol_data REUSE_FROM parasol_optimizers)
