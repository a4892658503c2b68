#include "optimizers/kernels/products.hpp"

#include <ATen/ops/arange.h>
#include <ATen/ops/full.h>

#include "optimizers/kernels/sparse_products.hpp"
#include "optimizers/tensor.hpp"
#include "test/support/testing.hpp"

namespace parasol::testing {
namespace {

using kernels::Vectors;

/// Row by row, column by column, or with gaps both ways.
Tensor any_matrix(std::int64_t rows, std::int64_t columns) {
  const auto wave = [](std::int64_t height, std::int64_t width) {
    const Tensor steps = at::arange(height * width, at::kDouble);
    return steps.mul(any_between(1, 99) / 7.0).sin().to(at::kFloat).view({height, width});
  };
  const int layout = any_between(0, 2);
  if (layout == 2) return wave(rows, 2 * columns + 3).slice(1, 1, 2 * columns + 1, 2);
  return layout == 0 ? wave(rows, columns) : wave(columns, rows).t();
}

kernels::Matrix view_of(const Tensor& matrix) {
  return {matrix.const_data_ptr<float>(), matrix.size(0), matrix.size(1), matrix.stride(0),
          matrix.stride(1)};
}

class Gatherer final : public kernels::Consumer {
 public:
  explicit Gatherer(const Tensor& zeros) : out_(zeros.data_ptr<float>()) { companions[0] = out_; }
  void take(std::int64_t offset, const float* values, std::int64_t count) override {
    for (std::int64_t i = 0; i < count; ++i) out_[offset + i] += values[i];
  }

 private:
  float* out_;
};

}  // namespace

TEST_CASE(
    "Products agree with float64 in any layout, and have the same bits however they are made") {
  check_property(150, [] {
    // Either side of a block's limits.
    const auto extent = [](int small) {
      return any_between(0, 5) == 0 ? any_between(1000, 1100) : any_between(1, small);
    };
    const int rows = any_between(1, 40);
    const int depth = extent(70);
    const int columns = extent(any_between(0, 2) == 0 ? 17 : 140);
    const Tensor left = any_matrix(rows, depth);
    const Tensor right = any_matrix(depth, columns);
    const Tensor exact = left.to(at::kDouble).mm(right.to(at::kDouble));
    const auto filled = [&](float value) { return at::full({rows, columns}, value, at::kFloat); };

    std::vector<Tensor> results;
    for (const Vectors vectors : {Vectors::plain, Vectors::avx2, Vectors::avx512}) {
      if (vectors > kernels::widest_vectors()) break;
      const Tensor& whole = results.emplace_back(filled(NAN));
      kernels::multiply(view_of(left), view_of(right), whole.data_ptr<float>(), nullptr, vectors);
      RC_ASSERT(whole.to(at::kDouble).allclose(exact, 2e-5, 1e-6 * depth));

      const Tensor added = filled(NAN);
      const Tensor bias = at::arange(columns, at::kFloat).cos();
      kernels::multiply(view_of(left), view_of(right), added.data_ptr<float>(),
                        bias.const_data_ptr<float>(), vectors);
      RC_ASSERT(added.to(at::kDouble).allclose(exact.add(bias), 2e-5, 1e-6 * depth));

      const Tensor gathered = filled(0);
      Gatherer gatherer(gathered);
      kernels::multiply(view_of(left), view_of(right), gatherer, vectors);
      RC_ASSERT(gathered.equal(whole));
    }
    // RC_ASSERT evaluates both sides of ||.
    if (results.size() == 3) RC_ASSERT(results[1].equal(results[2]));
  });
}

TEST_CASE("Skipping a factor's zeros changes no value of a product") {
  check_property(25, [] {
    // Either side of a panel's limits, a block's, and those for skipping at all.
    const int batch = any_between(40, 270);
    const int units = any_between(0, 2) == 0 ? any_between(1000, 1100) : any_between(1, 200);
    const int others = any_between(370, 1000);
    const Tensor sparse = any_matrix(units, batch).sub(any_between(0, 11) / 10.0).relu();
    const Tensor weights = any_matrix(others, units);
    const Tensor inputs = any_matrix(batch, others);
    const auto filled = [](int rows, int columns, float value) {
      return at::full({rows, columns}, value, at::kFloat);
    };
    for (const Vectors vectors : {Vectors::plain, Vectors::avx2, Vectors::avx512}) {
      if (vectors > kernels::widest_vectors()) break;
      const auto dense = [&](const Tensor& left, const Tensor& right) {
        Tensor out = at::full({left.size(0), right.size(1)}, NAN, at::kFloat);
        kernels::multiply(view_of(left), view_of(right), out.data_ptr<float>(), nullptr, vectors);
        return out;
      };
      const Tensor outputs = filled(others, batch, NAN);
      kernels::multiply_by_sparse(view_of(weights), view_of(sparse), outputs.data_ptr<float>(),
                                  vectors);
      RC_ASSERT(outputs.equal(dense(weights, sparse)));

      const Tensor whole = filled(units, others, NAN);
      kernels::multiply_sparse(view_of(sparse), view_of(inputs), whole.data_ptr<float>(), vectors);
      RC_ASSERT(whole.equal(dense(sparse, inputs)));

      const Tensor gathered = filled(units, others, 0);
      Gatherer gatherer(gathered);
      kernels::multiply_sparse(view_of(sparse), view_of(inputs), gatherer, vectors);
      RC_ASSERT(gathered.equal(whole));
    }
  });
}

}  // namespace parasol::testing
