// Accumulated gradient normalisation: Hermans (2017), section 3.1. Equation 3.1 sums one term more
// than the window has steps; like the thesis' code, we sum one per step.

#include "optimizers/rules/agn.hpp"

#include "optimizers/registry.hpp"

namespace parasol {
namespace {

const RegisterRule<Agn> registered({
    .name = "agn",
    .summary = "accumulated gradient normalisation: commits the window's mean step",
    .worker = "commit d = (x - b) / steps; x = pull",
    .server = "c += d",
    .source = "Hermans (2017), section 3.1",
    .note = "dist-keras calls this rule ADAG.",
    .takes_clients = true,
});

}  // namespace
}  // namespace parasol
