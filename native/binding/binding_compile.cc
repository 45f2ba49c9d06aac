// Node-API binding for compiling patterns; src/native.ts documents each function.
#include "binding/binding_handles.h"

namespace commit_horizon {
namespace {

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

Napi::Value Compile(const Napi::CallbackInfo& info) {
  const Napi::Env env = info.Env();
  const std::vector<PatternSpec> specs = ReadList(info[0], ReadPattern);
  if (env.IsExceptionPending()) return {};
  const size_t cache_bytes =
      info[1].IsNumber() ? info[1].As<Napi::Number>().Uint32Value() : Engine::kDefaultCacheBytes;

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

Napi::Value FoldText(const Napi::CallbackInfo& info) {
  MarkedText text(nullptr);
  text.Append(info[0].As<Napi::String>().Utf16Value());
  text.Flush();
  std::u16string seen;
  Reading(text, Reading::kAsSeen).AppendUtf16({0, text.end()}, seen);
  return Napi::String::New(info.Env(), seen);
}

}  // namespace

void InitCompile(Napi::Env env, Napi::Object exports) {
  exports.Set("compile", Napi::Function::New<Compile>(env));
  exports.Set("fold", Napi::Function::New<FoldText>(env));
}

}  // namespace commit_horizon
