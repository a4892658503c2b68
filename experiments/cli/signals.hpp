#pragma once

namespace parasol {

/// From now on SIGINT, SIGTERM and SIGHUP ask the run to stop in good order. Another, a second or
/// more after the first, ends the process at once, which is as safe as kill -9.
void catch_stop_signals();

/// The first of those signals that came, or 0.
int pending_signal();

}  // namespace parasol
