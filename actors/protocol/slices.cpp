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

/// Packs each slice of `values`. Returns what the bytes stand for, if anybody needs that.
Tensor pack(const Training& training, const Tensor& values, const std::string& name,
            const RandomStream& random, EncodedCommit& encoded) {
  const bool tracked = training.rule_info.compression_use == CompressionUse::tracked;
  std::vector<Tensor> arriving;
  for (int shard = 0; shard < training.servers; ++shard) {
    const Tensor slice = on_host(slice_of(training, values, shard));
    const Tensor bytes = training.compressor->pack(slice, random.branch(shard));
    named(encoded.slices[static_cast<std::size_t>(shard)], name) = bytes;
    if (training.error_feedback || tracked)
      arriving.push_back(training.compressor->unpack(bytes, slice));
  }
  encoded.packed.push_back(name);
  return arriving.empty() ? Tensor() : joined(arriving, values.device());
}

void check_partial(const Training& training, const Payload& payload, const Tensor& pulled) {
  if (training.servers > 1) {
    throw std::logic_error(
        "with shards, a commit needs one element per weight: set the rule's needs_whole_vector");
  }
  if (payload.tensor.dim() != 1 || payload.tensor.scalar_type() != pulled.scalar_type() ||
      payload.kind == Payload::Kind::weights) {
    throw std::logic_error(
        "of some weights, only flat changes or gradients can be compressed: remove compression");
  }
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

  const bool compresses = training.compressor && !payload.exact;
  const bool is_partial = payload.tensor.sizes() != pulled.sizes();
  if (is_partial && (compresses || training.servers > 1)) check_partial(training, payload, pulled);
  if (is_partial && compresses) encoded.packed_size = payload.tensor.numel();
  encoded.arriving = payload.tensor;
  std::vector<std::string> names{""};
  for (const auto& [name, tensor] : payload.more_tensors) {
    if (tensor.sizes() == pulled.sizes()) names.push_back(name);
  }
  std::int64_t index = 0;
  for (const std::string& name : names) {
    const Tensor whole = named(payload, name).contiguous();
    if (compresses && whole.scalar_type() == pulled.scalar_type() && whole.numel() > 0) {
      const bool is_weights = name.empty() && payload.kind == Payload::Kind::weights;
      Tensor values = is_weights ? kernels::scaled_difference(whole, pulled, 1) : whole;
      const std::string key = payload.tag == 0 ? name : name + '#' + std::to_string(payload.tag);
      if (errors.contains(key))
        values = kernels::scaled_sum(values, errors.at(key), training.feedback_decay);
      // Compression could hide a divergence, so such a tensor travels as it is.
      if (kernels::fingerprint(values).finite) {
        const Tensor arriving = pack(training, values, name, random.branch(index++), encoded);
        if (training.error_feedback) errors[key] = kernels::scaled_difference(values, arriving, 1);
        if (name.empty() && arriving.defined())
          encoded.arriving = is_weights ? kernels::scaled_sum(arriving, pulled, 1) : arriving;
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
    const bool is_partial = name.empty() && push.packed_size > 0;
    const Tensor like =
        served.is_cpu() && !is_partial
            ? served
            : at::empty({is_partial ? push.packed_size : served.numel()}, served.scalar_type());
    tensor = moved_to(training.compressor->unpack(tensor, like), served.device());
    if (name.empty() && payload.kind == Payload::Kind::weights) {
      kernels::add_scaled(tensor, served, 1);
    }
  }
  return payload;
}

}  // namespace parasol
