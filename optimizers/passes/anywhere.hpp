#pragma once

/// Marks a function that is compiled for the CPU and for a GPU.
#ifdef __CUDACC__
#define PARASOL_ANYWHERE __host__ __device__
#else
#define PARASOL_ANYWHERE
#endif
