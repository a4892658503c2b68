#include "optimizers/compression/chunked_top_k.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include <ATen/ops/empty.h>
#include <ATen/ops/zeros.h>

#include "optimizers/compression/binning.hpp"
#include "optimizers/devices/transfer.hpp"
#include "optimizers/kernels/loops.hpp"

namespace parasol {
namespace {

std::int64_t largest_divisor(std::int64_t number, std::int64_t most) {
  std::int64_t divisor = std::min(number, most);
  while (number % divisor != 0) --divisor;
  return divisor;
}

/// A row for each frequency.
Tensor cosine_basis(std::int64_t size) {
  const Tensor basis = at::empty({size, size}, at::kDouble);
  const auto length = static_cast<double>(size);
  for (std::int64_t i = 0; i < size * size; ++i) {
    const auto [frequency, place] = std::div(i, size);
    const double angle = std::numbers::pi * static_cast<double>(frequency * (2 * place + 1));
    basis.data_ptr<double>()[i] =
        std::sqrt((frequency == 0 ? 1 : 2) / length) * std::cos(angle / (2 * length));
  }
  return basis;
}

Tensor in_form_of(const Tensor& basis, const Tensor& like) {
  return moved_to(basis.to(like.scalar_type()), like.device());
}

}  // namespace

ChunkedTopK::ChunkedTopK(const Layers& layers, Options options) : bins_(options.bins) {
  for (const Layer& layer : layers) {
    Chunks& chunks =
        all_.emplace_back(Chunks{.layer = layer,
                                 .height = largest_divisor(layer.rows(), options.side),
                                 .width = largest_divisor(layer.columns(), options.side)});
    const auto share = std::llrint(static_cast<double>(options.keep * chunks.size()) /
                                   static_cast<double>(options.side * options.side));
    chunks.keep =
        std::clamp<std::int64_t>(options.in_proportion ? share : options.keep, 1, chunks.size());
    if (!options.transforms) continue;
    chunks.down = cosine_basis(chunks.height);
    chunks.across = cosine_basis(chunks.width);
  }
}

Tensor ChunkedTopK::Chunks::of(const Tensor& flat) const {
  return layer.range.of(flat).view({-1, height, layer.columns() / width, width}).transpose(1, 2);
}

std::int64_t ChunkedTopK::bytes(const Tensor& like) const {
  std::int64_t total = 0;
  for (const Chunks& chunks : all_) {
    const std::int64_t kept = chunks.count() * chunks.keep;
    total += bytes_for_bits(kept, bits_for(chunks.size()));
    total +=
        bins_ > 0 ? binned_bytes(kept, bins_, like.element_size()) : kept * like.element_size();
  }
  return total;
}

Tensor ChunkedTopK::pack(const Tensor& flat) const {
  ByteWriter packed(bytes(flat));
  for (const Chunks& chunks : all_) {
    Tensor rows = chunks.of(flat);
    if (chunks.down.defined())
      rows = in_form_of(chunks.down, flat).matmul(rows).matmul(in_form_of(chunks.across, flat).t());
    rows = rows.reshape({-1, chunks.size()});
    const Tensor chosen = std::get<1>(rows.abs().topk(chunks.keep, 1));
    const Tensor places = on_host(chosen).contiguous();
    const Tensor values = on_host(rows.gather(1, chosen)).contiguous();
    const auto* place = places.const_data_ptr<std::int64_t>();
    put_bits(packed, places.numel(), bits_for(chunks.size()),
             [&](std::int64_t i) { return place[i]; });
    kernels::with_precision(values, [&]<class T>() {
      const std::span kept(values.const_data_ptr<T>(), static_cast<std::size_t>(values.numel()));
      if (bins_ > 0) return put_binned<T>(packed, kept, bins_);
      for (const T value : kept) packed.put(value);
    });
  }
  return packed.bytes();
}

Tensor ChunkedTopK::merged(const Tensor& messages, const Tensor& like, double divisor) const {
  std::vector<ByteReader> readers;
  for (const Tensor& row : messages.unbind()) readers.emplace_back(row, bytes(like));
  const Tensor flat = at::empty(like.sizes(), like.options());
  for (const Chunks& chunks : all_) {
    Tensor sums = at::zeros(chunks.of(flat).sizes(), like.scalar_type());
    kernels::with_precision(sums, [&]<class T>() {
      std::vector<T> values(static_cast<std::size_t>(chunks.count() * chunks.keep));
      std::vector<std::int64_t> places(values.size());
      std::vector<int> senders(divisor > 0 ? 0 : static_cast<std::size_t>(sums.numel()));
      T* sum = sums.data_ptr<T>();
      for (ByteReader& packed : readers) {
        take_bits(packed, std::ssize(places), bits_for(chunks.size()),
                  [&](std::int64_t i, std::int64_t place) {
                    ByteReader::expect(place < chunks.size());
                    places[static_cast<std::size_t>(i)] = i / chunks.keep * chunks.size() + place;
                  });
        if (bins_ > 0) take_binned<T>(packed, values, bins_);
        for (std::size_t i = 0; i < places.size(); ++i) {
          const T value = bins_ > 0 ? values[i] : packed.take<T>();
          T& mean = sum[places[i]];
          mean += divisor > 0 ? value / static_cast<T>(divisor)
                              : (value - mean) /
                                    static_cast<T>(++senders[static_cast<std::size_t>(places[i])]);
        }
      }
    });
    sums = moved_to(sums, like.device());
    if (chunks.down.defined()) {
      sums = in_form_of(chunks.down, like).t().matmul(sums).matmul(in_form_of(chunks.across, like));
      // Where the true value is 0, a sign would be that of the rounding error.
      const Tensor sizes = sums.abs();
      const double noise = like.scalar_type() == at::kFloat ? 1e-5 : 1e-13;
      sums.masked_fill_(sizes.lt(sizes.amax({2, 3}, /*keepdim=*/true).mul_(noise)), 0);
    }
    chunks.of(flat).copy_(sums);
  }
  return flat;
}

}  // namespace parasol
