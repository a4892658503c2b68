#pragma once

// How the examples are divided among workers or clients.

#include <cstdint>
#include <string_view>
#include <vector>

#include "optimizers/settings/setting.hpp"

namespace parasol {

/// They change neither the data nor the model.
std::vector<Setting> partition_settings();

/// Checks data.partition against the settings that go with it, and fills in their defaults.
void resolve_partition(Settings& settings);

/// For data that come in `named` parts: they are the clients, unless there are as many workers.
/// `what` says so in a message. Throws InputError.
void take_clients_from_data(Settings& settings, std::int64_t named, std::string_view what);

}  // namespace parasol
