// Node-API binding for long JSON; src/native.ts documents each function.

#include <napi.h>

#include <memory>

#include "frames/json_tokens.h"
#include "vault/codes.h"

namespace commit_horizon {
namespace {

struct Bytes {
  const uint8_t* first = nullptr;
  const uint8_t* at = nullptr;
  const uint8_t* end = nullptr;
};

// The arguments (bytes, start, end). `at` is null, with an exception pending, if they are wrong.
Bytes ReadRange(const Napi::CallbackInfo& info) {
  napi_typedarray_type type = napi_int8_array;
  size_t length = 0;
  void* data = nullptr;
  uint32_t start = 0;
  uint32_t end = 0;
  if (napi_get_typedarray_info(info.Env(), info[0], &type, &length, &data, nullptr, nullptr) !=
          napi_ok ||
      type != napi_uint8_array || napi_get_value_uint32(info.Env(), info[1], &start) != napi_ok ||
      napi_get_value_uint32(info.Env(), info[2], &end) != napi_ok || start > end || end > length ||
      data == nullptr) {
    napi_throw_type_error(info.Env(), nullptr, "No range of a Uint8Array");
    return {};
  }
  const auto* const first = static_cast<const uint8_t*>(data);
  return {first, first + start, first + end};
}

Napi::Value JsonStringEnd(const Napi::CallbackInfo& info) {
  const auto [first, at, end] = ReadRange(info);
  if (at == nullptr) return {};
  bool plain = true;
  const uint8_t* const quote = FindJsonStringEnd(at, end, &plain);
  return Napi::Number::New(info.Env(), quote != nullptr ? static_cast<double>(quote - first) : -1);
}

Napi::Value DecodeJsonString(const Napi::CallbackInfo& info) {
  const auto [first, at, end] = ReadRange(info);
  if (at == nullptr) return {};
  constexpr ptrdiff_t kShortBytes = 8192;
  char16_t short_text[kShortBytes];
  const std::unique_ptr<char16_t[]> long_text(end - at < kShortBytes ? nullptr
                                                                     : new char16_t[end - at + 1]);
  char16_t* const text = long_text ? long_text.get() : short_text;
  const char16_t* const last = DecodeUtf16(at, end, true, text);
  if (last == nullptr) return {};
  return Napi::String::New(info.Env(), text, static_cast<size_t>(last - text));
}

Napi::Value NextCodeMark(const Napi::CallbackInfo& info) {
  constexpr ptrdiff_t kLeastCodeBytes = 11;
  const auto [first, at, end] = ReadRange(info);
  if (at == nullptr) return {};
  const uint8_t* const mark = FindCodeMark(at, end, kLeastCodeBytes);
  return Napi::Number::New(info.Env(), mark != end ? static_cast<double>(mark - first) : -1);
}

}  // namespace

void InitJson(Napi::Env env, Napi::Object exports) {
  exports.Set("jsonStringEnd", Napi::Function::New<JsonStringEnd>(env));
  exports.Set("nextCodeMark", Napi::Function::New<NextCodeMark>(env));
  exports.Set("decodeJsonString", Napi::Function::New<DecodeJsonString>(env));
}

}  // namespace commit_horizon
