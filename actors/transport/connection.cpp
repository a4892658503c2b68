#include "actors/transport/connection.hpp"

#include <string>

namespace parasol {
namespace {

/// Also bounds how deep a stranger can nest its text.
constexpr std::size_t largest_greeting = 2048;
constexpr std::size_t largest_setup = std::size_t{16} << 20U;
constexpr std::size_t packets_per_queue = 4;

}  // namespace

Connection::Connection(const Credentials* credentials, bool dialled,
                       FrameDecoder::Allocate allocate)
    : decoder_(std::move(allocate), largest_greeting), most_queued_(largest_setup) {
  if (credentials != nullptr) tls_.emplace(*credentials, dialled);
  if (dialled) trust(largest_setup);
}

void Connection::trust(std::size_t largest_packet) {
  trusted_ = true;
  decoder_.set_largest_packet(largest_packet);
  most_queued_ = packets_per_queue * largest_packet;
}

void Connection::queue(Packet packet, Channel channel) {
  encoder_.add(std::move(packet), channel);
  if (encoder_.queued_bytes() > most_queued_) {
    throw WireError("more than " + std::to_string(most_queued_) + " bytes wait to be sent to it");
  }
}

void Connection::receive(std::span<const char> bytes, const FrameDecoder::Receive& on_packet) {
  const FrameDecoder::Receive counted = [&](Packet packet) {
    if (!trusted_ && ++packets_ > 1) throw WireError("it went on before it was admitted");
    on_packet(std::move(packet));
  };
  if (tls_) return tls_->receive(bytes, [&](auto plain) { decoder_.feed(plain, counted); });
  decoder_.feed(bytes, counted);
}

void Connection::write(std::vector<char>& out, std::size_t room, bool heartbeat) {
  std::vector<char>& frames = tls_ ? plain_ : out;
  const std::size_t before = frames.size();
  if (!tls_ || tls_->is_established()) {
    while (frames.size() - before < room && encoder_.write_frame(frames)) {
    }
    if (heartbeat && frames.size() == before) FrameEncoder::write_heartbeat(frames);
  }
  if (!tls_) return;
  tls_->send(plain_, out);
  plain_.clear();
}

}  // namespace parasol
