#pragma once

#include <string>
#include <vector>

#include "experiments/runs/memory_plan.hpp"

namespace parasol {

/// What the run needs on the card at this place in its DeviceMap. The data stay on the host.
std::vector<MemoryPart> plan_card_memory(const Experiment& experiment, std::size_t place);

/// Throws InputError for a run that cannot fit in what its cards have free.
void check_card_memory(const Experiment& experiment);

/// From now on, an exception about a card's memory is described with this run's plan.
void explain_full_cards(const Experiment& experiment);

}  // namespace parasol
