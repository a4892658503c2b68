#pragma once

#include <c10/core/Stream.h>

namespace parasol::mock {

inline constexpr auto gpu_type = c10::DeviceType::PrivateUse1;

/// The calling thread's, on that GPU. Without an index, on its current GPU.
c10::Stream current_stream(c10::Device gpu);

}  // namespace parasol::mock
