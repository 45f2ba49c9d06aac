#include "vault/hmac.h"

#include <algorithm>
#include <bit>

#if defined(__x86_64__) && defined(__GNUC__) && !defined(_MSC_VER)
#define COMMIT_HORIZON_SHA_EXTENSIONS
#include <cpuid.h>
#include <immintrin.h>
#endif

namespace commit_horizon {
namespace {

// The fractions of the square roots and of the cube roots of the first primes.
constexpr Hmac::Words kInitialState = {0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a,
                                       0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19};
constexpr uint32_t kRoundConstants[64] = {
    0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0x3956c25b, 0x59f111f1, 0x923f82a4, 0xab1c5ed5,
    0xd807aa98, 0x12835b01, 0x243185be, 0x550c7dc3, 0x72be5d74, 0x80deb1fe, 0x9bdc06a7, 0xc19bf174,
    0xe49b69c1, 0xefbe4786, 0x0fc19dc6, 0x240ca1cc, 0x2de92c6f, 0x4a7484aa, 0x5cb0a9dc, 0x76f988da,
    0x983e5152, 0xa831c66d, 0xb00327c8, 0xbf597fc7, 0xc6e00bf3, 0xd5a79147, 0x06ca6351, 0x14292967,
    0x27b70a85, 0x2e1b2138, 0x4d2c6dfc, 0x53380d13, 0x650a7354, 0x766a0abb, 0x81c2c92e, 0x92722c85,
    0xa2bfe8a1, 0xa81a664b, 0xc24b8b70, 0xc76c51a3, 0xd192e819, 0xd6990624, 0xf40e3585, 0x106aa070,
    0x19a4c116, 0x1e376c08, 0x2748774c, 0x34b0bcb5, 0x391c0cb3, 0x4ed8aa4a, 0x5b9cca4f, 0x682e6ff3,
    0x748f82ee, 0x78a5636f, 0x84c87814, 0x8cc70208, 0x90befffa, 0xa4506ceb, 0xbef9a3f7, 0xc67178f2};

void WriteWord(uint32_t word, uint8_t* out) {
  for (int at = 0; at < 4; ++at) out[at] = static_cast<uint8_t>(word >> (24 - 8 * at));
}

void CompressPortably(Hmac::Words& state, const uint8_t* block) {
  using std::rotr;
  uint32_t words[64];
  for (int at = 0; at < 16; ++at, block += 4) {
    words[at] = uint32_t{block[0]} << 24 | block[1] << 16 | block[2] << 8 | block[3];
  }
  for (int at = 16; at < 64; ++at) {
    const uint32_t x = words[at - 15];
    const uint32_t y = words[at - 2];
    words[at] = words[at - 16] + (rotr(x, 7) ^ rotr(x, 18) ^ x >> 3) + words[at - 7] +
                (rotr(y, 17) ^ rotr(y, 19) ^ y >> 10);
  }
  Hmac::Words now = state;
  for (int at = 0; at < 64; ++at) {
    const auto [a, b, c, d, e, f, g, h] = now;
    const uint32_t sum = h + (rotr(e, 6) ^ rotr(e, 11) ^ rotr(e, 25)) + (g ^ (e & (f ^ g))) +
                         kRoundConstants[at] + words[at];
    const uint32_t of_a = (rotr(a, 2) ^ rotr(a, 13) ^ rotr(a, 22)) + ((a & b) | (c & (a | b)));
    now = {sum + of_a, a, b, c, d + sum, e, f, g};
  }
  for (size_t at = 0; at < state.size(); ++at) state[at] += now[at];
}

#ifdef COMMIT_HORIZON_SHA_EXTENSIONS
bool HasExtensions() {
  unsigned a = 0, b = 0, c = 0, d = 0;
  if (__get_cpuid(1, &a, &b, &c, &d) == 0 || (c & bit_SSSE3) == 0) return false;
  return __get_cpuid_count(7, 0, &a, &b, &c, &d) != 0 && (b & bit_SHA) != 0;
}

__m128i Load(const void* bytes) { return _mm_loadu_si128(static_cast<const __m128i*>(bytes)); }

// The instructions want the state as the words a, b, e, f and c, d, g, h, the first one highest.
__attribute__((target("sha,ssse3"))) void CompressWithExtensions(Hmac::Words& state,
                                                                 const uint8_t* block) {
  constexpr int kReversed = 0x1B;
  const __m128i abcd = _mm_shuffle_epi32(Load(&state[0]), kReversed);
  const __m128i efgh = _mm_shuffle_epi32(Load(&state[4]), kReversed);
  const __m128i first_abef = _mm_unpackhi_epi64(efgh, abcd);
  const __m128i first_cdgh = _mm_unpacklo_epi64(efgh, abcd);
  const __m128i big_endian = _mm_set_epi8(12, 13, 14, 15, 8, 9, 10, 11, 4, 5, 6, 7, 0, 1, 2, 3);
  __m128i abef = first_abef;
  __m128i cdgh = first_cdgh;
  __m128i words[4];
  for (size_t at = 0; at < 4; ++at) words[at] = _mm_shuffle_epi8(Load(block + 16 * at), big_endian);
  for (size_t round = 0; round < 64; round += 4) {
    const __m128i sums = _mm_add_epi32(words[0], Load(kRoundConstants + round));
    cdgh = _mm_sha256rnds2_epu32(cdgh, abef, sums);
    abef = _mm_sha256rnds2_epu32(abef, cdgh, _mm_unpackhi_epi64(sums, sums));
    const __m128i partial = _mm_add_epi32(_mm_sha256msg1_epu32(words[0], words[1]),
                                          _mm_alignr_epi8(words[3], words[2], 4));
    for (size_t at = 0; at < 3; ++at) words[at] = words[at + 1];
    words[3] = _mm_sha256msg2_epu32(partial, words[2]);
  }
  abef = _mm_add_epi32(abef, first_abef);
  cdgh = _mm_add_epi32(cdgh, first_cdgh);
  auto* const out = reinterpret_cast<__m128i*>(state.data());
  _mm_storeu_si128(out, _mm_shuffle_epi32(_mm_unpackhi_epi64(cdgh, abef), kReversed));
  _mm_storeu_si128(out + 1, _mm_shuffle_epi32(_mm_unpacklo_epi64(cdgh, abef), kReversed));
}
#endif

}  // namespace

Hmac::Hmac(std::span<const uint8_t> key, bool is_portable)
    : inner_(kInitialState), outer_(kInitialState), is_portable_(is_portable) {
  uint8_t block[kBlock] = {};
  std::copy(key.begin(), key.end(), block);
  for (uint8_t& byte : block) byte ^= 0x36;
  Compress(inner_, block);
  for (uint8_t& byte : block) byte ^= 0x36 ^ 0x5C;
  Compress(outer_, block);
}

void Hmac::Compress(Words& state, const uint8_t* block) const {
#ifdef COMMIT_HORIZON_SHA_EXTENSIONS
  static const bool has_extensions = HasExtensions();
  if (has_extensions && !is_portable_) return CompressWithExtensions(state, block);
#endif
  CompressPortably(state, block);
}

// The state has one block, a pad, behind it.
Hmac::Words Hmac::Finish(Words state, uint8_t* message, size_t length) const {
  const size_t end = (length + kPadding) / kBlock * kBlock;
  const uint64_t bits = (uint64_t{kBlock} + length) * 8;
  std::fill_n(message + length, kPadding, 0);
  message[length] = 0x80;
  WriteWord(static_cast<uint32_t>(bits >> 32), message + end - 8);
  WriteWord(static_cast<uint32_t>(bits), message + end - 4);
  for (size_t at = 0; at < end; at += kBlock) Compress(state, message + at);
  return state;
}

Hmac::Words Hmac::Digest(uint8_t* message, size_t length) const {
  const Words inner = Finish(inner_, message, length);
  uint8_t bytes[sizeof(Words) + kPadding];
  for (size_t at = 0; at < inner.size(); ++at) WriteWord(inner[at], bytes + 4 * at);
  return Finish(outer_, bytes, sizeof(Words));
}

}  // namespace commit_horizon
