#include "optimizers/runtime/maths_thread.hpp"

#include <mutex>

#include <ATen/Context.h>
#include <ATen/Parallel.h>

#include "optimizers/runtime/block_cache.hpp"

namespace parasol {

void prepare_maths_thread() {
  thread_local bool prepared = false;
  if (prepared) return;
  prepared = true;
  install_block_cache();
  // set_num_threads also resizes a pool that all threads share.
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  at::set_num_threads(1);
  at::globalContext().setFlushDenormal(true);
}

}  // namespace parasol
