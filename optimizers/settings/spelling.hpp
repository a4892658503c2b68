#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace parasol {

/// The candidate that is the fewest edits away from `word`, ignoring case.
std::string nearest_spelling(std::string_view word, const std::vector<std::string>& candidates);

std::string lowercase(std::string_view text);

/// Without leading and trailing white space.
std::string_view trimmed(std::string_view text);

/// The trimmed parts between separators; none for a blank text.
std::vector<std::string> split(std::string_view text, char separator);

}  // namespace parasol
