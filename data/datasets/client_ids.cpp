#include "data/datasets/client_ids.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "data/datasets/numerals.hpp"
#include "optimizers/input_error.hpp"

namespace parasol {
namespace {

/// Each word's place in sorted order. Numbers go by value, as they would in an array.
std::vector<std::int64_t> ranks_of_ids(const std::vector<std::string>& words) {
  std::vector<double> numbers;
  for (const std::string& word : words) {
    if (const auto number = parse_numeral(word, DecimalMark::point)) numbers.push_back(*number);
  }
  if (numbers.size() < words.size()) numbers.assign(words.size(), 0);
  auto order = consecutive(0, std::ssize(words));
  std::ranges::sort(order, {}, [&](std::int64_t i) { return std::tie(numbers[i], words[i]); });
  std::vector<std::int64_t> ranks(words.size());
  for (std::int64_t rank = 0; rank < std::ssize(order); ++rank) ranks[order[rank]] = rank;
  return ranks;
}

}  // namespace

void number_clients(Array& ids) {
  if (ids.width() != 1)
    throw InputError("{} has {} values in a row: give one client id", ids.origin, ids.width());
  ids.measure();
  if (!ids.extent.whole)
    throw InputError("{} has fractions: give whole numbers or words as client ids", ids.origin);
  if (const auto blank = std::ranges::find(ids.words, ""); blank != ids.words.end()) {
    const auto number = blank - ids.words.begin();
    throw InputError("{} has no client id in row {}: fill it in, or remove the row", ids.origin,
                     ids.find([&](const Tensor& block) { return block.eq(number); })->row);
  }
  // Not through float64, in which long ids would fall together.
  ids.values = ids.values.to(at::kLong).reshape({-1}).clone(at::MemoryFormat::Contiguous);
  const std::span values(ids.values.data_ptr<std::int64_t>(), static_cast<std::size_t>(ids.rows()));
  if (ids.words.empty()) {
    std::vector<std::int64_t> distinct(values.begin(), values.end());
    std::ranges::sort(distinct);
    distinct.erase(std::ranges::unique(distinct).begin(), distinct.end());
    for (std::int64_t& id : values) id = std::ranges::lower_bound(distinct, id) - distinct.begin();
  } else {
    const auto ranks = ranks_of_ids(ids.words);
    for (std::int64_t& id : values) id = ranks[id];
  }
  ids = {.name = "client", .origin = ids.origin, .values = ids.values};
  ids.measure();
}

std::vector<std::int64_t> clients_in(const Split& split) {
  if (!split.clients) return {};
  const auto* ids = split.clients->values.const_data_ptr<std::int64_t>();
  auto found = split.rows ? *split.rows : consecutive(0, split.size());
  for (std::int64_t& row : found) row = ids[row];
  return found;
}

std::int64_t count_clients(const Split& split) {
  return split.clients ? 1 + std::llround(split.clients->extent.high) : 0;
}

std::vector<bool> share_of_each_client(const Split& split, double share,
                                       const RandomStream& random) {
  const auto clients = clients_in(split);
  std::vector<std::int64_t> wanted(static_cast<std::size_t>(count_clients(split)));
  for (const std::int64_t client : clients) ++wanted[client];
  // Rounding is carried from client to client, or small ones would all give nothing.
  double so_far = 0;
  for (std::int64_t& count : wanted) {
    const std::int64_t before = std::llround(so_far);
    so_far += share * static_cast<double>(count);
    count = std::min<std::int64_t>(std::llround(so_far) - before, count - 1);
  }
  std::vector<bool> marks(clients.size());
  for (std::int64_t place = 0; place < std::ssize(clients); ++place) {
    const std::int64_t example = random.permuted(place, std::ssize(clients));
    marks[example] = wanted[clients[example]]-- > 0;
  }
  return marks;
}

}  // namespace parasol
