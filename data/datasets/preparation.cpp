#include "data/datasets/preparation.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include <ATen/ops/avg_pool2d.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/tensor.h>
#include <ATen/ops/where.h>

#include "data/datasets/client_ids.hpp"
#include "optimizers/input_error.hpp"
#include "optimizers/random.hpp"

namespace parasol {
namespace {

const Array& only_input(const Dataset& data, const Split& split, std::string_view setting) {
  if (split.inputs.size() != 1 || data.is_text()) {
    throw InputError("{} needs one input that is not text: remove it", setting);
  }
  return split.inputs.front();
}

Split rows_between(Split split, std::int64_t first, std::int64_t end) {
  for (auto* arrays : {&split.inputs, &split.targets}) {
    for (Array& array : *arrays) array.values = array.values.slice(0, first, end);
  }
  return split;
}

template <class Label>
void number_labels(const std::vector<Array*>& arrays, Label (*label_of)(const Array&, double)) {
  std::vector<Tensor> stored;
  std::map<Label, std::int64_t> numbers;
  const auto values_of = [](const Tensor& tensor) {
    return std::span(tensor.data_ptr<double>(), static_cast<std::size_t>(tensor.numel()));
  };
  for (const Array* array : arrays) {
    stored.push_back(array->values.to(at::kDouble).clone(at::MemoryFormat::Contiguous));
    for (const double value : values_of(stored.back())) numbers[label_of(*array, value)];
  }
  std::vector<std::string> words;
  for (auto& [label, number] : numbers) {
    number = std::ssize(words);
    words.push_back(fmt::format("{}", label));
  }
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    Array& array = *arrays[i];
    for (double& value : values_of(stored[i])) {
      value = static_cast<double>(numbers.at(label_of(array, value)));
    }
    array.values = stored[i].to(at::kLong);
    array.mapped = false;
    array.words = words;
    array.measure();
  }
}

/// The axes of a batch that share one mean.
Shape pooled_axes(const Array& array) {
  const auto rank = std::ssize(array.shape());
  // Two axes of bytes are a grey image, and of anything else a sequence of features.
  const std::int64_t kept = rank == 2 ? (array.encoding == Encoding::pixels ? -1 : 2) : 1;
  Shape axes = consecutive(0, rank + 1);
  std::erase(axes, kept);
  return axes;
}

}  // namespace

bool move_channels_first(Dataset& data) {
  bool moved = false;
  for (Split* split : data.splits()) {
    for (auto* arrays : {&split->inputs, &split->targets}) {
      for (Array& array : *arrays) {
        if (array.values.dim() != 4) continue;
        array.values = array.values.permute({0, 3, 1, 2});
        moved = true;
      }
    }
  }
  return moved;
}

void reshape_input(Dataset& data, const Shape& shape) {
  for (Split* split : data.splits()) {
    Array array = only_input(data, *split, "data.shape");
    double width = 1;
    for (const std::int64_t extent : shape) width *= static_cast<double>(extent);
    if (width != static_cast<double>(array.width())) {
      throw InputError("data.shape {} does not fit {}, whose examples are {}: give {} values",
                       shape_text(shape), array.origin, shape_text(array.shape()), array.width());
    }
    Shape whole = shape;
    whole.insert(whole.begin(), array.rows());
    const Tensor reshaped = array.values.reshape(whole);
    array.mapped = array.mapped && reshaped.is_alias_of(array.values);
    array.values = reshaped;
    split->inputs = {array};
  }
}

void downscale(Dataset& data, std::int64_t factor, bool pixels) {
  for (Split* split : data.splits()) {
    Array images = only_input(data, *split, "data.downscale");
    if (images.values.dim() == 3) images.values = images.values.unsqueeze(1);
    const Shape shape = images.shape();
    if (shape.size() != 3 || shape[1] % factor != 0 || shape[2] % factor != 0) {
      throw InputError(
          "data.downscale {} does not divide the examples of {}, which are {}: give images whose "
          "height and width it divides",
          factor, images.origin, shape_text(shape));
    }
    Array small{.name = "x",
                .origin = images.origin,
                .values = at::empty({images.rows(), shape[0], shape[1] / factor, shape[2] / factor},
                                    at::kFloat)};
    images.for_each_block([&](std::int64_t first, const Tensor& block) {
      const Tensor large = block.to(at::kFloat).div(pixels && images.holds_bytes() ? 255 : 1);
      small.values.narrow(0, first, block.size(0)).copy_(at::avg_pool2d(large, factor));
    });
    small.measure();
    images.name = "y";
    if (!pixels && images.holds_bytes()) images.values = images.values.to(at::kFloat);
    split->inputs = {small};
    split->targets = {images};
  }
}

void encode_labels(Dataset& data, std::size_t target) {
  const auto arrays = data.target(target);
  if (arrays.front()->words.empty()) {
    number_labels<double>(arrays, [](const Array&, double value) { return value; });
    return;
  }
  for (const Array* array : arrays) {
    const auto blank = std::ranges::find(array->words, "");
    if (blank == array->words.end()) continue;
    const auto number = blank - array->words.begin();
    throw InputError("{} has no label in row {}: fill it in, or remove the row", array->origin,
                     array->find([&](const Tensor& block) { return block.eq(number); })->row);
  }
  number_labels<std::string>(arrays, [](const Array& array, double value) {
    return array.words[static_cast<std::size_t>(value)];
  });
}

Split hold_out(Dataset& data, double share, std::string_view setting) {
  const Split all = data.train;
  const std::int64_t size = all.size();
  const std::int64_t held = std::llround(share * static_cast<double>(size));
  if (held < 1 || held >= size) {
    throw InputError("{} {} holds out {} of {} examples: leave some on each side", setting, share,
                     held, size);
  }
  if (data.is_text()) {
    data.train = rows_between(all, 0, size - held);
    return rows_between(all, size - held, size);
  }
  const RandomStream random(0, setting == "data.validation" ? 0 : 1, Purpose::validation);
  std::vector<std::int64_t> held_rows;
  std::vector<std::int64_t> kept_rows;
  const auto marks = all.clients ? share_of_each_client(all, share, random) : std::vector<bool>();
  for (std::int64_t row = 0; row < size; ++row) {
    const bool is_held = all.clients ? marks[row] : random.permuted(row, size) < held;
    (is_held ? held_rows : kept_rows).push_back(row);
  }
  if (held_rows.empty()) {
    throw InputError("{} {} holds out nothing, as each client keeps an example: give such a set",
                     setting, share);
  }
  data.train = all.only(kept_rows);
  return all.only(held_rows);
}

Split fixed_subset(const Split& split, std::int64_t count) {
  if (split.size() <= count) return split;
  const RandomStream random(0, 0, Purpose::evaluation_subset);
  std::vector<std::int64_t> examples = consecutive(0, count);
  for (std::int64_t& example : examples) example = random.permuted(example, split.size());
  std::ranges::sort(examples);
  return split.only(examples);
}

void standardise(Dataset& data, std::size_t input) {
  Array array = data.train.inputs.at(input);
  // Makes gather() keep float64, in which large values still differ.
  array.mean = at::tensor(0.0);
  const Shape axes = pooled_axes(array);
  const std::int64_t size = data.train.size();
  const std::int64_t step = std::max<std::int64_t>(1, block_values / array.width());
  const auto block_at = [&](std::int64_t first, std::int64_t end) {
    return array.gather(data.train.rows_of(consecutive(first, end))).to(at::kDouble);
  };
  const auto mean_of = [&](const auto& term) {
    Tensor mean = at::tensor(0.0, at::kDouble);
    for (std::int64_t first = 0; first < size; first += step) {
      const Tensor block = block_at(first, std::min(first + step, size));
      const double share = static_cast<double>(block.size(0)) / static_cast<double>(size);
      mean = mean.add(term(block).mean(axes, /*keepdim=*/true), share);
    }
    return mean;
  };
  // Measured from one of its own values, a constant feature has a deviation of exactly 0.
  const Tensor origin = block_at(0, 1).amax(axes, /*keepdim=*/true);
  const Tensor mean = origin.add(mean_of([&](const Tensor& block) { return block.sub(origin); }));
  const Tensor deviation =
      mean_of([&](const Tensor& block) { return block.sub(mean).square(); }).sqrt();
  const Tensor divisor = at::where(deviation.gt(0), deviation, 1.0);
  // A rare category would get a large input, so those stay 0 or 1.
  for (std::int64_t first = 0; const TableColumn& column : data.columns) {
    const auto count = std::ssize(column.categories);
    if (count > 0 && mean.dim() == 2) {
      mean.narrow(1, first, count).zero_();
      divisor.narrow(1, first, count).fill_(1);
    }
    first += std::max<std::int64_t>(count, 1);
  }
  for (Array* each : data.input(input)) {
    each->mean = mean;
    each->deviation = divisor;
  }
}

}  // namespace parasol
