#pragma once

// How long work takes. Draws are keyed by worker and step, or by worker and time, so that every
// rule meets the same slow steps and the same stragglers.

#include <cstdint>

#include "actors/cluster/cluster.hpp"

namespace parasol {

StepTime draw_step_time(const Cluster& cluster, int worker, std::int64_t step);

/// The factor on the window that begins with `first_step`.
double draw_jitter(const Cluster& cluster, int worker, std::int64_t first_step);
/// The same on the commit that reaches the server at that time.
double draw_server_jitter(const Cluster& cluster, int worker, std::int64_t nanoseconds);

/// The seconds that this worker needs, from `start`, for what takes `work` seconds at speed 1:
/// its own speed, the intervals in which it straggles, and its pauses.
double stretched(const Cluster& cluster, int worker, double start, double work);

/// Whether the cluster has stragglers, and yet no worker was one before `end`.
bool missed_all_stragglers(const Cluster& cluster, int workers, double end);

}  // namespace parasol
