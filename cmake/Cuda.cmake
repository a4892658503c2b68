# Sets PARASOL_WITH_CUDA if there is a CUDA toolkit that fits a libtorch built for CUDA.
set(PARASOL_CUDA AUTO CACHE STRING "Build for NVIDIA cards: AUTO, ON or OFF")


function(parasol_find_cuda obstacle)
  if(NOT TARGET LibTorch::cuda)
    set(${obstacle} "this libtorch is built for the processor alone" PARENT_SCOPE)
    return()
  endif()
  find_program(CMAKE_CUDA_COMPILER NAMES "$ENV{CUDACXX}" nvcc
    HINTS ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda /opt/cuda PATH_SUFFIXES bin)
  if(NOT CMAKE_CUDA_COMPILER)
    set(${obstacle} "nvcc is not found; CUDA_HOME can name its toolkit" PARENT_SCOPE)
    return()
  endif()
  # A toolkit may refuse this C++ compiler, and enable_language() would then end the whole build.
  execute_process(COMMAND "${CMAKE_CUDA_COMPILER}" -std=c++20 -ccbin "${CMAKE_CXX_COMPILER}" -x cu
    -E /dev/null -o /dev/null RESULT_VARIABLE failed ERROR_VARIABLE complaint OUTPUT_QUIET)
  if(failed)
    set(${obstacle} "${CMAKE_CUDA_COMPILER} compiles no C++20 here: ${complaint}" PARENT_SCOPE)
    return()
  endif()
  # Streams pass between libtorch and our kernels, so both must use one runtime.
  execute_process(COMMAND "${CMAKE_CUDA_COMPILER}" --version OUTPUT_VARIABLE about)
  string(REGEX MATCH "release ([0-9]+)" ignored "${about}")
  set(major "${CMAKE_MATCH_1}")
  file(STRINGS "${LibTorch_C10_CUDA_LIBRARY}" runtime REGEX "^libcudart.*\\.so\\.[0-9]+" LIMIT_COUNT 1)
  if(runtime AND NOT runtime MATCHES "\\.so\\.${major}")
    set(${obstacle} "the toolkit is CUDA ${major}, and libtorch needs ${runtime}" PARENT_SCOPE)
  endif()
endfunction()

set(PARASOL_WITH_CUDA FALSE)
if(PARASOL_CUDA)
  set(obstacle "")
  parasol_find_cuda(obstacle)
  if(NOT obstacle)
    set(CMAKE_CUDA_HOST_COMPILER "${CMAKE_CXX_COMPILER}")
    # Machine code and PTX for each, so that any later card runs it too.
    set(CMAKE_CUDA_ARCHITECTURES 80 90)
    enable_language(CUDA)
    # CMake before 3.25.2 does not know that nvcc has this.
    set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
    set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
    set(CMAKE_CUDA_STANDARD 20)
    find_package(CUDAToolkit REQUIRED)
    set(PARASOL_WITH_CUDA TRUE)
  elseif(PARASOL_CUDA STREQUAL "AUTO")
    message(NOTICE "Building without GPU support: ${obstacle}.")
  else()
    message(FATAL_ERROR "PARASOL_CUDA is on, but ${obstacle}.")
  endif()
endif()
