#include "data/runfile/hdf5_setup.hpp"

#include <cstdlib>

#include "data/runfile/hdf5_support.hpp"

namespace parasol {

void set_up_hdf5() {
  // The variable would override unlocked_access().
  unsetenv("HDF5_USE_FILE_LOCKING");
  // After a failed write the library crashes in its own clean-up at exit.
  H5dont_atexit();
}

}  // namespace parasol
