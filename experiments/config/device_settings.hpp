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

/// `given` without what needs a GPU, for planning a run that another machine will do.
RawConfig without_gpus(RawConfig given);

/// Puts that back into settings that were resolved from without_gpus(given). Gives how many GPUs
/// the other machine must show: one for cuda and auto, or none where auto means the CPU.
int assume_gpus(Settings& settings, const RawConfig& given);

/// Replaces the devices that a run had. Where its server lay no longer applies.
void change_devices(RawConfig& given, const std::string& devices);

}  // namespace parasol
