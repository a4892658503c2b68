#include <bit>
#include <cstring>

#include <ATen/ops/arange.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/ones.h>

#include "actors/distributed/control_messages.hpp"
#include "actors/distributed/placement.hpp"
#include "actors/distributed/sequencer.hpp"
#include "actors/transport/connection.hpp"
#include "actors/transport/sockets.hpp"
#include "test/support/testing.hpp"

namespace parasol::testing {
namespace {

Blob allocate(std::size_t bytes, bool /*cold*/) { return allocate_blob(bytes, nullptr); }

Packet with_blob(std::uint8_t label, std::size_t bytes) {
  Packet packet{.text = {label}, .blobs = {allocate(bytes, false)}};
  for (std::size_t i = 0; i < bytes; ++i) packet.blobs[0].bytes[i] = static_cast<char>(i * label);
  return packet;
}

std::vector<char> all_frames(FrameEncoder& encoder) {
  std::vector<char> stream;
  while (encoder.write_frame(stream)) {
  }
  return stream;
}

ControlMessage across_the_wire(const ControlMessage& note) {
  FrameEncoder encoder;
  encoder.add(pack(note), channel_of(note));
  ControlMessage arrived;
  FrameDecoder(allocate, 1U << 20U).feed(all_frames(encoder), [&](Packet packet) {
    arrived = unpack(std::move(packet));
  });
  return arrived;
}

}  // namespace

TEST_CASE("Workers of one node that pull one centre at once share a copy, and later ones do not") {
  const Tensor weights = at::ones({1000});
  SentCentre sent;
  ReceivedCentre received;
  FrameEncoder encoder;
  const auto queue = [&](int worker) {
    encoder.add(pack(Message(Centre{.worker = worker, .weights = weights, .cursor = {}}), &sent),
                Channel::bulk);
  };
  const auto deliver = [&] {
    std::vector<Tensor> found;
    FrameDecoder(allocate, 1U << 20U).feed(all_frames(encoder), [&](Packet packet) {
      found.push_back(
          std::get<Centre>(std::get<Message>(unpack(std::move(packet), &received))).weights);
    });
    return found;
  };
  for (int worker = 0; worker < 3; ++worker) queue(worker);
  CHECK(encoder.queued_bytes() < 2 * weights.nbytes());
  const auto first = deliver();
  REQUIRE(first.size() == 3);
  for (const Tensor& own : first) CHECK(own.equal(weights));

  // The server may write into a centre that nobody else holds.
  weights.mul_(2);
  queue(0);
  CHECK(deliver().at(0).equal(weights));
}

TEST_CASE("A frame has the documented bytes") {
  FrameEncoder encoder;
  encoder.add({.text = {7}, .blobs = with_blob(1, 2).blobs}, Channel::bulk);
  const std::vector<char> expected{'P', 'R', 'S', 'L', 1, 1, 0, 0, 27, 0, 0, 0,  // frame
                                   1,   0,   0,   0,   0, 0, 0, 0,               // text
                                   1,   0,   0,   0,   0, 0, 0, 0,               // blobs, cold
                                   2,   0,   0,   0,   0, 0, 0, 0, 7,  0, 1};
  CHECK(all_frames(encoder) == expected);
}

TEST_CASE("Packets arrive whole and in their channel's order, however the stream is cut") {
  check_property(30, [] {
    FrameEncoder encoder;
    std::vector<char> stream;
    std::array<std::deque<Packet>, 2> sent;
    for (int label = 0; label < 8; ++label) {
      const int size = any_between(0, 1) == 0 ? any_between(0, 3) : any_between(0, 600'000);
      const auto channel = static_cast<std::size_t>(label % 2);
      sent.at(channel).push_back(with_blob(static_cast<std::uint8_t>(label), size));
      encoder.add(sent.at(channel).back(), static_cast<Channel>(channel));
      if (any_between(0, 1) == 0) encoder.write_frame(stream);
      FrameEncoder::write_heartbeat(stream);
    }
    std::ranges::copy(all_frames(encoder), std::back_inserter(stream));
    FrameDecoder decoder(allocate, 700'000);
    const auto piece = static_cast<std::size_t>(any_between(5, 5000));
    for (std::span<const char> left = stream; !left.empty();) {
      const std::size_t count = std::min(piece, left.size());
      decoder.feed(left.first(count), [&](const Packet& packet) {
        auto& channel = sent.at(packet.text.at(0) % 2);
        RC_ASSERT(channel.front().text == packet.text);
        RC_ASSERT(std::ranges::equal(channel.front().blobs[0].bytes, packet.blobs.at(0).bytes));
        channel.pop_front();
      });
      left = left.subspan(count);
    }
    RC_ASSERT(sent[0].size() + sent[1].size() + encoder.queued_bytes() == 0U);
  });
}

TEST_CASE("A control packet overtakes a model, and a link's queue and packets are bounded") {
  Connection sender(nullptr, true, allocate);
  Connection receiver(nullptr, false, allocate);
  sender.trust(3'000'000);
  receiver.trust(3'000'000);
  std::vector<int> labels;
  const auto carry_a_frame = [&] {
    std::vector<char> stream;
    sender.write(stream, 1, false);
    CHECK(stream.size() <= largest_frame + 12);
    receiver.receive(stream, [&](const Packet& packet) { labels.push_back(packet.text.at(0)); });
  };
  sender.queue(with_blob(1, 2'000'000), Channel::bulk);
  carry_a_frame();
  sender.queue({.text = {2}}, Channel::control);
  carry_a_frame();
  CHECK(labels == std::vector{2});
  for (int frame = 0; frame < 7; ++frame) carry_a_frame();
  CHECK(labels == std::vector{2, 1});

  sender.queue(with_blob(3, 3'000'001), Channel::bulk);
  CHECK_THROWS_WITH(carry_a_frame(), contains("above the limit"));
  CHECK_THROWS_WITH(sender.queue(with_blob(4, 10'000'000), Channel::bulk),
                    contains("wait to be sent"));
}

TEST_CASE("Every float crosses the wire with its bits, and shared tensors stay shared") {
  const std::array<std::uint32_t, 5> bits{0x7f800000, 0xff800000, 0xffc12345, 0x80000000,
                                          0x000116c2};
  const Tensor odd = at::empty({5}, at::kFloat);
  std::memcpy(odd.data_ptr(), bits.data(), sizeof bits);
  Push push;
  push.steps = {{.loss = never, .accuracy = std::nan(""), .lr = 1e-40}};
  push.commit.tensor = odd;
  push.commit.more_tensors = {{"again", odd},
                              {"strided", at::arange(6, at::kLong).view({2, 3}).t()},
                              {"empty", at::empty({0}, at::kDouble)}};

  const auto arrived = std::get<Push>(std::get<Message>(across_the_wire(Message(push))));
  CHECK(std::memcmp(arrived.commit.tensor.data_ptr(), bits.data(), sizeof bits) == 0);
  for (const char* name : {"strided", "empty"}) {
    CHECK(arrived.commit.more_tensors.at(name).equal(push.commit.more_tensors.at(name)));
  }
  CHECK(arrived.commit.more_tensors.at("again").is_same(arrived.commit.tensor));
  CHECK(arrived.steps.at(0).loss == never);
  CHECK(std::isnan(arrived.steps[0].accuracy));
  CHECK(std::bit_cast<std::uint64_t>(arrived.steps[0].lr) == std::bit_cast<std::uint64_t>(1e-40));
}

TEST_CASE("The advertised address is neither loopback nor a container bridge") {
  const Interface loopback{"lo", "127.0.0.1"};
  const Interface docker{"docker0", "172.17.0.1"};
  const Interface compose{"br-5f3a", "172.18.0.1"};
  CHECK(best_address({loopback, docker, compose, {"ib0", "10.1.0.4"}}) == "10.1.0.4");
  CHECK(best_address({{"ib0", "10.1.0.4"}, {"eth0", "192.0.2.7", true}}) == "192.0.2.7");
  CHECK(best_address({loopback, docker}).empty());
  CHECK(!Address::parse("127.0.0.1.example.org:1").is_loopback());
  CHECK(Address::parse("[::1]:80").text() == "[::1]:80");
}

TEST_CASE("Workers are placed by threads, and a newcomer moves as few as it needs") {
  std::vector<int> nodes(8, -1);
  place_workers(nodes, {{1, 1}, {2, 3}});
  CHECK(nodes == std::vector{1, 1, 2, 2, 2, 2, 2, 2});
  place_workers(nodes, {{1, 1}, {2, 3}, {3, 4}});
  CHECK(nodes == std::vector{1, 3, 2, 2, 2, 3, 3, 3});
  nodes.assign(3, -1);
  place_workers(nodes, {{0, 64}, {1, 1}, {2, 1}});
  CHECK(nodes == std::vector{0, 1, 2});
}

TEST_CASE("A commit waits for its slices, and an event for its cause") {
  std::vector<int> passed;
  Sequencer sequencer({.peers = std::vector<PeerRecord>(3)}, 2,
                      [&](const Message& message) { passed.push_back(worker_of(message)); });
  Push push;
  push.commit.tensor = at::empty({1});
  sequencer.held({0, 0});
  sequencer.add(push);
  sequencer.add(Pull{.worker = 0});
  sequencer.add(PeerEvent{.worker = 1, .number = 1, .cause = 2, .cause_number = 1});
  CHECK(passed.empty());
  sequencer.add(PeerEvent{.worker = 2, .number = 1, .cause = PeerEvent::by_job});
  sequencer.held({0, 0});
  CHECK(passed == std::vector{2, 1, 0, 0});
}

}  // namespace parasol::testing
