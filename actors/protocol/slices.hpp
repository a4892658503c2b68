// How the flat weights, and what is sent about them, are cut into one slice per shard.
#pragma once

#include <string>
#include <vector>

#include "actors/protocol/messages.hpp"
#include "actors/protocol/training.hpp"

namespace parasol {

/// The first weight of a shard; for one past the last shard, the number of weights.
std::int64_t slice_start(const Training& training, int shard);

/// A view of that shard's part of a tensor with one element per weight.
Tensor slice_of(const Training& training, const Tensor& whole, int shard);

/// The slices in one tensor; a single one is not copied.
Tensor joined(const std::vector<Tensor>& slices);

/// The same on `device`, wherever the slices lie.
Tensor joined(std::vector<Tensor> slices, c10::Device device);

/// A commit as it travels.
struct EncodedCommit {
  std::vector<Payload> slices;
  /// The names of the tensors that are compressed; the main one's is empty.
  std::vector<std::string> packed{};
  /// As in Push.
  std::int64_t packed_size = 0;
  /// The main tensor as the server will see it, if the rule tracks that.
  Tensor arriving{};
};

/// Cuts a payload up and compresses it, if the training does. `errors` holds what compression has
/// dropped so far. Further tensors of another size than the model's go whole to every shard.
EncodedCommit encode_commit(const Training& training, Payload payload, const Tensor& pulled,
                            TensorStore& errors, const RandomStream& random);

/// The shard's slice of a commit, as its rule sees it. `served` is what the worker pulled.
Payload decode_commit(const Training& training, const Push& push, int shard, const Tensor& served);

}  // namespace parasol
