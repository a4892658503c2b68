#pragma once

#include <string_view>

namespace parasol {

/// Whether a failure's cause is the machine's, such as a full disk, so that the same run may
/// succeed later. It goes by the text, which is all that passes through HDF5, TorchScript and other
/// nodes.
bool is_machine_fault(std::string_view cause);

}  // namespace parasol
