#pragma once

namespace parasol {

/// Settings of HDF5 for the whole process. Only a program calls it, before it uses HDF5 or starts a
/// thread.
void set_up_hdf5();

}  // namespace parasol
