# The module that the program loads when a run asks for a GPU.
add_library(parasol_cuda MODULE cuda_accelerator.cpp launch.cu)
target_include_directories(parasol_cuda PRIVATE "${PROJECT_SOURCE_DIR}")
target_link_libraries(parasol_cuda PRIVATE LibTorch::cuda CUDA::cudart ${CMAKE_DL_LIBS})
# Nothing of libtorch_cuda is called by name: loading it registers its operators.
target_link_options(parasol_cuda PRIVATE LINKER:--no-as-needed LINKER:--no-undefined)
# The CPU's kernels neither contract nor keep denormals, so both give the same bits.
target_compile_options(parasol_cuda PRIVATE
  "$<$<COMPILE_LANGUAGE:CUDA>:--fmad=false;--ftz=true>")
set_target_properties(parasol_cuda PROPERTIES CUDA_RUNTIME_LIBRARY None)
