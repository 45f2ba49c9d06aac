// Finds values and their echoes wherever they stand again. The list grows while a text is read, so
// it is a table of hashes, and no automaton.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "vault/echoes.h"
#include "vault/hash_tables.h"

namespace commit_horizon {

class KnownValues {
 public:
  // Stands for one spelling: its echo in the lowest bits, then kIsForm, and then its value's
  // number, which is never zero. One without kIsForm stands for that spelling for good.
  using Item = uint32_t;
  static constexpr Item kIsForm = 8;
  static constexpr Item kEchoBits = kIsForm - 1;
  static constexpr int kNumberShift = 4;

  // In UTF-16 units. For spellings this long, a text is sampled only at every kStride-th unit.
  static constexpr size_t kHead = 8;

  // In the order of `Kind` in src/detect/known-values.ts.
  enum class Kind : uint8_t { kValue, kFormWithEchoes, kForm };

  // In the order of `Count` there.
  struct Counts {
    uint32_t values = 0;
    uint32_t spellings = 0;
    uint32_t longest = 0;  // In UTF-16 units.
  };

  struct Place {
    uint32_t start;
    uint32_t end;
    Item item;
  };

  struct Search {
    std::u16string_view text;
    size_t limit;                    // Values that start before it are wanted.
    bool is_cut;                     // More text follows. This has kHead units past the limit.
    std::span<const Place> covered;  // Sorted and apart. A value inside one is not wanted.
  };
  enum class Outcome : uint8_t { kDone, kNeedsMoreText, kTooManyNearRepeats };

  // Whoever writes the values must not know the seed, or could choose them to collide.
  KnownValues(Arena arena, uint64_t seed);

  const Counts& counts() const { return counts_; }
  Arena& arena() { return arena_; }

  // Zero if the text is no spelling. `room` is scratch.
  Item ItemOf(std::u16string_view text, std::u16string& room) const;
  // Adds the value unless it is there as that kind, and returns its item.
  Item Add(std::u16string_view value, Kind kind, std::u16string& room);
  std::u16string_view SpellingOf(Item item, std::u16string& room) const;
  // Adds the spellings of kHead units or more, by start and end, and then the shorter ones.
  Outcome Find(const Search& search, std::vector<Place>& found) const;

 private:
  static constexpr size_t kStride = kHead - 3;
  static constexpr size_t kValuesPerPage = 128;

  class Hasher;
  class Finder;

  Item ItemOf(std::u16string_view text, uint32_t hash, std::u16string& room) const;
  uint32_t Keep(std::u16string_view value);
  // Lays the way by which a search gets to a spelling, and returns its hash.
  uint32_t Lay(std::u16string_view spelling);

  Counts counts_;
  Arena arena_;
  uint64_t seed_;
  // By number, in pages. An echo is not kept, but spelled again when its hash is met.
  std::u16string_view** values_ = nullptr;
  HashPages items_;
  // By a spelling's first 8, 16, 32 and so on units. A search stops at one that is missing.
  HashPages prefixes_;
  HashFilter samples_;
  HashFilter heads_;  // Each head, and each shorter spelling.
  uint32_t short_lengths_ = 0;
  // By the low bits of a short spelling's first unit, a bit for those of its second.
  std::array<uint32_t, 128> short_starts_{};
};

}  // namespace commit_horizon
