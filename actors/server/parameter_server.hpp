#pragma once

#include <vector>

#include "actors/server/server.hpp"
#include "actors/server/shard_group.hpp"

namespace parasol {

/// Turns each input into a command that every shard of the centre follows.
class ParameterServer final : public Server {
 public:
  /// Shard 0 also keeps the counts and the buffers. The others may be taken out of `shards` while
  /// the Remote stands in for them.
  ParameterServer(const Training& training, Recorder recorder, MetricsSink& metrics,
                  ShardGroup& shards);

  void handle(const Message& message, Context& context) override;
  ModelState model() override;
  bool is_whole() const override { return std::ssize(shards_) == training().servers; }

 private:
  void on(const Pull& pull, Context& context);
  void on(const Push& push, Context& context);
  void on(const Join& join, Context& context);
  void on(const Lost& lost, Context& context);
  void on(const Due& due, Context& context);
  /// Also makes the row of order/.
  ShardAck command_shards(const ShardCommand& command, const Push* push, Context& context);

  void follow(const ShardCommand& command, Context& context) override;
  bool expects_input() const override;
  std::string awaited() const override;
  std::string weights_after(const ShardCommand& command) const override;
  bool needs_final_evaluation() const override;

  ShardGroup& shards_;
  std::vector<ShardAck> acks_;
};

}  // namespace parasol
