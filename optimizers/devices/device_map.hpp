#pragma once

#include <optional>
#include <vector>

#include <c10/core/Device.h>

#include "optimizers/devices/cards.hpp"

namespace parasol {

/// Where a run's maths happens in this process.
struct DeviceMap {
  /// Empty for a run on the processor. CUDA is shown these alone, so libtorch counts them from 0.
  std::vector<CardInfo> cards{};
  /// A place in `cards`; none for the host.
  std::optional<std::size_t> server_card{};
  bool deterministic = false;

  bool uses_cards() const { return !cards.empty(); }
  c10::Device card(std::size_t place) const;
  /// Round the cards in turn, so that any range of workers is spread evenly.
  c10::Device of_worker(int worker) const {
    return cards.empty() ? c10::kCPU : card(static_cast<std::size_t>(worker) % cards.size());
  }
  c10::Device of_server() const { return server_card ? card(*server_card) : c10::kCPU; }
  c10::Device of_evaluation() const { return server_card ? of_server() : of_worker(0); }

  /// Starts CUDA on these cards, if there are any. The process cannot fork afterwards.
  void start() const;
  /// The most bytes that libtorch has held on each card since start().
  std::vector<double> peak_bytes() const;
};

}  // namespace parasol
