// Node-API binding for scanning; src/native.ts documents each function. These calls are made for
// every frame, so they use the C interface, and report numbers through a shared array. None of them
// calls JavaScript.
#include <utility>

#include "binding/binding_handles.h"
#include "text/text_hash.h"

namespace commit_horizon {
namespace {

// A channel after the last call, in the order of `Register` in src/native.ts.
struct Registers {
  int32_t held_units;
  int32_t held_bytes;
  int32_t unsettled_units;
  int32_t has_candidates;
};

// Text up to this length is read in one call, without asking for its length first.
constexpr size_t kShortUnits = 64;
// A push reserves kShortUnits, so this many units can be read from the start of the held text.
constexpr size_t kNarrowUnits = 32;
// Keeps every register in range: a unit is at most three bytes.
constexpr size_t kMaxHeldUnits = 700'000'000;

template <size_t kCount>
struct Call {
  Call(napi_env env, napi_callback_info info) : env(env) {
    size_t count = kCount;
    napi_get_cb_info(env, info, &count, args, nullptr, &registers);
  }

  Channel* channel() const { return ChannelOf(env, args[0]); }

  bool ReadInteger(size_t index, int64_t& value) const {
    return napi_get_value_int64(env, args[index], &value) == napi_ok;
  }

  // Copies the second argument to the room after the held text.
  bool ReadText(HeldText& held, std::u16string_view& text) const {
    char16_t* buffer = held.Reserve(kShortUnits);
    size_t length = 0;
    if (napi_get_value_string_utf16(env, args[1], buffer, kShortUnits, &length) != napi_ok) {
      return false;
    }
    if (length + 1 == kShortUnits) {
      napi_get_value_string_utf16(env, args[1], nullptr, 0, &length);
      buffer = held.Reserve(length + 1);
      napi_get_value_string_utf16(env, args[1], buffer, length + 1, &length);
    }
    text = {buffer, length};
    return true;
  }

  void Report(Channel& channel) const { Report(channel, channel.cursor.unsettled()); }

  void Report(Channel& channel, size_t unsettled_units) const {
    auto& out = *static_cast<Registers*>(registers);
    out.held_units = static_cast<int32_t>(channel.held.size());
    out.held_bytes = static_cast<int32_t>(channel.held.bytes());
    out.unsettled_units = static_cast<int32_t>(unsettled_units);
    out.has_candidates = channel.cursor.candidates().list.empty() ? 0 : 1;
  }

  napi_value String(std::u16string_view text) const {
    napi_value result = nullptr;
    napi_create_string_utf16(env, text.empty() ? u"" : text.data(), text.size(), &result);
    return result;
  }

  // Saves V8 a pass to find out that the text is narrow. Reads kNarrowUnits whatever its length, so
  // that the copy is a few vector instructions with no branch.
  napi_value AsciiString(std::u16string_view text) const {
    char narrow[kNarrowUnits];
    const char16_t* const wide = text.data();
    for (size_t i = 0; i < kNarrowUnits; ++i) narrow[i] = static_cast<char>(wide[i]);
    napi_value result = nullptr;
    napi_create_string_latin1(env, narrow, text.size(), &result);
    return result;
  }

  napi_value Refuse() const {
    napi_throw_type_error(env, nullptr, "A wrong argument or a closed cursor");
    return nullptr;
  }

  napi_env env;
  napi_value args[kCount];
  void* registers = nullptr;
};

napi_value Drain(Napi::Env env, Candidates& candidates) {
  constexpr size_t kFields = 10;
  Napi::Float64Array numbers = Napi::Float64Array::New(env, candidates.list.size() * kFields);
  const Napi::String strings = Napi::String::New(env, candidates.strings);
  if (numbers.IsEmpty() || strings.IsEmpty()) return nullptr;
  double* out = numbers.Data();
  for (const Candidate& candidate : candidates.list) {
    *out++ = candidate.pattern;
    *out++ = static_cast<double>(candidate.value.start);
    *out++ = static_cast<double>(candidate.value.end);
    *out++ = static_cast<int>(candidate.place);
    *out++ = candidate.unsure ? 1 : 0;
    *out++ = candidate.allowed ? 1 : 0;
    *out++ = candidate.strings_start;
    *out++ = candidate.header_length;
    *out++ = candidate.context_length;
    *out++ = candidate.value_length;
  }
  candidates.Clear();
  napi_value result = nullptr;
  napi_create_array_with_length(env, 2, &result);
  napi_set_element(env, result, 0, numbers);
  napi_set_element(env, result, 1, strings);
  return result;
}

enum class SafeText : uint8_t { kHold, kRelease, kReturn };

template <SafeText kSafeText>
napi_value Push(napi_env env, napi_callback_info info) {
  const Call<2> call(env, info);
  Channel* channel = call.channel();
  if (channel == nullptr) return call.Refuse();
  HeldText& held = channel->held;
  Cursor& cursor = channel->cursor;
  Prefetch(*channel);
  std::u16string_view text;
  if (!call.ReadText(held, text) || held.size() + text.size() > kMaxHeldUnits) {
    return call.Refuse();
  }

  const bool was_plain = cursor.Push(text);
  held.Extend(text.size(), was_plain);
  const size_t unsettled = cursor.unsettled();
  const bool is_ascii = held.bytes() == held.size();
  std::u16string_view safe;
  if (kSafeText != SafeText::kHold && cursor.candidates().list.empty()) {
    safe = held.ReleaseAllBut(unsettled);
  }
  call.Report(*channel, unsettled);
  napi_value result = nullptr;
  if (kSafeText == SafeText::kReturn && !safe.empty()) {
    result = is_ascii && safe.size() <= kNarrowUnits ? call.AsciiString(safe) : call.String(safe);
  }
  // A short plain push allocates nothing, unless it adds to a long hold.
  if (!was_plain || held.size() + text.size() > kShortUnits) channel->ReportMemory();
  return result;
}

napi_value Settle(napi_env env, napi_callback_info info) {
  const Call<1> call(env, info);
  Channel* channel = call.channel();
  if (channel == nullptr) return call.Refuse();
  channel->cursor.Settle();
  call.Report(*channel);
  return nullptr;
}

napi_value Force(napi_env env, napi_callback_info info) {
  const Call<2> call(env, info);
  Channel* channel = call.channel();
  Offset offset = 0;
  if (channel == nullptr || !call.ReadInteger(1, offset)) return call.Refuse();
  channel->cursor.Force(offset);
  call.Report(*channel);
  return nullptr;
}

napi_value Release(napi_env env, napi_callback_info info) {
  const Call<2> call(env, info);
  Channel* channel = call.channel();
  int64_t units = 0;
  if (channel == nullptr || !call.ReadInteger(1, units) ||
      static_cast<uint64_t>(units) > channel->held.size()) {
    return call.Refuse();
  }
  napi_value text = call.String(channel->held.Release(static_cast<size_t>(units)));
  call.Report(*channel);
  channel->ReportMemory();
  return text;
}

template <bool kRoundUp>
napi_value Prefix(napi_env env, napi_callback_info info) {
  const Call<3> call(env, info);
  const Channel* channel = call.channel();
  int64_t bytes = 0;
  int64_t limit = 0;
  if (channel == nullptr || !call.ReadInteger(1, bytes) || !call.ReadInteger(2, limit)) {
    return call.Refuse();
  }
  const size_t units = channel->held.PrefixOf(bytes, kRoundUp, static_cast<size_t>(limit));
  return Napi::Number::New(env, static_cast<double>(units));
}

napi_value Take(napi_env env, napi_callback_info info) {
  const Call<1> call(env, info);
  Channel* channel = call.channel();
  return channel != nullptr ? Drain(env, channel->cursor.candidates()) : call.Refuse();
}

napi_value DrainUnderway(napi_env env, Cursor& cursor) {
  Candidates found = cursor.Underway();
  return found.list.empty() ? nullptr : Drain(env, found);
}

napi_value Underway(napi_env env, napi_callback_info info) {
  const Call<1> call(env, info);
  Channel* channel = call.channel();
  return channel != nullptr ? DrainUnderway(env, channel->cursor) : call.Refuse();
}

napi_value Hash(napi_env env, napi_callback_info info) {
  const Call<2> call(env, info);
  int64_t hash = 0;
  Units units;
  if (!call.ReadInteger(0, hash) || !units.Read(env, call.args[1])) return call.Refuse();
  return Napi::Number::New(env, static_cast<double>(HashText(hash, units.text())));
}

enum class Wanted : uint8_t { kMatches, kUnderway };

template <Wanted kWanted>
napi_value Scan(napi_env env, napi_callback_info info) {
  const Call<2> call(env, info);
  const EngineHandle* handle = Unwrap<EngineHandle>(env, call.args[0]);
  if (handle == nullptr) return call.Refuse();
  Cursor& cursor = handle->shared->whole_text;
  Units units;
  const auto push = [&](napi_value text) {
    const bool is_text = units.Read(env, text);
    if (is_text) cursor.Push(units.text());
    return is_text;
  };
  if (!push(call.args[1])) {
    // Reading an element may run JavaScript, which must not find the cursor in use.
    uint32_t count = 0;
    bool is_text = napi_get_array_length(env, call.args[1], &count) == napi_ok;
    std::vector<napi_value> pieces(count);
    for (uint32_t at = 0; is_text && at < count; ++at) {
      is_text = napi_get_element(env, call.args[1], at, &pieces[at]) == napi_ok;
    }
    if (!is_text || !std::all_of(pieces.begin(), pieces.end(), push)) {
      cursor.Reset();
      return call.Refuse();
    }
  }
  cursor.Settle();
  napi_value result = nullptr;
  if (kWanted == Wanted::kUnderway) {
    result = DrainUnderway(env, cursor);
  } else if (!cursor.candidates().list.empty()) {
    result = Drain(env, cursor.candidates());
  }
  cursor.Reset();
  handle->shared->ReportMemory();
  return result;
}

napi_value LeadAlike(napi_env env, napi_callback_info info) {
  const Call<3> call(env, info);
  const EngineHandle* handle = Unwrap<EngineHandle>(env, call.args[0]);
  Units text;
  Units other;
  if (handle == nullptr || !text.Read(env, call.args[1]) || !other.Read(env, call.args[2]))
    return call.Refuse();
  SharedEngine& shared = *handle->shared;
  const auto lead_of = [&cursor = shared.whole_text](const Units& units) {
    cursor.Push(units.text());
    const std::optional<Lane::Position> lead = cursor.lead();
    cursor.Reset();
    return lead;
  };
  const uint64_t generation = shared.engine.lane().generation();
  const std::optional<Lane::Position> lead = lead_of(text);
  const bool is_alike =
      lead && lead == lead_of(other) && generation == shared.engine.lane().generation();
  shared.ReportMemory();
  return Napi::Boolean::New(env, is_alike);
}

napi_value Open(napi_env env, napi_callback_info info) {
  const Call<2> call(env, info);
  const EngineHandle* engine = Unwrap<EngineHandle>(env, call.args[0]);
  CursorHandle* const closed = Unwrap<CursorHandle>(env, call.args[1]);
  if (engine == nullptr || (closed != nullptr && closed->channel != nullptr)) return call.Refuse();
  CursorHandle* const handle = closed != nullptr ? closed : new CursorHandle;
  handle->channel = std::make_unique<Channel>(engine->shared);
  handle->channel->ReportMemory();
  return closed != nullptr ? call.args[1] : napi_value{Wrap(env, handle)};
}

napi_value Close(napi_env env, napi_callback_info info) {
  const Call<1> call(env, info);
  CursorHandle* handle = Unwrap<CursorHandle>(env, call.args[0]);
  if (handle == nullptr) return call.Refuse();
  handle->channel.reset();
  return nullptr;
}

napi_value CountOpenCursors(napi_env env, napi_callback_info) {
  return Napi::Number::New(env, static_cast<double>(Channel::open_count));
}

napi_value CountStates(napi_env env, napi_callback_info info) {
  const Call<1> call(env, info);
  const EngineHandle* handle = Unwrap<EngineHandle>(env, call.args[0]);
  if (handle == nullptr) return call.Refuse();
  return Napi::Number::New(env, static_cast<double>(handle->shared->engine.states()));
}

napi_value ExternalBytes(napi_env env, napi_callback_info) {
  int64_t total = 0;
  napi_adjust_external_memory(env, 0, &total);
  return Napi::Number::New(env, static_cast<double>(total));
}

}  // namespace

void InitScan(Napi::Env env, Napi::Object exports) {
  // The reference keeps the array, which the functions write to, for as long as the thread lives.
  Napi::Int32Array registers = Napi::Int32Array::New(env, sizeof(Registers) / sizeof(int32_t));
  Napi::Persistent(registers).SuppressDestruct();
  exports.Set("registers", registers);

  constexpr std::pair<const char*, napi_callback> kFunctions[] = {
      {"scan", Scan<Wanted::kMatches>},
      {"scanUnderway", Scan<Wanted::kUnderway>},
      {"underway", Underway},
      {"leadAlike", LeadAlike},
      {"open", Open},
      {"pushAndHold", Push<SafeText::kHold>},
      {"pushAndRelease", Push<SafeText::kRelease>},
      {"pushAndReturn", Push<SafeText::kReturn>},
      {"settle", Settle},
      {"force", Force},
      {"release", Release},
      {"prefixWithin", Prefix<false>},
      {"prefixCovering", Prefix<true>},
      {"take", Take},
      {"hashText", Hash},
      {"close", Close},
      {"openCursors", CountOpenCursors},
      {"statesOf", CountStates},
      {"externalBytes", ExternalBytes}};
  for (const auto& [name, callback] : kFunctions) {
    napi_value function = nullptr;
    napi_create_function(env, name, NAPI_AUTO_LENGTH, callback, registers.Data(), &function);
    exports.Set(name, function);
  }
}

}  // namespace commit_horizon
