// Asynchronous elastic averaging: Zhang, Choromanska and LeCun (2015), as in Hermans (2017),
// section 2.3.3. The elastic term acts once per window.

#include "optimizers/registry.hpp"
#include "optimizers/rules/elastic.hpp"

namespace parasol {
namespace {

const RegisterRule<Elastic<Rule>> registered({
    .name = "aeasgd",
    .summary = "asynchronous elastic averaging: replica and centre draw each other closer",
    .worker = "b = pull; e = alpha (x - b); x -= e; commit e",
    .server = "c += e",
    .source = "Zhang, Choromanska and LeCun (2015); Hermans (2017), section 2.3.3",
    .note = "dist-keras makes the first window one step short; here it is whole.",
    .settings = elastic_settings(),
    .exchange = Exchange::pull_then_commit,
});

}  // namespace
}  // namespace parasol
