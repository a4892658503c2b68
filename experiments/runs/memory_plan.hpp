#pragma once

#include <string>
#include <vector>

#include "experiments/runs/experiment.hpp"

namespace parasol {

/// An estimate of one part of what a run needs on one machine.
struct MemoryPart {
  std::string name;
  double bytes = 0;
  /// The settings that make it smaller.
  std::string remedy;
};

/// The data, which are loaded already, and then the replicas, optimizer state, rule state,
/// activations and server.
std::vector<MemoryPart> plan_memory(const Experiment& experiment);

/// The same without the data, for some of the workers.
std::vector<MemoryPart> plan_training_memory(const Experiment& experiment, int workers,
                                             bool with_server);

/// The compute threads that take memory where those lie.
double busy_threads(const Experiment& experiment, int workers, bool with_server);

double total_of(const std::vector<MemoryPart>& parts);
/// Such as "replicas 1.2 GB, server 80 MB".
std::string list_of(const std::vector<MemoryPart>& parts);

/// Such as "1.25 GB".
std::string bytes_text(double bytes);

/// Throws InputError for a run that cannot fit in the memory that is free.
void check_memory(const Experiment& experiment);

}  // namespace parasol
