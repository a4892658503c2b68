#include "optimizers/robust/robustness.hpp"

#include <algorithm>
#include <stdexcept>

#include <fmt/format.h>

#include "optimizers/kernels/flat_maths.hpp"
#include "optimizers/robust/vectors.hpp"

namespace parasol {
namespace {

/// One of a commit's tensors, as a flat vector. Weights count as their difference from `base`,
/// since a sign or a length means something only for a change.
class CommitTensor {
 public:
  /// The main tensor's name is empty.
  CommitTensor(std::string name, const Tensor& base) : name_(std::move(name)), base_(&base) {}

  static std::vector<CommitTensor> all_of(const Commit& commit, const Tensor& base) {
    std::vector<CommitTensor> all{{"", base}};
    for (const auto& [name, tensor] : commit.more_tensors) all.emplace_back(name, base);
    return all;
  }

  Tensor read(Commit& commit) const {
    const Tensor& tensor = in(commit);
    if (tensor.scalar_type() != at::kFloat && tensor.scalar_type() != at::kDouble) {
      throw std::logic_error(
          "the rule's commits hold packed values or indices, which can be neither aggregated nor "
          "attacked: set its takes_aggregator to false");
    }
    const Tensor flat = tensor.contiguous().view({-1});
    return is_weights(commit) ? kernels::scaled_difference(flat, *base_, 1) : flat;
  }

  /// They share one tensor.
  void write(const std::vector<Commit*>& commits, const Tensor& vector) const {
    const Tensor& old = in(*commits.front());
    if (!vector.defined() || vector.dim() != 1 || vector.numel() != old.numel() ||
        vector.device() != old.device()) {
      throw std::invalid_argument(
          "an aggregator or an attack must give one vector, like each that it was given");
    }
    Tensor tensor = vector.to(old.scalar_type()).contiguous();
    if (is_weights(*commits.front())) tensor = kernels::scaled_sum(*base_, tensor, 1);
    tensor = tensor.view(old.sizes());
    for (Commit* commit : commits) in(*commit) = tensor;
  }

  /// Gives use(context) the entries of `stores` that belong to `owner` and this tensor.
  template <class Use>
  Tensor with_store(TensorStore& stores, const char* owner, std::int64_t tag, RoundContext context,
                    Use use) const {
    const std::string prefix = fmt::format("{}/{}/{}/", owner, tag, name_);
    TensorStore own;
    for (auto entry = stores.lower_bound(prefix);
         entry != stores.end() && entry->first.starts_with(prefix); entry = stores.erase(entry)) {
      own[entry->first.substr(prefix.size())] = entry->second;
    }
    context.store = &own;
    Tensor result = use(context);
    for (const auto& [key, tensor] : own) stores[prefix + key] = tensor;
    return result;
  }

 private:
  Tensor& in(Commit& commit) const {
    return name_.empty() ? commit.tensor : commit.more_tensors.at(name_);
  }
  bool is_weights(const Commit& commit) const {
    return name_.empty() && commit.kind == Payload::Kind::weights;
  }

  std::string name_;
  const Tensor* base_;
};

void check_alike(const std::vector<Commit>& round) {
  const auto fit = [](const Tensor& a, const Tensor& b) {
    return a.sizes() == b.sizes() && a.scalar_type() == b.scalar_type();
  };
  const auto entries_fit = [&](const auto& a, const auto& b) {
    return a.first == b.first && fit(a.second, b.second);
  };
  const Commit& first = round.front();
  for (const Commit& commit : round) {
    if (commit.kind == first.kind && commit.tag == first.tag && fit(commit.tensor, first.tensor) &&
        std::ranges::equal(commit.more_tensors, first.more_tensors, entries_fit)) {
      continue;
    }
    throw std::logic_error(
        "the commits of one round differ in kind, tag or tensors, so they can be neither "
        "aggregated nor forged: set the rule's takes_aggregator to false");
  }
}

template <class Predicate>
std::vector<Commit*> commits_where(std::vector<Commit>& round, Predicate wanted) {
  std::vector<Commit*> found;
  for (Commit& commit : round) {
    if (wanted(commit)) found.push_back(&commit);
  }
  return found;
}

Vectors vectors_in(const std::vector<Commit*>& commits, const CommitTensor& tensor) {
  Vectors vectors;
  vectors.reserve(commits.size());
  for (Commit* commit : commits) vectors.push_back(tensor.read(*commit));
  return vectors;
}

std::vector<int> senders_of(const std::vector<Commit*>& commits) {
  std::vector<int> workers;
  workers.reserve(commits.size());
  for (const Commit* commit : commits) workers.push_back(commit->worker);
  return workers;
}

void forge_round(const Robustness& run, std::vector<Commit>& round, const Tensor& centre,
                 const RandomStream& random, RobustState& state) {
  const auto faulty = commits_where(round, [&](auto& each) { return run.is_faulty(each.worker); });
  const auto honest = commits_where(round, [&](auto& each) { return !run.is_faulty(each.worker); });
  if (faulty.empty() || honest.empty()) return;
  const RoundContext context{
      .f = std::ssize(faulty), .workers = senders_of(honest), .random = random};
  for (const CommitTensor& tensor : CommitTensor::all_of(round.front(), centre)) {
    const auto forge = [&](const RoundContext& own) {
      return run.forges->forge(vectors_in(honest, tensor), own);
    };
    tensor.write(faulty,
                 tensor.with_store(state.stores, "attack", round.front().tag, context, forge));
  }
}

Tensor aggregate_of(const Robustness& run, Vectors vectors, RoundContext context) {
  if (run.first == PreAggregation::bucketing) {
    vectors = bucket_means(vectors, run.bucket_size, context.random.branch(-1));
    context.workers.clear();
  }
  // Crashes may have left too few.
  context.f = std::min(context.f, (std::ssize(vectors) - 1) / 2);
  if (run.first == PreAggregation::mixing) vectors = neighbour_means(vectors, context.f);
  return run.aggregator->aggregate(vectors, context);
}

void aggregate_round(const Robustness& run, std::vector<Commit>& round, const Tensor& centre,
                     const RandomStream& random, RobustState& state) {
  const auto tensors = CommitTensor::all_of(round.front(), centre);
  const auto all = commits_where(round, [](const Commit&) { return true; });
  // A commit that is not finite has shown itself to be one of the f.
  const auto finite = commits_where(round, [&](Commit& commit) {
    return std::ranges::all_of(tensors, [&](const CommitTensor& tensor) {
      return kernels::fingerprint(tensor.read(commit)).finite;
    });
  });
  const std::int64_t left_out = std::ssize(all) - std::ssize(finite);
  const RoundContext context{.f = std::max<std::int64_t>(run.f - left_out, 0),
                             .workers = senders_of(finite),
                             .random = random};
  const auto faulty =
      std::ranges::count_if(context.workers, [&](int worker) { return run.is_faulty(worker); });
  ++state.rounds;
  const std::int64_t vectors = (std::ssize(finite) + run.bucket_size - 1) / run.bucket_size;
  if (2 * faulty >= vectors || (run.uses_f && faulty > context.f)) ++state.outnumbered;

  for (const CommitTensor& tensor : tensors) {
    const auto aggregate = [&](const RoundContext& own) {
      if (finite.empty()) return kernels::blank_like(tensor.read(round.front())).zero_();
      return aggregate_of(run, vectors_in(finite, tensor), own);
    };
    tensor.write(
        all, tensor.with_store(state.stores, "aggregator", round.front().tag, context, aggregate));
  }
}

}  // namespace

void Robustness::on_commit(Commit& commit, const Tensor& served, std::int64_t number,
                           RobustState& state) const {
  if (!corrupts || !is_faulty(commit.worker)) return;
  const RoundContext context{
      .f = 1,
      .workers = {commit.worker},
      .random = RandomStream(seed, commit.worker, Purpose::attack).branch(number)};
  for (const CommitTensor& tensor : CommitTensor::all_of(commit, served)) {
    const auto corrupt = [&](const RoundContext& own) {
      return corrupts->corrupt(tensor.read(commit), own);
    };
    tensor.write({&commit},
                 tensor.with_store(state.stores, "attack", commit.tag, context, corrupt));
  }
}

void Robustness::on_round(std::vector<Commit>& round, const Tensor& centre, std::int64_t version,
                          RobustState& state) const {
  if (round.empty() || !needs_rounds()) return;
  check_alike(round);
  const auto random = [&](Purpose purpose) {
    return RandomStream(seed, 0, purpose).branch(version);
  };
  if (forges) forge_round(*this, round, centre, random(Purpose::attack), state);
  if (aggregator) aggregate_round(*this, round, centre, random(Purpose::aggregation), state);
}

}  // namespace parasol
