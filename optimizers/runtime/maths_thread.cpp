#include "optimizers/runtime/maths_thread.hpp"

#include <limits>
#include <mutex>
#include <utility>

#include <ATen/Context.h>
#include <ATen/Parallel.h>

// Both act on the calling thread alone, unlike at::set_num_threads(). libtorch brings them, unless
// it is built without that library. NOLINTBEGIN(readability-identifier-naming)
extern "C" __attribute__((weak)) void omp_set_num_threads(int threads);
extern "C" __attribute__((weak)) int MKL_Set_Num_Threads_Local(int threads);
// NOLINTEND(readability-identifier-naming)

namespace parasol {
namespace {

thread_local bool in_maths_scope = false;

bool flushes_denormals() {
  const volatile float least = std::numeric_limits<float>::min();
  const volatile float half = least / 2;
  return half == 0;
}

/// Returns the earlier count of MKL's.
int set_own_threads(int openmp, int mkl) {
  if (omp_set_num_threads != nullptr) omp_set_num_threads(openmp);
  return MKL_Set_Num_Threads_Local != nullptr ? MKL_Set_Num_Threads_Local(mkl) : 0;
}

}  // namespace

MathsScope::MathsScope() : outermost_(!std::exchange(in_maths_scope, true)) {
  if (!outermost_) return;
  {
    // This also has libtorch set the thread up now, which would later undo what follows. That
    // touches a pool which all threads share, and which the first call after a fork replaces.
    static std::mutex mutex;
    const std::scoped_lock lock(mutex);
    openmp_threads_ = at::get_num_threads();
  }
  mkl_threads_ = set_own_threads(1, 1);
  flushed_denormals_ = flushes_denormals();
  at::Context::setFlushDenormal(true);
}

MathsScope::~MathsScope() {
  if (!outermost_) return;
  in_maths_scope = false;
  set_own_threads(openmp_threads_, mkl_threads_);
  at::Context::setFlushDenormal(flushed_denormals_);
}

bool MathsScope::active() { return in_maths_scope; }

void prepare_maths_thread() {
  if (in_maths_scope) return;
  thread_local const MathsScope for_good;
}

}  // namespace parasol
