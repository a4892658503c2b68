#pragma once

/// Marks a function that is compiled for the processor and for a card.
#ifdef __CUDACC__
#define PARASOL_ANYWHERE __host__ __device__
#else
#define PARASOL_ANYWHERE
#endif
