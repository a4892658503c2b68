file(GLOB sources CONFIGURE_DEPENDS */*.cpp)
parasol_add_part(parasol_data SOURCES ${sources}
  LIBRARIES HDF5::HDF5 ZLIB::ZLIB PkgConfig::libzip PkgConfig::xxhash nlohmann_json::nlohmann_json)
parasol_compile_by_folder(parasol_data)
