#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "actors/protocol/training.hpp"

namespace parasol {

/// Notices when a rule or a peer changes a tensor that it has received or sent.
class TensorWatch {
 public:
  /// Wraps the training's rule or peer. This object must outlast the run.
  explicit TensorWatch(Training& training);

  /// `role` is such as "commit.tensor".
  void keep(const Tensor& tensor, const char* role);

  std::size_t kept() const { return kept_.size(); }
  /// After the run: the role of the first tensor that has changed, or nothing.
  std::string first_changed() const;

 private:
  struct Kept {
    Tensor tensor;
    Tensor copy;
    const char* role;
  };

  std::mutex mutex_;
  std::vector<Kept> kept_;
};

}  // namespace parasol
