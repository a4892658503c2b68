#pragma once

namespace parasol {

/// Takes over `+`, `-`, `*` and `/` of flat vectors, with the same bits. Call it before any thread
/// runs a rule in Python.
void install_fast_arithmetic();

}  // namespace parasol
