add_library(parasol_data STATIC
  datasets/batch_plan.cpp
  datasets/dataset.cpp
  datasets/idx.cpp
  files/atomic_file.cpp
  files/checkpoint_file.cpp
  files/claim.cpp
  files/csv.cpp
  files/process_mark.cpp
  files/run_lock.cpp
  files/text_file.cpp
  runfile/hdf5_support.cpp
  runfile/run_reader.cpp
  runfile/run_writer.cpp)
target_link_libraries(parasol_data
  PUBLIC parasol_optimizers
  PRIVATE HDF5::HDF5 ZLIB::ZLIB PkgConfig::xxhash)
target_precompile_headers(parasol_data REUSE_FROM parasol_optimizers)
