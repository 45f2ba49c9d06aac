// HMAC-SHA-256 (RFC 2104, FIPS 180-4) of many short messages under one key. Node's takes several
// times as long to set up as to hash, and reads the key's two pads anew each time.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

namespace commit_horizon {

class Hmac {
 public:
  static constexpr size_t kBlock = 64;
  // What padding adds to a message at most.
  static constexpr size_t kPadding = kBlock + 8;
  using Words = std::array<uint32_t, 8>;

  // The key has at most kBlock bytes. `is_portable` keeps to plain code on any processor.
  Hmac(std::span<const uint8_t> key, bool is_portable);

  // Overwrites kPadding bytes after the message. The words are big-endian.
  Words Digest(uint8_t* message, size_t length) const;

 private:
  void Compress(Words& state, const uint8_t* block) const;
  Words Finish(Words state, uint8_t* message, size_t length) const;

  Words inner_;
  Words outer_;
  bool is_portable_;
};

}  // namespace commit_horizon
