#include "experiments/runs/card_memory.hpp"

#include <algorithm>
#include <regex>

#include <fmt/format.h>

#include "optimizers/devices/accelerator.hpp"
#include "optimizers/input_error.hpp"
#include "optimizers/runtime/exceptions.hpp"

namespace parasol {
namespace {

/// CUDA's context, and cuBLAS's and cuDNN's code: a usual figure.
constexpr double runtime_bytes = 0.6e9;

std::string label_of(const CardInfo& card) {
  return fmt::format("cuda:{} ({})", card.number, card.name);
}

std::string remedies(const std::vector<MemoryPart>& parts) {
  return std::ranges::max(parts, {}, &MemoryPart::bytes).remedy + ", or other --devices";
}

/// libtorch names the card in its own count. Its libraries name none, and the fullest is likeliest.
std::size_t place_in(const std::string& complaint, const DeviceMap& map) {
  if (std::smatch named; std::regex_search(complaint, named, std::regex(R"(GPU (\d{1,3}) has)"))) {
    return std::min<std::size_t>(std::stoul(named[1]), map.cards.size() - 1);
  }
  std::vector<double> free;
  free.reserve(map.cards.size());
  for (std::size_t place = 0; place < map.cards.size(); ++place) {
    free.push_back(accelerator().memory(map.card(place)).free);
  }
  return static_cast<std::size_t>(std::ranges::min_element(free) - free.begin());
}

bool is_about_memory(const std::string& complaint) {
  return std::ranges::any_of(
      std::array{"CUDA out of memory", "CUDA error: out of memory", "_STATUS_ALLOC_FAILED"},
      [&](const char* sign) { return complaint.find(sign) != std::string::npos; });
}

}  // namespace

std::vector<MemoryPart> plan_card_memory(const Experiment& experiment, std::size_t place) {
  const Training& training = experiment.training;
  const DeviceMap& map = training.devices;
  int workers = 0;
  for (int worker = 0; worker < training.workers(); ++worker) {
    if (map.of_worker(worker) == map.card(place)) ++workers;
  }
  return plan_training_memory(experiment, workers, map.server_card == place);
}

void check_card_memory(const Experiment& experiment) {
  const auto& cards = experiment.training.devices.cards;
  for (std::size_t place = 0; place < cards.size(); ++place) {
    const CardInfo& card = cards[place];
    const auto parts = plan_card_memory(experiment, place);
    const double free = card.free_bytes.value_or(card.total_bytes);
    if (total_of(parts) + runtime_bytes <= free) continue;
    throw InputError(
        "the run needs about {} on {} ({}) and {} for CUDA itself; others hold {} of its {}: use "
        "{}",
        bytes_text(total_of(parts)), label_of(card), list_of(parts), bytes_text(runtime_bytes),
        bytes_text(card.total_bytes - free), bytes_text(card.total_bytes), remedies(parts));
  }
}

void explain_full_cards(const Experiment& experiment) {
  const DeviceMap& map = experiment.training.devices;
  std::vector<std::vector<MemoryPart>> plans;
  plans.reserve(map.cards.size());
  for (std::size_t place = 0; place < map.cards.size(); ++place) {
    plans.push_back(plan_card_memory(experiment, place));
  }
  set_exception_rewording([map, plans](const std::string& complaint) {
    if (!map.uses_cards() || !is_about_memory(complaint)) return complaint;
    const std::size_t place = place_in(complaint, map);
    const CardMemory memory = accelerator().memory(map.card(place));
    const double total = map.cards[place].total_bytes;
    return fmt::format(
        "{} is out of memory. Of its {}, this run holds {}, and others and CUDA itself {}. The run "
        "needs about {} there ({}): use {}. 'parasol resume' goes on from the last checkpoint, and "
        "takes --threads, --devices and --server-device",
        label_of(map.cards[place]), bytes_text(total), bytes_text(memory.held),
        bytes_text(std::max(0.0, total - memory.free - memory.held)),
        bytes_text(total_of(plans[place])), list_of(plans[place]), remedies(plans[place]));
  });
}

}  // namespace parasol
