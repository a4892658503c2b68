#include "data/datasets/label_partitions.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <queue>
#include <utility>

#include "data/datasets/uneven_parts.hpp"
#include "optimizers/input_error.hpp"
#include "optimizers/random.hpp"

namespace parasol {
namespace {

using Rows = std::vector<std::int64_t>;

constexpr int most_draws = 100;
/// More clients are drawn for once, since a draw takes time in proportion to their number.
constexpr int most_redrawn_clients = 1000;
/// After a draw with so many empty parts, one without any is as good as impossible.
constexpr std::ptrdiff_t hopelessly_many = 64;

struct SortedByClass {
  struct Class {
    std::int64_t label = 0;
    std::int64_t first = 0;
    std::int64_t size = 0;
  };

  std::vector<Class> classes;
  /// Class after class, and shuffled within each.
  Rows examples;
};

SortedByClass sort_by_class(const BatchPlan& plan, std::span<const std::int64_t> labels) {
  std::map<std::int64_t, std::int64_t> next;
  for (const std::int64_t label : labels) ++next[label];
  SortedByClass sorted{.classes = {}, .examples = Rows(labels.size())};
  std::int64_t first = 0;
  for (auto& [label, count] : next) {
    sorted.classes.push_back({.label = label, .first = first, .size = count});
    first += std::exchange(count, first);
  }
  const RandomStream deal(plan.seed, 0, Purpose::partition);
  for (std::int64_t place = 0; place < plan.examples; ++place) {
    const std::int64_t example = deal.permuted(place, plan.examples);
    sorted.examples[next[labels[example]]++] = example;
  }
  return sorted;
}

/// The logarithm of a gamma variate, which itself would underflow for a small shape. Marsaglia and
/// Tsang's method, for shape + 1, times a uniform variate to the power 1 / shape.
double log_gamma_variate(const RandomStream& random, double shape) {
  const double d = shape + 2.0 / 3;
  for (std::int64_t counter = 1;; counter += 2) {
    const double x = random.normal(counter);
    const double v = std::pow(1 + x / std::sqrt(9 * d), 3);
    if (v > 0 && std::log(random.uniform(counter + 1)) < x * x / 2 + d * (1 - v + std::log(v))) {
      return std::log(d * v) + std::log(random.uniform(0)) / shape;
    }
  }
}

/// The running sums of the parts' shares. The last is 1.
std::vector<double> dirichlet_cuts(const RandomStream& random, int workers, double alpha) {
  std::vector<double> cuts;
  cuts.reserve(static_cast<std::size_t>(workers));
  for (int worker = 0; worker < workers; ++worker) {
    cuts.push_back(log_gamma_variate(random.branch(worker), alpha));
  }
  const double top = std::ranges::max(cuts);
  double total = 0;
  for (double& cut : cuts) cut = total += std::exp(cut - top);
  for (double& cut : cuts) cut /= total;
  return cuts;
}

/// The part of each of the sorted examples.
std::vector<int> dirichlet_owners(const SortedByClass& sorted, const RandomStream& random,
                                  int parts, double alpha) {
  std::vector<int> owners;
  owners.reserve(sorted.examples.size());
  for (const auto& [label, first, size] : sorted.classes) {
    const auto cuts = dirichlet_cuts(random.branch(label), parts, alpha);
    for (int part = 0; part < parts; ++part)
      owners.resize(first + std::llround(cuts[part] * static_cast<double>(size)), part);
  }
  return owners;
}

/// Every example is as likely to move, so the other parts keep their proportions.
void fill_empty_parts(std::vector<int>& owners, Rows& sizes, const RandomStream& order) {
  std::int64_t tried = 0;
  for (int part = 0; part < std::ssize(sizes); ++part) {
    while (sizes[part] == 0) {
      int& owner = owners[order.permuted(tried++, std::ssize(owners))];
      if (sizes[owner] == 1) continue;
      --sizes[std::exchange(owner, part)];
      sizes[part] = 1;
    }
  }
}

/// How many parts hold each class: in proportion to its size, so that the parts are about equal.
Rows holders_of_classes(const SortedByClass& sorted, int parts, int each) {
  const auto classes = std::ssize(sorted.classes);
  const std::int64_t places = std::int64_t{parts} * each;
  if (each > classes || places < classes) {
    throw InputError(
        "data.classes-each cannot be {} for {} classes in {} parts: give from {} to {}", each,
        classes, parts, (classes + parts - 1) / parts, classes);
  }
  Rows holders(sorted.classes.size(), 1);
  std::priority_queue<std::pair<double, std::size_t>> fullest;
  const auto offer = [&](std::size_t index) {
    const std::int64_t size = sorted.classes[index].size;
    if (holders[index] < std::min<std::int64_t>(size, parts))
      fullest.emplace(static_cast<double>(size) / static_cast<double>(holders[index]), index);
  };
  for (std::size_t index = 0; index < holders.size(); ++index) offer(index);
  for (std::int64_t given = classes; given < places; ++given) {
    if (fullest.empty()) {
      throw InputError(
          "the classes have too few examples to give {} parts {} each: lower data.classes-each",
          parts, each);
    }
    const std::size_t index = fullest.top().second;
    fullest.pop();
    ++holders[index];
    offer(index);
  }
  return holders;
}

/// The parts of each class, by systematic sampling from the places that are still open. No class
/// has more of those than there are parts left, so none is drawn twice for a part, or left over.
std::vector<std::vector<int>> draw_holders(Rows open, int parts, const RandomStream& random) {
  std::vector<std::vector<int>> holders(open.size());
  std::vector<std::size_t> order(open.size());
  std::iota(order.begin(), order.end(), 0);
  for (int part = 0; part < parts; ++part) {
    const RandomStream own = random.branch(part);
    for (std::size_t i = 1; i < order.size(); ++i)
      std::swap(order[i], order[own.bits(static_cast<std::int64_t>(i)) % (i + 1)]);
    const int left = parts - part;
    auto ahead = static_cast<std::int64_t>(own.bits(0) % static_cast<std::uint64_t>(left));
    for (const std::size_t index : order) {
      ahead -= open[index];
      if (ahead >= 0) continue;
      ahead += left;
      --open[index];
      holders[index].push_back(part);
    }
  }
  return holders;
}

}  // namespace

void partition_by_label(BatchPlan& plan, std::span<const std::int64_t> labels) {
  plan.partition = Partition::listed;
  plan.listed = std::make_shared<Rows>(sort_by_class(plan, labels).examples);
}

void partition_by_dirichlet(BatchPlan& plan, std::span<const std::int64_t> labels, double alpha) {
  const SortedByClass sorted = sort_by_class(plan, labels);
  const RandomStream draws(plan.seed, 1, Purpose::partition);
  const int last_draw = plan.clients > most_redrawn_clients ? 0 : most_draws - 1;
  for (int draw = 0;; ++draw) {
    auto owners = dirichlet_owners(sorted, draws.branch(draw), plan.parts(), alpha);
    Rows sizes(static_cast<std::size_t>(plan.parts()));
    for (const int owner : owners) ++sizes[owner];
    const auto empty = std::ranges::count(sizes, 0);
    if (empty > 0 && empty < hopelessly_many && draw < last_draw) continue;
    fill_empty_parts(owners, sizes, {plan.seed, 3, Purpose::partition});
    assign_examples(plan, sorted.examples, owners);
    return;
  }
}

void partition_by_shards(BatchPlan& plan, std::span<const std::int64_t> labels, int each) {
  const std::int64_t shards = std::int64_t{plan.parts()} * each;
  if (shards > plan.examples) {
    throw InputError("{} examples cannot be cut into {} shards: give data.shards-each at most {}",
                     plan.examples, shards, plan.examples / plan.parts());
  }
  const RandomStream deal(plan.seed, 4, Purpose::partition);
  std::vector<int> owners;
  owners.reserve(labels.size());
  for (std::int64_t shard = 0; shard < shards; ++shard) {
    owners.resize((shard + 1) * plan.examples / shards,
                  static_cast<int>(deal.permuted(shard, shards) / each));
  }
  assign_examples(plan, sort_by_class(plan, labels).examples, owners);
}

void partition_by_classes(BatchPlan& plan, std::span<const std::int64_t> labels, int each,
                          std::span<const double> shares) {
  const SortedByClass sorted = sort_by_class(plan, labels);
  const auto holders = draw_holders(holders_of_classes(sorted, plan.parts(), each), plan.parts(),
                                    {plan.seed, 5, Purpose::partition});
  std::vector<int> owners;
  owners.reserve(labels.size());
  for (std::size_t index = 0; index < holders.size(); ++index) {
    const std::vector<int>& parts = holders[index];
    std::vector<double> own(parts.size());
    std::ranges::transform(parts, own.begin(), [&](int part) { return shares[part]; });
    const auto boundaries = boundaries_for(own, sorted.classes[index].size);
    for (std::size_t i = 0; i < parts.size(); ++i)
      owners.resize(sorted.classes[index].first + boundaries[i + 1], parts[i]);
  }
  assign_examples(plan, sorted.examples, owners);
}

}  // namespace parasol
