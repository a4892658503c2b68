#pragma once

// What a run's file and `parasol check` say of its partition. Equal parts for workers, which go by
// no label, need no report.

#include <vector>

#include "actors/protocol/training.hpp"
#include "data/runfile/schema.hpp"

namespace parasol {

std::vector<FixedTable> partition_tables(const Training& training);

Objective::Description describe_partition(const Training& training);

}  // namespace parasol
