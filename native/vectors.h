// Sixteen bytes at a time, with SSE2 or NEON. Operators on these types need GCC or Clang.
#pragma once

#include <cstddef>
#include <cstdint>

namespace commit_horizon {

// Asks for the cache line at an offset, which need not lie in the object.
inline void PrefetchLine([[maybe_unused]] const void* object, [[maybe_unused]] size_t offset) {
#if defined(__GNUC__)
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(object) + offset));
#endif
}

}  // namespace commit_horizon

#if defined(__GNUC__) && (defined(__SSE2__) || defined(__aarch64__))
#define COMMIT_HORIZON_VECTORS

#include <bit>
#include <cstring>

#if defined(__SSE2__)
#include <emmintrin.h>
#else
#include <arm_neon.h>
#endif

namespace commit_horizon::vectors {

constexpr size_t kWidth = 16;
using Bytes = int8_t __attribute__((vector_size(kWidth)));
using Shorts = int16_t __attribute__((vector_size(kWidth)));
using Words = int32_t __attribute__((vector_size(kWidth)));

template <typename Vector>
Vector Load(const void* from) {
  Vector vector;
  std::memcpy(&vector, from, kWidth);
  return vector;
}

template <typename Vector>
void Store(Vector vector, void* to) {
  std::memcpy(to, &vector, kWidth);
}

// Narrow makes of what does not fit the nearest number that does. Widen puts `high`, or zero, above
// each item of the first or the last half. BitsOf gives a bit for each byte of a comparison.
#if defined(__SSE2__)
inline Bytes Narrow(Shorts a, Shorts b) { return Bytes(_mm_packs_epi16(__m128i(a), __m128i(b))); }
inline Shorts Narrow(Words a, Words b) { return Shorts(_mm_packs_epi32(__m128i(a), __m128i(b))); }
inline Words WidenFirst(Shorts low, Shorts high) {
  return Words(_mm_unpacklo_epi16(__m128i(low), __m128i(high)));
}
inline Words WidenLast(Shorts low, Shorts high) {
  return Words(_mm_unpackhi_epi16(__m128i(low), __m128i(high)));
}
inline Shorts WidenFirst(Bytes low) { return Shorts(_mm_unpacklo_epi8(__m128i(low), __m128i{})); }
inline Shorts WidenLast(Bytes low) { return Shorts(_mm_unpackhi_epi8(__m128i(low), __m128i{})); }
inline uint64_t BitsOf(Bytes flags) { return _mm_movemask_epi8(__m128i(flags)); }
#else
inline Bytes Narrow(Shorts a, Shorts b) {
  return Bytes(vqmovn_high_s16(vqmovn_s16(int16x8_t(a)), int16x8_t(b)));
}
inline Shorts Narrow(Words a, Words b) {
  return Shorts(vqmovn_high_s32(vqmovn_s32(int32x4_t(a)), int32x4_t(b)));
}
inline Words WidenFirst(Shorts low, Shorts high) {
  return Words(vzip1q_s16(int16x8_t(low), int16x8_t(high)));
}
inline Words WidenLast(Shorts low, Shorts high) {
  return Words(vzip2q_s16(int16x8_t(low), int16x8_t(high)));
}
inline Shorts WidenFirst(Bytes low) { return Shorts(vmovl_u8(vget_low_u8(uint8x16_t(low)))); }
inline Shorts WidenLast(Bytes low) { return Shorts(vmovl_high_u8(uint8x16_t(low))); }
inline uint64_t BitsOf(Bytes flags) {
  const uint8x16_t bits = uint8x16_t(flags) & uint8x16_t(vdupq_n_u64(0x8040201008040201));
  return vaddv_u8(vget_low_u8(bits)) | vaddv_u8(vget_high_u8(bits)) << 8;
}
#endif

constexpr uint64_t kAllBits = (1 << kWidth) - 1;

// For ASCII. One addition moves the range to the least numbers, so that one comparison is enough.
template <int kFirst, int kLast>
Bytes IsIn(Bytes bytes) {
  if (kFirst == kLast) return bytes == int8_t{kFirst};
  using Unsigned = uint8_t __attribute__((vector_size(kWidth)));
  return Bytes(Unsigned(bytes) + uint8_t{0x80 - kFirst}) < int8_t{kLast - kFirst - 0x7F};
}

// The bytes before the first flag. There must be one.
inline size_t CountBefore(uint64_t bits) { return std::countr_zero(bits); }

}  // namespace commit_horizon::vectors

#endif
