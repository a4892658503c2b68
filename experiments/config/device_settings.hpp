#pragma once

#include <string>

#include "experiments/config/resolver.hpp"
#include "optimizers/devices/device_map.hpp"

namespace parasol {

SettingGroup device_group();

/// The cards that a `devices` text asks for, in its order. Throws InputError.
std::vector<CardInfo> choose_cards(const std::string& devices, const CardSurvey& survey);

/// Leaves `devices` as "cpu" or a list of numbers, so that a resume finds the same cards. Follows
/// the objective's settings.
void resolve_devices(Resolver& resolver);

/// From resolved settings.
DeviceMap device_map_of(const Settings& settings);

/// Makes the module for cards ready if `devices` may come to name one. See load_accelerator().
void expect_devices(const std::string& devices);

/// Replaces the devices that a run had. Where its server lay no longer applies.
void change_devices(Given& given, const std::string& devices);

}  // namespace parasol
