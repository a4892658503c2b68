#include "experiments/models/task/exporting.hpp"

#include <algorithm>

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "experiments/models/task/dry_run.hpp"

namespace parasol {
namespace {

/// The lines that standardise the arguments. Their statistics are added to the wrapper.
std::string standardising_source(const Task& task, ModelSpec& wrapper) {
  std::string source;
  for (const Call::Argument& argument : task.exported_call().arguments) {
    if (argument.is_target) continue;
    const Array& input = task.data.train.inputs[argument.array];
    if (!input.mean.defined()) continue;
    // One number must not give a flattened input more axes.
    const auto bare = [](const Tensor& tensor) {
      return tensor.numel() == 1 ? tensor.reshape({}) : tensor;
    };
    wrapper.buffers.push_back({.name = "mean_" + argument.name, .tensor = bare(input.mean)});
    wrapper.buffers.push_back({.name = "std_" + argument.name, .tensor = bare(input.deviation)});
    // TorchScript numbers float64 and float32 so.
    source +=
        fmt::format("  {0} = (({0}.to(7) - self.mean_{0}) / self.std_{0}).to(6)\n", argument.name);
  }
  return source;
}

std::string blending_source(const Task& task, std::size_t members) {
  const auto outputs = task.network ? try_predicting(task, sample_batch(task, 2, false))
                                    : std::vector<ModelOutput>(1);
  std::vector<std::string> results;
  const auto heads = task.blending_heads(outputs);
  for (const OutputHead& head : heads) {
    std::vector<std::string> parts;
    parts.reserve(members);
    for (std::size_t i = 0; i < members; ++i) {
      parts.push_back(fmt::format("result{}_{}", i, outputs[head.output].selector));
    }
    const std::string blend =
        head.blend_source(fmt::format("[{}]", fmt::join(parts, ", ")), members);
    if (heads.size() == 1) return blend;
    results.push_back(fmt::format("{:?}: {}", head.name, blend));
  }
  return fmt::format("{{{}}}", fmt::join(results, ", "));
}

std::optional<ModelSpec> wrapper_for(const Task& task, const Network& network,
                                     std::size_t members) {
  ModelSpec wrapper{.kind = "Exported"};
  std::string body = standardising_source(task, wrapper);
  if (body.empty() && members == 1) return std::nullopt;
  const Call& call = task.exported_call();
  std::vector<std::string> names;
  std::vector<std::string> passed;
  for (const auto& [name, required] : network.arguments(call.method)) {
    if (std::ranges::count(call.arguments, name, &Call::Argument::name) == 0) continue;
    names.push_back(name);
    passed.push_back(fmt::format("{0}={0}", name));
  }
  for (std::size_t i = 0; i < members; ++i) {
    body += fmt::format("  result{0}_ = self.member{0}.{1}({2})\n", i, call.method,
                        fmt::join(passed, ", "));
  }
  wrapper.source = fmt::format("def forward(self, {}):\n{}  return {}\n", fmt::join(names, ", "),
                               body, members == 1 ? "result0_" : blending_source(task, members));
  return wrapper;
}

std::string notes_on(const Task& task, std::size_t members, bool wrapped) {
  nlohmann::json classes = nlohmann::json::object();
  for (const Array& target : task.data.train.targets) {
    if (!target.words.empty()) classes[target.name] = target.words;
  }
  std::map<std::string, double> fills;
  for (const TableColumn& column : task.data.columns) {
    if (column.categories.empty()) fills[column.name] = column.mean;
  }
  const nlohmann::json notes{{"built_in", task.spec.has_value()},
                             {"wrapped", wrapped},
                             {"members", members},
                             {"standardises", std::ranges::any_of(task.data.train.inputs,
                                                                  [](const Array& input) {
                                                                    return input.mean.defined();
                                                                  })},
                             {"features", task.data.feature_names},
                             {"fills", fills},
                             {"classes", classes}};
  return notes.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace

std::string export_model(const Task& task, const ModelState& state) {
  const auto network = task.network ? task.network : std::make_shared<Network>(*task.spec);
  std::vector<Network::Values> members;
  for (const auto& [weights, buffers] : members_of(state)) {
    members.push_back(task.unpack(weights, buffers, /*track_gradient=*/false));
    // Views would be saved as parts of one block of memory.
    for (Tensor& weight : members.back().weights) weight = weight.clone().set_requires_grad(true);
  }
  const auto wrapper = wrapper_for(task, *network, members.size());
  return network->archive(members, wrapper ? &*wrapper : nullptr,
                          notes_on(task, members.size(), wrapper.has_value()));
}

}  // namespace parasol
