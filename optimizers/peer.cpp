#include "optimizers/peer.hpp"

namespace parasol {

std::unique_ptr<Rule> make_gradient_taker() { return std::make_unique<SendsGradients<Rule>>(); }

}  // namespace parasol
