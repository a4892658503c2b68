#include "actors/server/shard_group.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "actors/protocol/slices.hpp"

namespace parasol {
namespace {

/// Unlike std::hypot, it keeps a NaN beside an infinity, as the norm of the whole vector does.
double joint_norm(double a, double b) { return std::sqrt(a * a + b * b); }

std::logic_error disagreement(const Training& training) {
  return std::logic_error(fmt::format(
      "rule {} decides differently on different shards: set its needs_whole_vector, and remove "
      "servers",
      training.rule_info.name));
}

}  // namespace

void follow_together(const Training& training, ShardGroup& shards, const ShardCommand& command,
                     const Push* push, Context& context, std::vector<ShardAck>& acks) {
  std::vector<Centre> merged;
  for (auto& [index, shard] : shards) {
    std::vector<Centre> answers;
    acks.push_back(shard.follow(command, push, answers));
    for (Centre& answer : answers) {
      answer.rest.resize(static_cast<std::size_t>(training.servers - 1));
      std::swap(answer.weights, answer.slice(index));
    }
    if (index == shards.begin()->first) {
      merged = std::move(answers);
      continue;
    }
    if (!std::ranges::equal(merged, answers, {}, &Centre::worker, &Centre::worker)) {
      throw disagreement(training);
    }
    for (std::size_t i = 0; i < merged.size(); ++i)
      merged[i].slice(index) = answers[i].slice(index);
  }
  for (Centre& answer : merged) context.send(std::move(answer));
}

ShardAck combined(const Training& training, std::vector<ShardAck>& acks) {
  if (acks.size() == 1) return std::move(acks.front());
  std::ranges::sort(acks, {}, &ShardAck::shard);
  ShardAck whole = acks.front();
  CommitFacts& facts = whole.commit;

  for (std::size_t shard = 1; shard < acks.size(); ++shard) {
    const ShardAck& part = acks[shard];
    if (part.version != whole.version || part.answers != whole.answers ||
        part.commit.applied != facts.applied) {
      throw disagreement(training);
    }
    whole.hash = whole.hash * 0x9e3779b1U + part.hash;
    whole.finite = whole.finite && part.finite;
    facts.finite = facts.finite && part.commit.finite;
    facts.distance = joint_norm(facts.distance, part.commit.distance);
    facts.norm = joint_norm(facts.norm, part.commit.norm);
    facts.bytes += part.commit.bytes;
    facts.pulled_bytes += part.commit.pulled_bytes;
    whole.bytes += part.bytes;
    // A running mean by weight leaves a metric that all shards agree on as it is.
    const double share = 1 - static_cast<double>(slice_start(training, part.shard)) /
                                 static_cast<double>(slice_start(training, part.shard + 1));
    for (std::size_t i = 0; i < facts.metrics.size(); ++i) {
      facts.metrics[i] += share * (part.commit.metrics.at(i) - facts.metrics[i]);
    }
    for (std::size_t i = 0; i < whole.path.size(); ++i) {
      whole.path[i] = joined({whole.path[i], part.path.at(i)});
    }
  }
  return whole;
}

}  // namespace parasol
