#pragma once

#include <string>

#include "experiments/config/resolver.hpp"
#include "optimizers/devices/device_map.hpp"

namespace parasol {

SettingGroup device_group();

/// The GPUs that a `devices` text asks for, in its order. Throws InputError.
std::vector<GpuInfo> choose_gpus(const std::string& devices, const GpuSurvey& survey);

/// Leaves `devices` as "cpu" or a list of numbers, so that a resume finds the same GPUs. Follows
/// the objective's settings.
void resolve_devices(Resolver& resolver);

/// From resolved settings.
DeviceMap device_map_of(const Settings& settings);

/// Makes the module for GPUs ready if `devices` may come to name one. See load_accelerator().
void expect_devices(const std::string& devices);

/// Replaces the devices that a run had. Where its server lay no longer applies.
void change_devices(RawConfig& given, const std::string& devices);

}  // namespace parasol
