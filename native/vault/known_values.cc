#include "vault/known_values.h"

#include <algorithm>
#include <cstring>

namespace commit_horizon {
namespace {

// The search stays linear: it may read this many units for each of a text, and a fixed number more.
constexpr int64_t kWorkPerUnit = 64;
constexpr int64_t kFreeWork = 1 << 20;

// A prefix has a bit for each length, modulo this, by which a spelling ends before twice its own.
constexpr size_t kLengthBits = 16;
constexpr uint32_t kGoesOn = 1 << kLengthBits;
constexpr uint64_t kOdd = 0x9E3779B97F4A7C15;

constexpr uint32_t LengthBit(size_t length) { return 1U << length % kLengthBits; }
constexpr auto kAny = [](uint32_t) { return true; };

uint64_t FourUnits(const char16_t* units) {
  uint64_t word = 0;
  std::memcpy(&word, units, sizeof(word));
  return word;
}

uint32_t SampleAt(const char16_t* units) {
  const uint64_t word = FourUnits(units);
  // The last unit would otherwise reach only the product's highest bits.
  return static_cast<uint32_t>((word ^ word >> 40) * kOdd >> 32);
}

}  // namespace

// Hashes ever longer starts of one text, four units at a time.
class KnownValues::Hasher {
 public:
  Hasher(const char16_t* units, uint64_t seed) : units_(units), seed_(seed), state_(seed) {}

  uint32_t Of(size_t length) {
    for (; read_ + 4 <= length; read_ += 4) state_ = Mix(FourUnits(units_ + read_));
    if (read_ == length) return static_cast<uint32_t>(state_ >> 32);
    uint64_t rest = length - read_;
    for (size_t at = read_; at < length; ++at) rest = rest << 16 | units_[at];
    return static_cast<uint32_t>(Mix(rest) >> 32);
  }

 private:
  // With a known multiplier alone, a change in one word could be undone in the next.
  uint64_t Mix(uint64_t word) const {
    const uint64_t product = (state_ ^ word) * (seed_ | 1);
    return (product ^ product >> 32) * kOdd;
  }

  const char16_t* units_;
  uint64_t seed_;
  uint64_t state_;
  size_t read_ = 0;
};

class KnownValues::Finder {
 public:
  Finder(const KnownValues& known, const Search& search, std::vector<Place>& found)
      : known_(known), search_(search), text_(search.text), found_(found) {}

  Outcome FindLong() {
    if (known_.counts_.longest < kHead || text_.size() < kHead) return Outcome::kDone;
    const size_t limit = std::min(search_.limit, text_.size() - kHead + 1);
    const HashFilter samples = known_.samples_;
    const char16_t* const units = text_.data();
    work_ = kFreeWork + kWorkPerUnit * static_cast<int64_t>(limit) +
            2 * int64_t{known_.counts_.longest};
    covered_ = search_.covered;
    for (size_t first = 0; first < limit; first += kStride) {
      // A spelling that starts in a stride has one of its samples at the last unit of that.
      if (!samples.MayHave(SampleAt(units + first + kStride - 1))) continue;
      for (size_t start = first; start < std::min(first + kStride, limit); ++start) {
        Hasher hasher(units + start, known_.seed_);
        if (!known_.heads_.MayHave(hasher.Of(kHead))) continue;
        if (!FindAt(start, hasher)) return Outcome::kNeedsMoreText;
        if (work_ < 0) return Outcome::kTooManyNearRepeats;
      }
    }
    return Outcome::kDone;
  }

  void FindShort() {
    if (known_.short_lengths_ == 0) return;
    covered_ = search_.covered;
    const size_t limit = std::min(search_.limit, text_.size());
    for (size_t start = NextShort(0, limit); start < limit; start = NextShort(start + 1, limit)) {
      const size_t most = text_.size() - start;
      Hasher hasher(text_.data() + start, known_.seed_);
      for (size_t length = CoveredFrom(start) + 1; length < kHead && length <= most; ++length) {
        if ((known_.short_lengths_ & LengthBit(length)) == 0) continue;
        const uint32_t hash = hasher.Of(length);
        if (known_.heads_.MayHave(hash)) Try(start, length, hash);
      }
    }
  }

 private:
  // The first offset from `at` whose two units may start a short spelling, or else `limit`.
  size_t NextShort(size_t at, size_t limit) const {
    const auto& starts = known_.short_starts_;
    const char16_t* const units = text_.data();
    const auto bits = [&starts](char16_t first, char16_t second) {
      return starts[first % starts.size()] >> second % 32;
    };
    // Most characters start none, whatever follows.
    while (at < limit) {
      for (; at + 4 <= limit; at += 4) {
        if ((bits(units[at], 0) | bits(units[at + 1], 0) | bits(units[at + 2], 0) |
             bits(units[at + 3], 0)) != 0) {
          break;
        }
      }
      for (const size_t end = std::min(at + 4, limit); at < end; ++at) {
        if ((bits(units[at], at + 1 < text_.size() ? units[at + 1] : 0) & 1) != 0) return at;
      }
    }
    return limit;
  }

  // How many units from there on lie in one covered range. The start must not go back.
  size_t CoveredFrom(size_t start) {
    while (!covered_.empty() && covered_.front().end <= start) covered_ = covered_.subspan(1);
    return !covered_.empty() && covered_.front().start <= start ? covered_.front().end - start : 0;
  }

  // False if the text is cut too soon to tell.
  bool FindAt(size_t start, Hasher hasher) {
    const size_t most = text_.size() - start;
    const size_t covered = CoveredFrom(start);
    size_t length = kHead;
    for (uint32_t lengths = kGoesOn; (lengths & kGoesOn) != 0 && length <= most;) {
      const size_t next = 2 * length;
      lengths = known_.prefixes_.Find(hasher.Of(length), kAny);
      for (; length < next && lengths != 0 && length <= most; ++length) {
        if ((lengths & LengthBit(length)) == 0) continue;
        if (next - length <= kLengthBits) lengths ^= LengthBit(length);
        if (length > covered && Try(start, length, hasher.Of(length))) {
          work_ -= static_cast<int64_t>(length / 8);
        }
      }
    }
    work_ -= static_cast<int64_t>(length);
    return length <= most || !search_.is_cut;
  }

  bool Try(size_t start, size_t length, uint32_t hash) {
    const Item item = known_.ItemOf(text_.substr(start, length), hash, room_);
    if (item == 0) return false;
    found_.push_back({static_cast<uint32_t>(start), static_cast<uint32_t>(start + length), item});
    return true;
  }

  const KnownValues& known_;
  const Search& search_;
  std::u16string_view text_;
  std::vector<Place>& found_;
  std::span<const Place> covered_;
  std::u16string room_;
  int64_t work_ = 0;
};

KnownValues::KnownValues(Arena arena, uint64_t seed)
    : arena_(arena),
      seed_(seed * kOdd),
      items_(arena_),
      prefixes_(arena_),
      samples_(arena_),
      heads_(arena_) {}

KnownValues::Outcome KnownValues::Find(const Search& search, std::vector<Place>& found) const {
  Finder finder(*this, search, found);
  const Outcome outcome = finder.FindLong();
  if (outcome == Outcome::kDone) finder.FindShort();
  return outcome;
}

std::u16string_view KnownValues::SpellingOf(Item item, std::u16string& room) const {
  const size_t index = (item >> kNumberShift) - 1;
  const std::u16string_view value = values_[index / kValuesPerPage][index % kValuesPerPage];
  return Spell(value, static_cast<Echo>(item & kEchoBits), room);
}

KnownValues::Item KnownValues::ItemOf(std::u16string_view text, std::u16string& room) const {
  return ItemOf(text, Hasher(text.data(), seed_).Of(text.size()), room);
}

KnownValues::Item KnownValues::ItemOf(std::u16string_view text, uint32_t hash,
                                      std::u16string& room) const {
  return items_.Find(hash, [&](Item item) { return SpellingOf(item, room) == text; });
}

KnownValues::Item KnownValues::Add(std::u16string_view value, Kind kind, std::u16string& room) {
  const Item old = ItemOf(value, room);
  // Only one that was added as a value is sure to have its echoes.
  const Item lacking = kind == Kind::kValue ? kIsForm : kIsForm | kEchoBits;
  if (old != 0 && (kind == Kind::kForm || (old & lacking) == 0)) return old;

  const Item form = kind == Kind::kValue ? 0 : kIsForm;
  const Item first = Keep(value) << kNumberShift | form;
  const uint32_t echoes = kind == Kind::kForm ? 1 << kAsItIs : EchoesOf(value);
  std::u16string other_room;
  for (uint32_t echo = 0; echoes >> echo != 0; ++echo) {
    if ((echoes >> echo & 1) == 0) continue;
    const std::u16string_view spelling = Spell(value, static_cast<Echo>(echo), room);
    Item& item = items_.Claim(arena_, Lay(spelling),
                              [&](Item each) { return SpellingOf(each, other_room) == spelling; });
    if (item == 0) ++counts_.spellings;
    if (item == 0 || (item & kIsForm) > form) item = first | echo;
  }
  return old == 0 || form == 0 ? first : old;
}

uint32_t KnownValues::Keep(std::u16string_view value) {
  const size_t page = counts_.values / kValuesPerPage;
  const size_t index = counts_.values % kValuesPerPage;
  if (index == 0) {
    if ((page & (page - 1)) == 0) {
      auto** const doubled = arena_.New<std::u16string_view*>(std::max<size_t>(2 * page, 1));
      std::copy_n(values_, page, doubled);
      values_ = doubled;
    }
    values_[page] = arena_.New<std::u16string_view>(kValuesPerPage);
  }
  char16_t* const units = arena_.New<char16_t>(value.size());
  std::copy(value.begin(), value.end(), units);
  values_[page][index] = {units, value.size()};
  return ++counts_.values;
}

uint32_t KnownValues::Lay(std::u16string_view spelling) {
  const size_t length = spelling.size();
  counts_.longest = std::max(counts_.longest, static_cast<uint32_t>(length));
  Hasher hasher(spelling.data(), seed_);
  for (size_t prefix = kHead; prefix <= length; prefix *= 2) {
    const uint32_t hash = hasher.Of(prefix);
    prefixes_.Claim(arena_, hash, kAny) |= length < 2 * prefix ? LengthBit(length) : kGoesOn;
    if (prefix > kHead) continue;
    heads_.Add(arena_, hash);
    for (size_t at = 0; at < kStride; ++at) samples_.Add(arena_, SampleAt(spelling.data() + at));
  }
  const uint32_t hash = hasher.Of(length);
  if (length > 0 && length < kHead) {
    short_lengths_ |= LengthBit(length);
    short_starts_[spelling[0] % short_starts_.size()] |= length > 1 ? 1U << spelling[1] % 32 : ~0U;
    heads_.Add(arena_, hash);
  }
  return hash;
}

}  // namespace commit_horizon
