#pragma once

#include <filesystem>

namespace parasol {

/// Writes the three files that Credentials reads. The authority's own key is thrown away, so nobody
/// can make more. Throws InputError if any of them exists.
void write_certificates(const std::filesystem::path& folder, int days);

}  // namespace parasol
