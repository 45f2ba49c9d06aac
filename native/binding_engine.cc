// Node-API binding of the engine; src/native.ts documents each function. Handles are externals,
// which the garbage collector frees if a stream is abandoned. Nothing here calls JavaScript.
#include <napi.h>

#include <cstdlib>
#include <memory>

#include "cursor.h"

namespace commit_horizon {
namespace {

enum class Kind : uint32_t { kEngine = 0x43484531, kCursor = 0x43484332 };

// Keeps V8's count of external memory near the truth, without a call for every small change.
class MemoryReport {
 public:
  void Update(napi_env env, size_t bytes, int64_t tolerance) {
    const int64_t change = static_cast<int64_t>(bytes) - reported_;
    if (std::abs(change) <= tolerance) return;
    reported_ += change;
    int64_t total = 0;
    napi_adjust_external_memory(env, change, &total);
  }

 private:
  int64_t reported_ = 0;
};

struct SharedEngine {
  SharedEngine(napi_env env, PatternSet set, size_t cache_bytes)
      : engine(std::move(set), cache_bytes), whole_text(engine), env(env) {}
  ~SharedEngine() { memory.Update(env, 0, 0); }
  void ReportMemory() { memory.Update(env, engine.memory(), 16 << 10); }

  Engine engine;
  Cursor whole_text;
  napi_env env;
  MemoryReport memory;
};

struct EngineHandle {
  static constexpr Kind kKind = Kind::kEngine;
  Kind kind = kKind;
  std::shared_ptr<SharedEngine> shared;
};

// Counts a thread's open cursors, so that tests can show that none is left behind.
thread_local int64_t open_cursors = 0;

struct OpenCursor {
  explicit OpenCursor(std::shared_ptr<SharedEngine> owner)
      : shared(std::move(owner)), cursor(shared->engine) {
    ++open_cursors;
  }
  ~OpenCursor() {
    --open_cursors;
    memory.Update(shared->env, 0, 0);
  }

  // Finalizers run in any order, so each cursor keeps its engine alive.
  std::shared_ptr<SharedEngine> shared;
  MemoryReport memory;
  Cursor cursor;
};

struct CursorHandle {
  static constexpr Kind kKind = Kind::kCursor;
  Kind kind = kKind;
  std::unique_ptr<OpenCursor> open;  // Null once closed.
};

template <typename Handle>
Napi::Value Wrap(Napi::Env env, Handle* handle) {
  return Napi::External<Handle>::New(env, handle, [](Napi::Env, Handle* owned) { delete owned; });
}

napi_value Refuse(napi_env env, const char* message) {
  napi_throw_type_error(env, nullptr, message);
  return nullptr;
}

// The calls made for every frame use the C interface: the C++ wrapper would double their cost.
struct Call {
  Call(napi_env env, napi_callback_info info) : env(env) {
    size_t count = 2;
    napi_get_cb_info(env, info, &count, args, nullptr, nullptr);
  }

  template <typename Handle>
  Handle* handle() const {
    void* data = nullptr;
    if (napi_get_value_external(env, args[0], &data) != napi_ok) return nullptr;
    auto* handle = static_cast<Handle*>(data);
    return handle != nullptr && handle->kind == Handle::kKind ? handle : nullptr;
  }

  OpenCursor* cursor() const {
    const CursorHandle* cursor = handle<CursorHandle>();
    return cursor != nullptr ? cursor->open.get() : nullptr;
  }

  bool PushTextTo(Cursor& cursor) const {
    constexpr size_t kShortUnits = 256;
    char16_t buffer[kShortUnits];
    size_t length = 0;
    if (napi_get_value_string_utf16(env, args[1], buffer, kShortUnits, &length) != napi_ok) {
      return false;
    }
    if (length + 1 < kShortUnits) {
      cursor.Push({buffer, length});
    } else {
      cursor.Push(Napi::String(env, args[1]).Utf16Value());
    }
    return true;
  }

  napi_env env;
  napi_value args[2];
};

napi_value Progress(napi_env env, OpenCursor& open) {
  Cursor& cursor = open.cursor;
  open.memory.Update(env, cursor.memory(), 1 << 10);
  open.shared->ReportMemory();
  const Offset held = cursor.received() - cursor.horizon();
  napi_value result = nullptr;
  napi_create_int64(env, held * 2 + (cursor.candidates().list.empty() ? 0 : 1), &result);
  return result;
}

napi_value Drain(Napi::Env env, Candidates& candidates) {
  constexpr size_t kFields = 8;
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

napi_value Push(napi_env env, napi_callback_info info) {
  const Call call(env, info);
  OpenCursor* open = call.cursor();
  if (open == nullptr || !call.PushTextTo(open->cursor)) {
    return Refuse(env, "Expected an open cursor and a string");
  }
  return Progress(env, *open);
}

napi_value Settle(napi_env env, napi_callback_info info) {
  OpenCursor* open = Call(env, info).cursor();
  if (open == nullptr) return Refuse(env, "Expected an open cursor");
  open->cursor.Settle();
  return Progress(env, *open);
}

napi_value Force(napi_env env, napi_callback_info info) {
  const Call call(env, info);
  OpenCursor* open = call.cursor();
  Offset offset = 0;
  if (open == nullptr || napi_get_value_int64(env, call.args[1], &offset) != napi_ok) {
    return Refuse(env, "Expected an open cursor and an offset");
  }
  open->cursor.Force(offset);
  return Progress(env, *open);
}

napi_value Take(napi_env env, napi_callback_info info) {
  OpenCursor* open = Call(env, info).cursor();
  if (open == nullptr) return Refuse(env, "Expected an open cursor");
  return Drain(env, open->cursor.candidates());
}

napi_value Scan(napi_env env, napi_callback_info info) {
  const Call call(env, info);
  const EngineHandle* handle = call.handle<EngineHandle>();
  if (handle == nullptr || !call.PushTextTo(handle->shared->whole_text)) {
    return Refuse(env, "Expected an engine and a string");
  }
  Cursor& cursor = handle->shared->whole_text;
  cursor.Settle();
  napi_value result = cursor.candidates().list.empty() ? nullptr : Drain(env, cursor.candidates());
  cursor.Reset();
  handle->shared->ReportMemory();
  return result;
}

napi_value Open(napi_env env, napi_callback_info info) {
  const EngineHandle* engine = Call(env, info).handle<EngineHandle>();
  if (engine == nullptr) return Refuse(env, "Expected an engine");
  return Wrap(env, new CursorHandle{.open = std::make_unique<OpenCursor>(engine->shared)});
}

napi_value Close(napi_env env, napi_callback_info info) {
  CursorHandle* handle = Call(env, info).handle<CursorHandle>();
  if (handle == nullptr) return Refuse(env, "Expected a cursor");
  handle->open.reset();
  return nullptr;
}

napi_value FoldText(napi_env env, napi_callback_info info) {
  std::u16string text = Napi::String(env, Call(env, info).args[0]).Utf16Value();
  for (char16_t& unit : text) unit = static_cast<char16_t>(Fold(unit));
  return Napi::String::New(env, text);
}

napi_value CountOpenCursors(napi_env env, napi_callback_info) {
  return Napi::Number::New(env, static_cast<double>(open_cursors));
}

// A missing or mistyped field leaves an exception pending, which Compile checks for.
Napi::Value Field(Napi::Value object, const char* name) {
  return object.IsEmpty() ? object : object.As<Napi::Object>().Get(name);
}

bool Flag(Napi::Value object, const char* name) {
  const Napi::Value value = Field(object, name);
  return !value.IsEmpty() && value.As<Napi::Boolean>().Value();
}

template <typename Item>
std::vector<Item> ReadList(Napi::Value value, Item (*read)(Napi::Value)) {
  std::vector<Item> items;
  if (value.IsEmpty()) return items;
  const auto array = value.As<Napi::Array>();
  for (uint32_t i = 0, count = array.Length(); i < count; ++i) items.push_back(read(array.Get(i)));
  return items;
}

Source ReadSource(Napi::Value value) {
  const Napi::Value regex = Field(value, "regex");
  return {regex.IsEmpty() ? "" : regex.As<Napi::String>().Utf8Value(), Flag(value, "ignoreCase")};
}

GuardSpec ReadGuard(Napi::Value value) { return {ReadSource(value), Flag(value, "mustMatch")}; }

PatternSpec ReadPattern(Napi::Value value) {
  return {ReadSource(value),
          ReadList(Field(value, "before"), ReadGuard),
          ReadList(Field(value, "after"), ReadGuard),
          ReadList(Field(value, "allow"), ReadSource),
          Flag(value, "validated"),
          Flag(value, "wantsContext")};
}

napi_value Compile(napi_env raw_env, napi_callback_info info) {
  const Napi::Env env(raw_env);
  const Call call(env, info);
  const std::vector<PatternSpec> specs = ReadList(Napi::Value(env, call.args[0]), ReadPattern);
  if (env.IsExceptionPending()) return nullptr;
  uint32_t cache_bytes = 0;
  if (napi_get_value_uint32(env, call.args[1], &cache_bytes) != napi_ok) {
    cache_bytes = Engine::kDefaultCacheBytes;
  }

  Napi::Object result = Napi::Object::New(env);
  CompileError error;
  std::optional<PatternSet> set = PatternSet::Compile(specs, error);
  if (!set) {
    result.Set("pattern", error.pattern);
    result.Set("error", error.message);
    return result;
  }
  Napi::Array spans = Napi::Array::New(env);
  Napi::Array guard_spans = Napi::Array::New(env);
  for (uint32_t i = 0; i < set->patterns.size(); ++i) {
    const Pattern& pattern = set->patterns[i];
    spans.Set(i, pattern.span.bounded() ? static_cast<double>(pattern.span.max)
                                        : std::numeric_limits<double>::infinity());
    guard_spans.Set(i, pattern.guard_span);
  }
  auto shared = std::make_shared<SharedEngine>(env, std::move(*set), cache_bytes);
  shared->ReportMemory();
  result.Set("engine", Wrap(env, new EngineHandle{.shared = std::move(shared)}));
  result.Set("spans", spans);
  result.Set("guardSpans", guard_spans);
  return result;
}

}  // namespace

void InitEngine(Napi::Env env, Napi::Object exports) {
  constexpr std::pair<const char*, napi_callback> kFunctions[] = {
      {"compile", Compile}, {"fold", FoldText},
      {"scan", Scan},       {"open", Open},
      {"push", Push},       {"settle", Settle},
      {"force", Force},     {"take", Take},
      {"close", Close},     {"openCursors", CountOpenCursors}};
  for (const auto& [name, callback] : kFunctions) {
    napi_value function = nullptr;
    napi_create_function(env, name, NAPI_AUTO_LENGTH, callback, nullptr, &function);
    exports.Set(name, function);
  }
}

}  // namespace commit_horizon
