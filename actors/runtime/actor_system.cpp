#include "actors/runtime/actor_system.hpp"

#include <caf/all.hpp>
#include <caf/scheduler/test_coordinator.hpp>
#include <fmt/format.h>

namespace parasol {

ActorSystem::ActorSystem(std::unique_ptr<caf::actor_system_config> config, bool has_threads)
    : has_threads_(has_threads),
      config_(std::move(config)),
      system_(std::make_unique<caf::actor_system>(*config_)) {}

ActorSystem::ActorSystem(ActorSystem&&) noexcept = default;

ActorSystem::~ActorSystem() = default;

ActorSystem ActorSystem::on_threads(int threads) {
  auto config = std::make_unique<caf::actor_system_config>();
  config->set("scheduler.policy", caf::atom("sharing"));
  config->set("scheduler.max-threads", threads);
  config->set("scheduler.max-throughput", 1);
  return {std::move(config), /*has_threads=*/true};
}

ActorSystem ActorSystem::on_this_thread() {
  auto config = std::make_unique<caf::actor_system_config>();
  config->set("scheduler.policy", caf::atom("testing"));
  return {std::move(config), /*has_threads=*/false};
}

void ActorSystem::run_pending() {
  if (!has_threads_) static_cast<caf::scheduler::test_coordinator&>(system_->scheduler()).run();
}

std::string ActorSystem::library_version() {
  return fmt::format("{}.{}.{}", CAF_MAJOR_VERSION, CAF_MINOR_VERSION, CAF_PATCH_VERSION);
}

}  // namespace parasol
