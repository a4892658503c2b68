// DOWNPOUR: Dean et al. (2012), as in Hermans (2017), section 2.3.1. It is Rule's default.

#include "optimizers/registry.hpp"
#include "optimizers/rules/gradients.hpp"

namespace parasol {
namespace {

const RegisterRule<Rule> registered({
    .name = "downpour",
    .summary = "asynchronous SGD: the server adds each window's whole progress",
    .worker = "commit d = x - b; x = pull",
    .server = "c += d",
    .source = "Dean et al. (2012); Hermans (2017), section 2.3.1",
    .note = "dist-keras makes the first window one step short; here it is whole.",
    .make_gradient_form = [](const Settings&) { return std::make_unique<GradientRule>(); },
    .takes_clients = true,
});

}  // namespace
}  // namespace parasol
