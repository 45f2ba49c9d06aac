// Input: values with tabs between them, then a tab and a text. A value's length picks its kind. The
// search must find what comparing every part of the text with every spelling does.
#include <map>
#include <memory>
#include <set>
#include <utility>

#include "check.h"
#include "vault/hmac.h"
#include "vault/known_values.h"

namespace commit_horizon {
namespace {

using Kind = KnownValues::Kind;
using Outcome = KnownValues::Outcome;
using Ranges = std::set<std::pair<size_t, size_t>>;
// For each, whether it is only a form.
using Spellings = std::map<std::u16string, bool, std::less<>>;

class HeapBlocks final : public BlockSource {
 public:
  void* Lend(size_t bytes) override {
    return blocks_.emplace_back(std::make_unique<uint8_t[]>(bytes)).get();
  }

 private:
  std::vector<std::unique_ptr<uint8_t[]>> blocks_;
};

void Add(KnownValues& known, Spellings& spellings, std::u16string_view value, Kind kind) {
  std::u16string room;
  CHECK(known.SpellingOf(known.Add(value, kind, room), room) == value);
  const auto old = spellings.find(value);
  // A value that is an earlier one's echo gets no echoes of its own.
  if (kind == Kind::kValue && old != spellings.end() && !old->second) return;
  const uint32_t echoes = kind == Kind::kForm ? 1 << kAsItIs : EchoesOf(value);
  for (int echo = kAsItIs; echo <= kBareDigits; ++echo) {
    if ((echoes >> echo & 1) == 0) continue;
    const auto spelled = spellings.emplace(Spell(value, static_cast<Echo>(echo), room), true).first;
    if (kind == Kind::kValue) spelled->second = false;
  }
}

void CheckSearch(const KnownValues& known, const Spellings& spellings,
                 const KnownValues::Search& search, std::u16string_view whole) {
  std::vector<KnownValues::Place> places;
  const Outcome outcome = known.Find(search, places);
  if (search.is_cut && outcome == Outcome::kNeedsMoreText) return;
  CHECK(outcome == Outcome::kDone);
  Ranges found;
  std::u16string room;
  for (const auto [start, end, item] : places) {
    CHECK(known.SpellingOf(item, room) == whole.substr(start, end - start));
    CHECK(found.emplace(start, end).second);
  }
  Ranges expected;
  for (size_t start = 0; start < search.limit; ++start) {
    for (size_t end = start + 1; end <= whole.size(); ++end) {
      const auto covers = [&](const auto& place) {
        return place.start <= start && end <= place.end;
      };
      if (spellings.contains(whole.substr(start, end - start)) &&
          std::none_of(search.covered.begin(), search.covered.end(), covers)) {
        expected.emplace(start, end);
      }
    }
  }
  CHECK(found == expected);
}

void CheckHmac(std::span<const uint8_t> input) {
  const auto key = input.first(std::min(input.size(), Hmac::kBlock));
  std::vector<uint8_t> message(input.size() + Hmac::kPadding);
  std::copy(input.begin(), input.end(), message.begin());
  CHECK(Hmac(key, false).Digest(message.data(), input.size()) ==
        Hmac(key, true).Digest(message.data(), input.size()));
}

}  // namespace
}  // namespace commit_horizon

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace commit_horizon;
  CheckHmac({data, size});
  std::string_view input(reinterpret_cast<const char*>(data), size);
  HeapBlocks blocks;
  Arena arena(nullptr, 0);
  arena.set_source(&blocks);
  KnownValues known(arena, size + 1);
  Spellings spellings;
  std::u16string value;
  while (input.find('\t') != input.npos) {
    value = ToUnits(TakeField(input));
    Add(known, spellings, value, static_cast<Kind>(std::max<int>(value.size() % 5, 2) - 2));
  }
  // Inputs of one length get enough more to split pages and grow the filters.
  for (char16_t unit = 0; size == 64 && unit < 1200; ++unit) {
    Add(known, spellings, unit + value + u"-filler", Kind::kValue);
  }
  CHECK(known.counts().spellings == spellings.size());
  std::u16string room;
  for (const auto& [spelling, is_form] : spellings) {
    const KnownValues::Item item = known.ItemOf(spelling, room);
    CHECK(item != 0 && ((item & KnownValues::kIsForm) != 0) == is_form);
  }

  // No terminator follows these, so that the sanitizer sees a read past the end.
  const std::u16string units = ToUnits(input);
  const std::vector<char16_t> all(units.begin(), units.end());
  const std::u16string_view text(all.data(), all.size());
  const auto third = static_cast<uint32_t>(text.size() / 3);
  const KnownValues::Place covered[] = {{0, third, 0}, {third, 2 * third, 0}};
  CheckSearch(known, spellings, {text, text.size(), false, {}}, text);
  CheckSearch(known, spellings, {text, text.size(), false, covered}, text);
  const std::vector<char16_t> part(all.begin(), all.end() - third);
  if (part.size() >= third + KnownValues::kHead) {
    CheckSearch(known, spellings, {{part.data(), part.size()}, third, true, {}}, text);
  }
  return 0;
}
