// Version 0.1.0 kept the state of peers in the fields of a parameter server and its workers.

#include "actors/checkpoint/migration.hpp"

#include <nlohmann/json.hpp>

#include "actors/protocol/messages.hpp"

namespace parasol {
namespace {

nlohmann::json take_field(nlohmann::json& object, const char* name) {
  nlohmann::json value = std::move(object.at(name));
  object.erase(name);
  return value;
}

void separate_peer_log(nlohmann::json& server) {
  nlohmann::json log{{"causes_pending", take_field(server, "causes_pending")},
                     {"moved_since_evaluation", take_field(server, "moved_since_evaluation")},
                     {"peers", nlohmann::json::array()}};
  for (nlohmann::json& record : server.at("roster")) {
    nlohmann::json peer{{"events", take_field(record, "accounts")}};
    if (peer["events"] > 0) {
      peer["replica"] = take_field(record, "served");
      peer["moved_at"] = take_field(record, "served_version");
    }
    log["peers"].push_back(std::move(peer));
  }
  server["peer_log"] = std::move(log);
}

/// A Centre on its way to a peer was its start.
void retype_starts(nlohmann::json& events) {
  for (nlohmann::json& event : events) {
    if (event.at("kind") != Message(Centre{}).index()) continue;
    const nlohmann::json centre = take_field(event, "message");
    event["kind"] = Message(PeerStart{}).index();
    event["message"] = {{"worker", centre.at("worker")},
                        {"quota", centre.at("cursor").at("quota")},
                        {"weights", centre.at("weights")},
                        {"buffers", centre.at("buffers")}};
  }
}

}  // namespace

void migrate_checkpoint(nlohmann::json& checkpoint) {
  nlohmann::json& server = checkpoint.at("server");
  if (!server.contains("causes_pending")) return;
  if (server["causes_pending"] > 0) {
    retype_starts(checkpoint.at("clock").at("events"));
    // A peer's job took its weights from `pulled` as it began.
    for (nlohmann::json& replica : checkpoint.at("replicas"))
      replica["weights"] = replica.at("pulled");
  }
  separate_peer_log(server);
  for (nlohmann::json& shard : checkpoint.at("other_shards")) separate_peer_log(shard);
}

}  // namespace parasol
