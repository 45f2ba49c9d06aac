// With thousands of streams taking turns, a stream's state has left the processor's cache by its
// next frame. Asking for all of it at once overlaps the waits.
#pragma once

#include <cstddef>

namespace commit_horizon {

template <size_t kBytes = 1>
inline void Prefetch([[maybe_unused]] const void* start) {
#if defined(__GNUC__)
  for (size_t at = 0; at < kBytes; at += 64)
    __builtin_prefetch(static_cast<const char*>(start) + at);
#endif
}

}  // namespace commit_horizon
