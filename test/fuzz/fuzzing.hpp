#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <string_view>

#include "optimizers/input_error.hpp"

namespace parasol::fuzzing {

inline void require(bool holds) {
  if (!holds) std::abort();
}

/// Each target defines it. It may throw InputError, and nothing else.
void parse(std::string_view bytes);

}  // namespace parasol::fuzzing

// NOLINTNEXTLINE(misc-definitions-in-headers,readability-identifier-naming): libFuzzer's entry.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    parasol::fuzzing::parse({reinterpret_cast<const char*>(data), size});
  } catch (const parasol::InputError& error) {
    parasol::fuzzing::require(*error.what() != '\0');
  }
  return 0;
}
