#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "experiments/models/builtin/model_spec.hpp"

namespace parasol {

/// A model's code failed, or did what no replica may. The message is one line.
class ModelError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// One part of what a method returns.
struct ModelOutput {
  /// A key, a field or a position; empty if the method returns one tensor.
  std::string name;
  /// Undefined if this part is no tensor.
  Tensor tensor;
  /// What selects it in TorchScript, such as [0].
  std::string selector{};
};

/// A TorchScript module whose tensors are handed in with each call. It never changes, so any number
/// of threads may run it at once.
class Network {
 public:
  /// In the order of weights() and buffers().
  struct Values {
    std::vector<Tensor> weights;
    std::vector<Tensor> buffers;
  };

  struct Argument {
    std::string name;
    bool required = true;
  };

  struct Request {
    std::string method;
    std::map<std::string, Tensor> arguments;
    bool training = false;
    /// Of its random operators.
    std::uint64_t seed = 0;
  };

  struct Result {
    std::vector<ModelOutput> outputs;
    /// As the call left them.
    std::vector<Tensor> buffers{};
    bool drew_random_numbers = false;
    /// An attribute that the call set, and that the next will not see.
    std::string lost_attribute{};
  };

  /// From a TorchScript file's bytes. Throws ModelError.
  explicit Network(std::string_view archive);
  /// Its weights hold no values, only their shapes.
  explicit Network(const ModelSpec& spec);
  ~Network();

  /// The trainable parameters, each once, in the order of PyTorch's parameters().
  const std::vector<NamedTensor>& weights() const;
  const std::vector<NamedTensor>& frozen() const;
  const std::vector<NamedTensor>& buffers() const;

  bool has_method(const std::string& name) const;
  std::vector<Argument> arguments(const std::string& method) const;
  /// An operator, such as dropout, that ignores train and eval modes; or empty.
  std::string operator_with_fixed_mode() const;

  /// Places in weights() of those that the data may keep out of a method's result.
  std::vector<std::size_t> weights_behind_branches(const std::string& method) const;
  /// An attribute that a call sets to another value if it sees what the call before it set; or
  /// empty. Each of the two calls gets its own copy of the same values. Throws ModelError.
  std::string evolving_attribute(const Values& first, const Values& second,
                                 const Request& request) const;

  /// Copies the constants to a GPU. No other thread may use the network meanwhile.
  void prepare_for(c10::Device gpu) const;
  /// Itself, or that copy.
  const Network& on(c10::Device device) const;

  /// Throws ModelError.
  Result run(Values values, const Request& request) const;

  /// A TorchScript file in eval mode, with `notes` as its parasol.json. A `wrapper`, which may be
  /// null for one member, reaches the members as self.member0, self.member1 and so on.
  std::string archive(const std::vector<Values>& members, const ModelSpec* wrapper,
                      const std::string& notes) const;

 private:
  struct Script;

  explicit Network(std::unique_ptr<const Script> script);

  std::unique_ptr<const Script> script_;
  mutable std::map<c10::DeviceIndex, std::unique_ptr<const Network>> on_gpus_;
};

}  // namespace parasol
