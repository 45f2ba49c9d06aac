// Node-API binding for known values and placeholders; src/native.ts documents each function. Their
// state stands in array buffers, which are freed without waiting for the event loop to turn.

#include <cstring>
#include <new>
#include <type_traits>
#include <utility>

#include "binding/binding_handles.h"
#include "vault/hmac.h"
#include "vault/known_values.h"

namespace commit_horizon {
namespace {

template <size_t kCount>
struct Arguments {
  Arguments(napi_env env, napi_callback_info info) : env(env) {
    napi_get_cb_info(env, info, &count, values, nullptr, nullptr);
  }

  // Null unless the first argument is a buffer that starts with a `State`.
  template <typename State>
  State* state() const {
    void* data = nullptr;
    size_t bytes = 0;
    if (napi_get_arraybuffer_info(env, values[0], &data, &bytes) != napi_ok ||
        bytes < sizeof(State)) {
      return nullptr;
    }
    auto* const state = static_cast<State*>(data);
    return state->kind == State::kKind ? state : nullptr;
  }

  bool Read(size_t index, uint32_t& number) const {
    return napi_get_value_uint32(env, values[index], &number) == napi_ok;
  }

  // Triples of a start, an end and an item, inside a text of that length.
  bool Read(size_t index, size_t length, std::span<KnownValues::Place>& places) const {
    std::span<uint32_t> numbers;
    if (!ReadArray(env, values[index], napi_uint32_array, &numbers)) return false;
    places = {reinterpret_cast<KnownValues::Place*>(numbers.data()), numbers.size() / 3};
    return std::all_of(places.begin(), places.end(), [length](const KnownValues::Place& place) {
      return place.start <= place.end && place.end <= length;
    });
  }

  napi_value Number(uint32_t number) const {
    napi_value result = nullptr;
    napi_create_uint32(env, number, &result);
    return result;
  }

  napi_value Refuse() const {
    if (!Napi::Env(env).IsExceptionPending()) napi_throw_type_error(env, nullptr, "Wrong argument");
    return nullptr;
  }

  napi_env env;
  size_t count = kCount;
  napi_value values[kCount];
};

// Each block is an array buffer, which a JavaScript array keeps alive.
class Blocks final : public BlockSource {
 public:
  Blocks(napi_env env, napi_value list) : env_(env), list_(list) {}

  void* Lend(size_t bytes) override {
    void* data = nullptr;
    napi_value block = nullptr;
    uint32_t count = 0;
    if (napi_create_arraybuffer(env_, bytes, &data, &block) != napi_ok ||
        napi_get_array_length(env_, list_, &count) != napi_ok ||
        napi_set_element(env_, list_, count, block) != napi_ok) {
      // Only a thread that is being stopped is refused, and the call must still get to its end.
      data = ::operator new(bytes);
    }
    return std::memset(data, 0, bytes);
  }

 private:
  napi_env env_;
  napi_value list_;
};

struct KnownState {
  static constexpr uint32_t kKind = 0x43484b35;
  KnownValues::Counts counts;  // JavaScript reads these.
  uint32_t kind = kKind;
  KnownValues values;
};
static_assert(std::is_trivially_destructible_v<KnownState>);

napi_value OpenKnown(napi_env env, napi_callback_info info) {
  // The tables of a list with a few values.
  constexpr size_t kFirstBytes = 18 << 10;
  const Arguments<3> call(env, info);
  uint32_t high = 0;
  uint32_t low = 0;
  void* data = nullptr;
  napi_value result = nullptr;
  if (!call.Read(1, high) || !call.Read(2, low) ||
      napi_create_arraybuffer(env, sizeof(KnownState) + kFirstBytes, &data, &result) != napi_ok) {
    return call.Refuse();
  }
  Blocks blocks(env, call.values[0]);
  Arena arena(std::memset(static_cast<uint8_t*>(data) + sizeof(KnownState), 0, kFirstBytes),
              kFirstBytes);
  arena.set_source(&blocks);
  new (data) KnownState{.counts = {}, .values = KnownValues(arena, uint64_t{high} << 32 | low)};
  return result;
}

napi_value AddKnown(napi_env env, napi_callback_info info) {
  const Arguments<4> call(env, info);
  auto* const known = call.state<KnownState>();
  Units value;
  uint32_t kind = 0;
  if (known == nullptr || !value.Read(env, call.values[2]) || !call.Read(3, kind)) {
    return call.Refuse();
  }
  Blocks blocks(env, call.values[1]);
  known->values.arena().set_source(&blocks);
  std::u16string room;
  const auto item = known->values.Add(value.text(), static_cast<KnownValues::Kind>(kind), room);
  known->counts = known->values.counts();
  return call.Number(item);
}

napi_value AddAllKnown(napi_env env, napi_callback_info info) {
  const Arguments<4> call(env, info);
  auto* const known = call.state<KnownState>();
  Units units;
  std::span<KnownValues::Place> places;
  if (known == nullptr || !units.Read(env, call.values[2]) ||
      !call.Read(3, units.text().size(), places)) {
    return call.Refuse();
  }
  Blocks blocks(env, call.values[1]);
  known->values.arena().set_source(&blocks);
  std::u16string room;
  for (auto& [start, end, item] : places) {
    item =
        known->values.Add(units.text().substr(start, end - start), KnownValues::Kind::kValue, room);
  }
  known->counts = known->values.counts();
  return nullptr;
}

napi_value KnownItem(napi_env env, napi_callback_info info) {
  const Arguments<2> call(env, info);
  const auto* const known = call.state<KnownState>();
  Units value;
  if (known == nullptr || !value.Read(env, call.values[1])) return call.Refuse();
  std::u16string room;
  return call.Number(known->values.ItemOf(value.text(), room));
}

napi_value KnownSpelling(napi_env env, napi_callback_info info) {
  const Arguments<2> call(env, info);
  const auto* const known = call.state<KnownState>();
  uint32_t item = 0;
  if (known == nullptr || !call.Read(1, item) ||
      (item >> KnownValues::kNumberShift) - 1 >= known->values.counts().values) {
    return call.Refuse();
  }
  std::u16string room;
  const std::u16string_view spelling = known->values.SpellingOf(item, room);
  napi_value result = nullptr;
  napi_create_string_utf16(env, spelling.data(), spelling.size(), &result);
  return result;
}

napi_value FindKnown(napi_env env, napi_callback_info info) {
  const Arguments<5> call(env, info);
  const auto* const known = call.state<KnownState>();
  Units units;
  uint32_t limit = 0;
  bool is_cut = false;
  std::span<KnownValues::Place> covered;
  if (known == nullptr || !units.Read(env, call.values[1]) || !call.Read(2, limit) ||
      napi_get_value_bool(env, call.values[3], &is_cut) != napi_ok ||
      (call.count > 4 && !call.Read(4, units.text().size(), covered))) {
    return call.Refuse();
  }
  std::vector<KnownValues::Place> found;
  const auto outcome = known->values.Find({units.text(), limit, is_cut, covered}, found);
  if (outcome != KnownValues::Outcome::kDone || found.empty()) {
    return call.Number(static_cast<uint32_t>(outcome));
  }
  Napi::Uint32Array numbers = Napi::Uint32Array::New(env, found.size() * 3);
  if (!numbers.IsEmpty()) std::memcpy(numbers.Data(), found.data(), numbers.ByteLength());
  return numbers;
}

// The start of the message follows it.
struct SeedState {
  static constexpr uint32_t kKind = 0x43485036;
  static constexpr size_t kMaxPrefix = 64;
  uint32_t kind = kKind;
  Hmac hmac;
  char prefix[kMaxPrefix] = {};
  size_t prefix_length = 0;
  size_t start_length = 0;
};

napi_value PlaceholderSeed(napi_env env, napi_callback_info info) {
  const Arguments<4> call(env, info);
  std::span<uint8_t> key;
  std::span<uint8_t> start;
  bool is_portable = false;
  void* data = nullptr;
  napi_value result = nullptr;
  if (!ReadArray(env, call.values[0], napi_uint8_array, &key) || key.size() > Hmac::kBlock ||
      !ReadArray(env, call.values[2], napi_uint8_array, &start) ||
      napi_create_arraybuffer(env, sizeof(SeedState) + start.size(), &data, &result) != napi_ok) {
    return call.Refuse();
  }
  napi_get_value_bool(env, call.values[3], &is_portable);
  auto* const seed = new (data) SeedState{.hmac = Hmac(key, is_portable)};
  seed->start_length = start.size();
  std::copy(start.begin(), start.end(), reinterpret_cast<uint8_t*>(seed + 1));
  return napi_get_value_string_latin1(env, call.values[1], seed->prefix, SeedState::kMaxPrefix,
                                      &seed->prefix_length) == napi_ok
             ? result
             : call.Refuse();
}

// The text has no lone surrogate.
uint8_t* WriteUtf8(std::u16string_view text, uint8_t* out) {
  for (size_t at = 0; at < text.size(); ++at) {
    char32_t rune = text[at];
    if (rune < 0x80) {
      *out++ = static_cast<uint8_t>(rune);
      continue;
    }
    if (IsHighSurrogate(rune) && at + 1 < text.size()) {
      rune = 0x10000 + ((rune & 0x3FF) << 10 | (text[++at] & 0x3FF));
    }
    uint8_t bytes[4];
    const int length = EncodeUtf8(rune, bytes);
    out = std::copy_n(bytes, length, out);
  }
  return out;
}

napi_value PlaceholderOf(napi_env env, napi_callback_info info) {
  constexpr size_t kCodeLength = 12;
  constexpr size_t kMaxBytesPerUnit = 3;
  constexpr std::u16string_view kBetween = u"\",\"";
  constexpr std::u16string_view kEnd = u"\"]";
  // Without i, l, o and u, which are misread.
  constexpr char kAlphabet[] = "0123456789abcdefghjkmnpqrstvwxyz";
  const Arguments<3> call(env, info);
  const auto* const seed = call.state<SeedState>();
  Units value;
  Units variant;
  if (seed == nullptr || !value.Read(env, call.values[1]) ||
      (call.count > 2 && !variant.Read(env, call.values[2]))) {
    return call.Refuse();
  }
  const size_t most = seed->start_length + kBetween.size() + kEnd.size() + Hmac::kPadding +
                      kMaxBytesPerUnit * (value.text().size() + variant.text().size());
  uint8_t short_message[1024];
  const std::unique_ptr<uint8_t[]> long_message(most > sizeof(short_message) ? new uint8_t[most]
                                                                             : nullptr);
  uint8_t* const message = long_message ? long_message.get() : short_message;
  uint8_t* end =
      std::copy_n(reinterpret_cast<const uint8_t*>(seed + 1), seed->start_length, message);
  for (const auto part : {value.text(), kBetween, variant.text(), kEnd}) end = WriteUtf8(part, end);
  const Hmac::Words digest = seed->hmac.Digest(message, end - message);

  char placeholder[SeedState::kMaxPrefix + kCodeLength];
  std::memcpy(placeholder, seed->prefix, SeedState::kMaxPrefix);
  for (size_t at = 0; at < kCodeLength; ++at) {
    placeholder[seed->prefix_length + at] = kAlphabet[digest[at / 4] >> (24 - 8 * (at % 4)) & 31];
  }
  napi_value result = nullptr;
  napi_create_string_latin1(env, placeholder, seed->prefix_length + kCodeLength, &result);
  return result;
}

}  // namespace

void InitVault(Napi::Env env, Napi::Object exports) {
  constexpr std::pair<const char*, napi_callback> kFunctions[] = {
      {"openKnown", OpenKnown},
      {"addKnown", AddKnown},
      {"addAllKnown", AddAllKnown},
      {"knownItem", KnownItem},
      {"knownSpelling", KnownSpelling},
      {"findKnown", FindKnown},
      {"placeholderSeed", PlaceholderSeed},
      {"placeholderOf", PlaceholderOf}};
  for (const auto& [name, callback] : kFunctions) {
    napi_value function = nullptr;
    napi_create_function(env, name, NAPI_AUTO_LENGTH, callback, nullptr, &function);
    exports.Set(name, function);
  }
}

}  // namespace commit_horizon
