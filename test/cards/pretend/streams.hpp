#pragma once

#include <c10/core/Stream.h>

namespace parasol::pretend {

inline constexpr auto card_type = c10::DeviceType::PrivateUse1;

/// The calling thread's, on that card. Without an index, on its current card.
c10::Stream current_stream(c10::Device card);

}  // namespace parasol::pretend
