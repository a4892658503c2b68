#include "actors/protocol/slices.hpp"

#include <algorithm>

#include <ATen/ops/cat.h>
#include <ATen/ops/empty.h>

#include "actors/protocol/to_device.hpp"
#include "optimizers/devices/transfer.hpp"
#include "optimizers/kernels/flat_maths.hpp"

namespace parasol {
namespace {

Tensor& named(Payload& payload, const std::string& name) {
  return name.empty() ? payload.tensor : payload.more_tensors.at(name);
}

/// Packs each slice of `values`, and returns what the packed bytes leave out.
Tensor pack(const Training& training, const Tensor& values, const std::string& name,
            const RandomStream& random, EncodedCommit& encoded) {
  std::vector<Tensor> dropped;
  for (int shard = 0; shard < training.servers; ++shard) {
    const Tensor slice = on_host(slice_of(training, values, shard));
    const Tensor bytes = training.compressor->pack(slice, random.branch(shard));
    named(encoded.slices[static_cast<std::size_t>(shard)], name) = bytes;
    if (!training.error_feedback) continue;
    dropped.push_back(
        kernels::scaled_difference(slice, training.compressor->unpack(bytes, slice), 1));
  }
  encoded.packed.push_back(name);
  return dropped.empty() ? Tensor() : joined(dropped, values.device());
}

}  // namespace

std::int64_t slice_start(const Training& training, int shard) {
  return training.objective->info().parameters * shard / training.servers;
}

Tensor slice_of(const Training& training, const Tensor& whole, int shard) {
  if (training.servers == 1) return whole;
  return whole.slice(0, slice_start(training, shard), slice_start(training, shard + 1));
}

Tensor joined(const std::vector<Tensor>& slices) {
  return slices.size() == 1 ? slices.front() : at::cat(slices);
}

Tensor joined(std::vector<Tensor> slices, c10::Device device) {
  for (Tensor& slice : slices) slice = moved_to(slice, device);
  return joined(slices);
}

EncodedCommit encode_commit(const Training& training, Payload payload, const Tensor& pulled,
                            TensorStore& errors, const RandomStream& random) {
  EncodedCommit encoded{.slices = std::vector(static_cast<std::size_t>(training.servers), payload)};

  if (payload.tensor.sizes() != pulled.sizes()) {
    throw std::logic_error("with shards or compression, a commit needs one element per weight");
  }
  std::vector<std::string> names{""};
  for (const auto& [name, tensor] : payload.more_tensors) {
    if (tensor.sizes() == pulled.sizes()) names.push_back(name);
  }
  std::int64_t index = 0;
  for (const std::string& name : names) {
    const Tensor whole = named(payload, name).contiguous();
    if (training.compressor && whole.scalar_type() == pulled.scalar_type()) {
      const bool is_weights = name.empty() && payload.kind == Payload::Kind::weights;
      Tensor values = is_weights ? kernels::scaled_difference(whole, pulled, 1) : whole;
      if (errors.contains(name)) values = kernels::scaled_sum(values, errors.at(name), 1);
      // Compression could hide a divergence, so such a tensor travels as it is.
      if (kernels::fingerprint(values).finite) {
        const Tensor dropped = pack(training, values, name, random.branch(index++), encoded);
        if (dropped.defined()) errors[name] = dropped;
        continue;
      }
    }
    for (int shard = 0; shard < training.servers; ++shard) {
      named(encoded.slices[static_cast<std::size_t>(shard)], name) =
          slice_of(training, whole, shard);
    }
  }
  return encoded;
}

Payload decode_commit(const Training& training, const Push& push, int shard, const Tensor& served) {
  Payload payload = push.slice(shard);
  if (training.devices.uses_gpus()) to_device(payload, served.device());
  for (const std::string& name : push.packed) {
    Tensor& tensor = named(payload, name);
    const Tensor like = served.is_cpu() ? served : at::empty(served.sizes(), served.scalar_type());
    tensor = moved_to(training.compressor->unpack(tensor, like), served.device());
    if (name.empty() && payload.kind == Payload::Kind::weights) {
      kernels::add_scaled(tensor, served, 1);
    }
  }
  return payload;
}

}  // namespace parasol
