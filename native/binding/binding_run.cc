// Node-API binding of FrameRun. src/wire/read/native-run.ts documents each function and cell.
#include "binding/binding_handles.h"

namespace commit_horizon {
namespace {

constexpr size_t kMaxListed = 244;

struct Cells {
  int32_t offset;
  int32_t slab_used;
  int32_t stop;
  int32_t written;
  int32_t unread_frames;
  int32_t has_scanned_all;
  int32_t decided_units;
  int32_t held_text_units;
  int32_t held_text_bytes;
  int32_t frames;
  int32_t frame_bytes;
  int32_t frame_units;
  int32_t ends[kMaxListed];
  int32_t units[kMaxListed];
};

template <size_t kCount>
struct RunCall {
  RunCall(napi_env env, napi_callback_info info) : env(env) {
    void* data = nullptr;
    napi_get_cb_info(env, info, &count, args, nullptr, &data);
    cells = static_cast<Cells*>(data);
    channel = ChannelOf(env, args[0]);
    if (channel != nullptr) run = channel->run.get();
    if (run == nullptr) napi_throw_type_error(env, nullptr, "The cursor has no run");
  }

  // Asking for an array's type is slow. One of another type has no fewer bytes than elements.
  bool ReadBytes(size_t index, std::span<const uint8_t>& bytes) const {
    size_t length = 0;
    void* data = nullptr;
    const napi_status status =
        napi_get_typedarray_info(env, args[index], nullptr, &length, &data, nullptr, nullptr);
    bytes = {static_cast<const uint8_t*>(data), length};
    return Check(status);
  }

  bool ReadOutput(size_t index, RunOutput& output) const {
    size_t length = 0;
    void* data = nullptr;
    const napi_status status = napi_get_arraybuffer_info(env, args[index], &data, &length);
    output = {{static_cast<uint8_t*>(data), length},
              static_cast<uint32_t>(cells->slab_used),
              cells->ends};
    return Check(status);
  }

  // From the last argument, if that is given.
  bool ReadTerms() const {
    Channel* const terms = count < kCount ? nullptr : ChannelOf(env, args[kCount - 1]);
    run->set_terms(terms != nullptr ? &terms->cursor : nullptr);
    return Check(count < kCount || (terms != nullptr && terms != channel) ? napi_ok
                                                                          : napi_invalid_arg);
  }

  bool Check(napi_status status) const {
    if (status != napi_ok) napi_throw_type_error(env, nullptr, "A wrong argument");
    return status == napi_ok;
  }

  uint32_t Number(size_t index) const {
    uint32_t value = 0;
    napi_get_value_uint32(env, args[index], &value);
    return value;
  }

  void Report(FrameRun::Stop stop, const RunOutput& output) const {
    cells->stop = static_cast<int32_t>(stop);
    cells->written = static_cast<int32_t>(output.count);
    cells->unread_frames = static_cast<int32_t>(run->unread_frames());
    cells->has_scanned_all = run->has_scanned_all() ? 1 : 0;
    cells->decided_units = static_cast<int32_t>(run->decided().units);
    cells->held_text_units = static_cast<int32_t>(run->decided().held_units);
    cells->held_text_bytes = static_cast<int32_t>(run->decided().held_bytes);
    cells->frames = static_cast<int32_t>(run->held_frames());
    cells->frame_bytes = static_cast<int32_t>(run->held_bytes());
    cells->frame_units = static_cast<int32_t>(run->held_units());
  }

  napi_env env;
  size_t count = kCount;
  napi_value args[kCount];
  Cells* cells;
  Channel* channel;
  FrameRun* run = nullptr;
};

napi_value Take(napi_env env, napi_callback_info info) {
  const RunCall<4> call(env, info);
  if (call.run == nullptr) return nullptr;
  Prefetch(*call.channel);
  std::span<const uint8_t> bytes;
  RunOutput output{};
  if (!call.ReadBytes(1, bytes) || !call.ReadOutput(2, output) || !call.ReadTerms()) {
    return nullptr;
  }
  size_t at = static_cast<uint32_t>(call.cells->offset);
  const bool is_too_long = bytes.size() > INT32_MAX;
  call.Report(is_too_long ? FrameRun::Stop::kOther : call.run->Take(bytes, at, output), output);
  call.cells->offset = static_cast<int32_t>(at);
  return nullptr;
}

napi_value TakeWrapped(napi_env env, napi_callback_info info) {
  const RunCall<5> call(env, info);
  std::span<const uint8_t> content;
  std::span<const uint8_t> frame;
  RunOutput output{};
  if (call.run != nullptr && call.ReadBytes(1, content) && call.ReadBytes(2, frame) &&
      call.ReadOutput(3, output) && call.ReadTerms()) {
    call.Report(call.run->TakeWrapped(content, frame, output), output);
  }
  return nullptr;
}

napi_value Release(napi_env env, napi_callback_info info) {
  const RunCall<3> call(env, info);
  RunOutput output{};
  if (call.run == nullptr || !call.ReadOutput(1, output)) return nullptr;
  const bool has_fitted = call.run->Release(call.Number(2), output);
  call.Report(has_fitted ? FrameRun::Stop::kEnd : FrameRun::Stop::kNoRoom, output);
  return nullptr;
}

napi_value Decide(napi_env env, napi_callback_info info) {
  const RunCall<6> call(env, info);
  if (call.run == nullptr) return nullptr;
  PlaceholderStarts starts{{call.Number(2), call.Number(3), call.Number(4)}, false};
  const bool has_starts = napi_get_value_bool(env, call.args[5], &starts.has_numbers) == napi_ok;
  call.run->Decide(call.Number(1), has_starts ? std::optional(starts) : std::nullopt);
  return nullptr;
}

napi_value Read(napi_env env, napi_callback_info info) {
  const RunCall<1> call(env, info);
  if (call.run == nullptr) return nullptr;
  const std::span<const uint8_t> bytes = call.run->unread();
  const uint8_t* const end = bytes.data() + bytes.size();
  napi_value result = nullptr;
  if (FindSpecial(bytes.data(), end) == end) {
    napi_create_string_latin1(env, reinterpret_cast<const char*>(bytes.data()), bytes.size(),
                              &result);
  } else {
    std::u16string text;
    AppendUtf16(bytes.data(), end, true, &text);
    napi_create_string_utf16(env, text.data(), text.size(), &result);
  }
  call.run->MarkRead();
  call.channel->ReportMemory();
  return result;
}

napi_value ListUnits(napi_env env, napi_callback_info info) {
  const RunCall<1> call(env, info);
  if (call.run == nullptr) return nullptr;
  for (size_t at = 0; at < std::min(call.run->held_frames(), kMaxListed); ++at)
    call.cells->units[at] = call.run->units_of(at);
  return nullptr;
}

napi_value End(napi_env env, napi_callback_info info) {
  const RunCall<1> call(env, info);
  if (call.run != nullptr) call.channel->run = nullptr;
  return nullptr;
}

}  // namespace

void InitRun(Napi::Env env, Napi::Object exports) {
  // The reference keeps the array, which the functions write to, for as long as the thread lives.
  Napi::Int32Array cells = Napi::Int32Array::New(env, sizeof(Cells) / sizeof(int32_t));
  Napi::Persistent(cells).SuppressDestruct();
  Napi::Object run = Napi::Object::New(env);
  run.Set("cells", cells);
  constexpr std::pair<const char*, napi_callback> kFunctions[] = {
      {"take", Take}, {"takeWrapped", TakeWrapped}, {"release", Release}, {"decide", Decide},
      {"read", Read}, {"listUnits", ListUnits},     {"end", End}};
  for (const auto& [name, callback] : kFunctions) {
    napi_value function = nullptr;
    napi_create_function(env, name, NAPI_AUTO_LENGTH, callback, cells.Data(), &function);
    run.Set(name, function);
  }
  exports.Set("run", run);
}

}  // namespace commit_horizon
