#include "actors/cluster/population.hpp"

#include <cmath>

#include "optimizers/random.hpp"

namespace parasol {
namespace {

enum class Trait : std::uint8_t { speed, bandwidth, availability, presence, dropout };

RandomStream draws_of(const Population& population, int client, Trait trait) {
  return RandomStream(population.seed, client, Purpose::client).branch(static_cast<int>(trait));
}

bool is_available(const Population& population, int client, std::int64_t round) {
  if (population.least_availability == 1) return true;
  const double chance = std::pow(population.least_availability,
                                 draws_of(population, client, Trait::availability).uniform(0));
  return draws_of(population, client, Trait::presence).uniform(round) < chance;
}

}  // namespace

std::vector<int> Population::cohort(std::int64_t round, int size) const {
  const RandomStream order(seed, round, Purpose::cohort);
  std::vector<int> chosen;
  for (const bool available : {true, false}) {
    for (int place = 0; place < clients && std::ssize(chosen) < size; ++place) {
      const auto client = static_cast<int>(order.permuted(place, clients));
      if (is_available(*this, client, round) == available) chosen.push_back(client);
    }
  }
  return chosen;
}

double Population::available_clients() const {
  if (least_availability == 1) return clients;
  return clients * (least_availability - 1) / std::log(least_availability);
}

bool Population::drops_out(int client, std::int64_t round) const {
  return draws_of(*this, client, Trait::dropout).uniform(round) < dropout;
}

double Population::speed_of(int client) const {
  return std::exp(speed_spread * draws_of(*this, client, Trait::speed).normal(0));
}

double Population::transfer_seconds(int client, std::int64_t bytes) const {
  const double factor =
      std::exp(bandwidth_spread * draws_of(*this, client, Trait::bandwidth).normal(0));
  return static_cast<double>(bytes) / (bytes_per_second * factor);
}

}  // namespace parasol
