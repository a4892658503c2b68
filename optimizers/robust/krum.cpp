// Krum and Multi-Krum: Blanchard, El Mhamdi, Guerraoui and Stainer (2017). A vector's score is the
// sum of its squared distances to its n - f - 2 nearest others. ByzFL takes one more.

#include <algorithm>

#include "optimizers/input_error.hpp"
#include "optimizers/robust/catalogue.hpp"
#include "optimizers/robust/vectors.hpp"

namespace parasol {
namespace {

class Krum final : public Aggregator {
 public:
  explicit Krum(const Settings& settings)
      : left_out_(settings.text("neighbours") == "n-f-2" ? 2 : 1),
        kept_(settings.integer("keep")) {}

  void check(std::int64_t n, std::int64_t f) const override {
    if (const std::int64_t least = std::max(2 * f, f + left_out_) + 1; n < least) {
      throw InputError(
          "krum with f = {} needs {} vectors, and has {}: lower aggregator.f, or add workers", f,
          least, n);
    }
    if (kept_ > n - f)
      throw InputError("aggregator.keep cannot exceed n - f, which is {}: lower it", n - f);
  }

  Tensor aggregate(const Vectors& vectors, const RoundContext& round) const override {
    const std::int64_t honest = std::ssize(vectors) - round.f;
    const std::int64_t neighbours = std::max<std::int64_t>(honest - left_out_, 1);
    std::vector<double> scores;
    scores.reserve(vectors.size());
    for (const auto& distances : pairwise_distances(vectors)) {
      double& score = scores.emplace_back();
      // The nearest is the vector itself.
      for (const std::size_t other : places_of_least(distances, neighbours + 1))
        score += distances[other] * distances[other];
    }
    return mean_of(vectors, places_of_least(scores, std::min(kept_, honest)));
  }

 private:
  std::int64_t left_out_;
  std::int64_t kept_;
};

}  // namespace

AggregatorInfo krum_info() {
  return {.name = "krum",
          .settings = {Setting::integer("keep", "best vectors that are averaged, as in Multi-Krum")
                           .at_least(1)
                           .by_default(1),
                       Setting::text("neighbours", "in a vector's score")
                           .one_of({"n-f-2", "n-f-1"})
                           .by_default("n-f-2")},
          .make = [](const Settings& settings) { return std::make_unique<Krum>(settings); },
          .uses_f = true};
}

}  // namespace parasol
