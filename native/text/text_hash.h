// Stands for a text that is not kept, so that a later copy of it can be told from another text.
#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>

namespace commit_horizon {

// Mirrored in src/wire/redact/text-hash.ts.
constexpr size_t kHashedUnits = 4;

// Goes on from `hash`, which starts as a secret, over whole groups of kHashedUnits. So any such
// split of a text gives one result. It has 53 bits, which a JavaScript number holds.
inline uint64_t HashText(uint64_t hash, std::u16string_view text) {
  for (size_t at = 0; at + kHashedUnits <= text.size(); at += kHashedUnits) {
    uint64_t group = 0;
    std::memcpy(&group, &text[at], sizeof(group));
    hash = (hash ^ group) * 0x9E3779B97F4A7C15;
    hash = (hash ^ hash >> 32) * 0xD6E8FEB86659FD93 >> 11;
  }
  return hash;
}

}  // namespace commit_horizon
