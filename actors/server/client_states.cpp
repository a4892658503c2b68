#include "actors/server/client_states.hpp"

#include <ranges>
#include <utility>

#include "actors/protocol/to_device.hpp"
#include "optimizers/devices/transfer.hpp"

namespace parasol {

void ClientStates::limit_memory(double bytes, const std::filesystem::path& neighbour) {
  file_.emplace(neighbour);
  free_bytes_ = bytes;
  for (auto& [id, entry] : std::exchange(entries_, {})) keep(std::move(entry.client));
}

Client ClientStates::find(int id, std::int64_t round) const {
  const auto found = entries_.find(id);
  Client client = found != entries_.end() ? found->second.client : Client{.id = id};
  client.round = round;
  return client;
}

void ClientStates::keep(Client client) {
  if (const auto old = entries_.extract(client.id)) free_bytes_ += old.mapped().resident_bytes;
  std::erase_if(client.store, [](const auto& entry) { return !entry.second.defined(); });
  if (client.store.empty() && client.compression_errors.empty()) return;

  const auto each_tensor = [&](const TensorVisitor& visit) {
    for_each_tensor(client.store, visit);
    for_each_tensor(client.compression_errors, visit);
  };
  double bytes = 0;
  each_tensor([&](Tensor& tensor) {
    tensor = on_host(tensor).contiguous();
    bytes += static_cast<double>(tensor.nbytes());
  });
  // Every client is as likely to come next, so no choice of who leaves memory is better.
  if (bytes > free_bytes_) {
    each_tensor([&](Tensor& tensor) {
      tensor = file_->write(tensor.const_data_ptr(), tensor.sizes(), tensor.scalar_type());
    });
    bytes = 0;
  }
  free_bytes_ -= bytes;
  const int id = client.id;
  entries_[id] = {.client = std::move(client), .resident_bytes = bytes};
}

std::vector<Client> ClientStates::all() const {
  const auto clients = entries_ | std::views::values | std::views::transform(&Entry::client);
  return {clients.begin(), clients.end()};
}

}  // namespace parasol
