# Defines LibTorch::cpu from PARASOL_LIBTORCH, a folder that holds libtorch's include/ and lib/, and
# LibTorch::cuda if it is built for CUDA.
# PyTorch's own TorchConfig.cmake is avoided: in a CUDA wheel it demands a CUDA toolkit.
set(PARASOL_LIBTORCH "$ENV{PARASOL_LIBTORCH}" CACHE PATH "Folder with libtorch's include/ and lib/")

find_path(LibTorch_INCLUDE_DIR ATen/core/Tensor.h HINTS "${PARASOL_LIBTORCH}/include" NO_CACHE)
find_library(LibTorch_CPU_LIBRARY torch_cpu HINTS "${PARASOL_LIBTORCH}/lib" NO_CACHE)
find_library(LibTorch_C10_LIBRARY c10 HINTS "${PARASOL_LIBTORCH}/lib" NO_CACHE)

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(LibTorch
  REQUIRED_VARS LibTorch_CPU_LIBRARY LibTorch_C10_LIBRARY LibTorch_INCLUDE_DIR
  REASON_FAILURE_MESSAGE "Run scripts/build, or set PARASOL_LIBTORCH to your own libtorch.")

if(LibTorch_FOUND AND NOT TARGET LibTorch::cpu)
  add_library(LibTorch::cpu INTERFACE IMPORTED)
  target_include_directories(LibTorch::cpu INTERFACE
    "${LibTorch_INCLUDE_DIR}" "${LibTorch_INCLUDE_DIR}/torch/csrc/api/include")
  target_link_libraries(LibTorch::cpu INTERFACE "${LibTorch_CPU_LIBRARY}" "${LibTorch_C10_LIBRARY}")
  # An RPATH, unlike a RUNPATH, also finds the libraries that a conda libtorch depends on.
  target_link_options(LibTorch::cpu INTERFACE LINKER:--disable-new-dtags)
endif()

find_library(LibTorch_CUDA_LIBRARY torch_cuda PATHS "${PARASOL_LIBTORCH}/lib" NO_DEFAULT_PATH NO_CACHE)
find_library(LibTorch_C10_CUDA_LIBRARY c10_cuda PATHS "${PARASOL_LIBTORCH}/lib" NO_DEFAULT_PATH NO_CACHE)
if(LibTorch_FOUND AND LibTorch_CUDA_LIBRARY AND LibTorch_C10_CUDA_LIBRARY AND NOT TARGET LibTorch::cuda)
  add_library(LibTorch::cuda INTERFACE IMPORTED)
  target_link_libraries(LibTorch::cuda INTERFACE
    "${LibTorch_CUDA_LIBRARY}" "${LibTorch_C10_CUDA_LIBRARY}" LibTorch::cpu)
endif()
