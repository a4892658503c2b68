#include "optimizers/devices/device_map.hpp"

#include <cstdlib>

#include <ATen/Context.h>
#include <fmt/ranges.h>

#include "optimizers/devices/accelerator.hpp"
#include "optimizers/input_error.hpp"

namespace parasol {
namespace {

/// No library can then touch a card that the user did not list.
void hide_other_cards(const std::vector<CardInfo>& cards) {
  std::vector<std::string> selectors;
  selectors.reserve(cards.size());
  for (const CardInfo& card : cards) selectors.push_back(card.selector);
  const std::string wanted = fmt::format("{}", fmt::join(selectors, ","));
  static const std::string shown = wanted;
  if (wanted != shown) {
    throw InputError(
        "CUDA has started on other cards in this process: give its runs the same devices");
  }
  setenv("CUDA_VISIBLE_DEVICES", shown.c_str(), /*replace=*/1);
}

}  // namespace

c10::Device DeviceMap::card(std::size_t place) const {
  return {accelerator().type(), static_cast<c10::DeviceIndex>(place)};
}

void DeviceMap::start() const {
  at::Context& libtorch = at::globalContext();
  libtorch.setDeterministicAlgorithms(deterministic && uses_cards(), /*warn_only=*/false);
  if (!uses_cards()) return;
  hide_other_cards(cards);
  // cuBLAS repeats only with a fixed workspace, and reads this once.
  if (deterministic) setenv("CUBLAS_WORKSPACE_CONFIG", ":4096:8", /*replace=*/0);
  libtorch.setDeterministicFillUninitializedMemory(false);
  libtorch.setDeterministicCuDNN(deterministic);
  libtorch.setBenchmarkCuDNN(false);
  libtorch.setUserEnabledCuDNN(true);
  // By default cuDNN would round float32 to ten bits of mantissa.
  libtorch.setAllowTF32CuDNN(false);
  libtorch.lazyInitDevice(accelerator().type());
  for (std::size_t place = 0; place < cards.size(); ++place) accelerator().reset_peak(card(place));
}

std::vector<double> DeviceMap::peak_bytes() const {
  std::vector<double> peaks;
  peaks.reserve(cards.size());
  for (std::size_t place = 0; place < cards.size(); ++place) {
    peaks.push_back(accelerator().memory(card(place)).peak);
  }
  return peaks;
}

}  // namespace parasol
