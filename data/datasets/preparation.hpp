#pragma once

// What is done to a dataset once, between reading and training. All throw InputError.

#include <cstdint>
#include <string_view>

#include "data/datasets/dataset.hpp"

namespace parasol {

/// Turns examples of height x width x channels round. False if there are none.
bool move_channels_first(Dataset& data);

/// Gives each example of the one input that shape.
void reshape_input(Dataset& data, const Shape& shape);

/// Makes the images the targets, and their means over blocks of `factor` squared pixels the inputs.
/// With `pixels`, bytes are divided by 255.
void downscale(Dataset& data, std::int64_t factor, bool pixels);

/// Numbers a target's distinct words, or else its distinct values, in sorted order.
void encode_labels(Dataset& data, std::size_t target);

/// Takes that share out of the training set: the end of a text, or else examples at random, which
/// are the same for every seed. Where the data name clients, it is a share of each one's.
/// `setting` is for the message, and decides the draw.
Split hold_out(Dataset& data, double share, std::string_view setting);

/// At most `count` examples at random, which are the same for every seed.
Split fixed_subset(const Split& split, std::int64_t count);

/// Gives an input the training set's mean and standard deviation, by feature or by channel.
void standardise(Dataset& data, std::size_t input);

}  // namespace parasol
