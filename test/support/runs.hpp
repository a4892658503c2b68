#pragma once

#include <atomic>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "data/runfile/run_reader.hpp"
#include "experiments/runs/runs.hpp"

namespace parasol::testing {

/// A folder that goes away with this object.
class Scratch {
 public:
  Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  std::filesystem::path operator/(const std::string& name) const { return path_ / name; }

  /// Writes a learnable three-class dataset of 4 x 4 images, and returns its folder.
  std::string dataset(int examples) const;

 private:
  std::filesystem::path path_;
};

void write_file(const std::filesystem::path& path, const std::string& bytes);
std::string read_file(const std::filesystem::path& path);

/// The bytes of an IDX file.
std::string idx_bytes(char type, const std::vector<int>& shape, const std::string& elements);

/// `changes` win.
RawConfig operator+(RawConfig base, const RawConfig& changes);

/// Parts of 10, 10 and 3 batches, with worker 0 the fastest.
RawConfig uneven_parts(const Scratch& scratch);

/// Calls `before_gradient` on the way to an objective's own gradient.
class SpiedObjective final : public Objective {
 public:
  SpiedObjective(std::shared_ptr<const Objective> inner,
                 std::function<void(const Batch&)> before_gradient)
      : inner_(std::move(inner)), before_gradient_(std::move(before_gradient)) {}

  const ObjectiveInfo& info() const override { return inner_->info(); }
  Tensor initial_weights() const override { return inner_->initial_weights(); }
  std::vector<double> evaluate(const Tensor& weights) const override {
    return inner_->evaluate(weights);
  }
  Tensor initial_buffers() const override { return inner_->initial_buffers(); }
  ModelState calibrated(ModelState model) const override {
    return inner_->calibrated(std::move(model));
  }
  std::vector<double> evaluate_model(const ModelState& model) const override {
    return inner_->evaluate_model(model);
  }
  Score gradient(const Tensor& weights, const Batch& batch, Tensor& gradient) const override {
    before_gradient_(batch);
    return inner_->gradient(weights, batch, gradient);
  }

 private:
  std::shared_ptr<const Objective> inner_;
  std::function<void(const Batch&)> before_gradient_;
};

void spy_on_gradients(Training& training, std::function<void(const Batch&)> before_gradient);

/// Runs to the end, replacing `path`. `adjust` may swap parts of the training first.
Outcome train(
    const RawConfig& given, const std::filesystem::path& path,
    const std::function<void(Training&)>& adjust = [](Training&) {});

/// Runs, but is interrupted after every `gradients` gradients and resumed, until it ends.
/// Adds the interruptions to `interruptions`.
Outcome train_with_interruptions(const RawConfig& given, const std::filesystem::path& path,
                                 int gradients, int& interruptions);

Outcome replay(const std::filesystem::path& original, const std::filesystem::path& path,
               const RawConfig& changes = {});

/// The datasets of these groups whose bits differ between two run files, wall times aside.
std::vector<std::string> differences(const std::filesystem::path& a, const std::filesystem::path& b,
                                     const std::vector<std::string>& groups = {
                                         "weights", "commits", "steps", "evals", "order", "windows",
                                         "workers"});

}  // namespace parasol::testing
