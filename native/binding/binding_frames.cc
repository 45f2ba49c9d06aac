// Node-API binding of FrameShapes. src/wire/read/shapes.ts declares its types.

#include <napi.h>

#include <cstdint>
#include <cstring>
#include <limits>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "binding/binding_handles.h"
#include "frames/frame_shapes.h"
#include "frames/json_tokens.h"

namespace commit_horizon {
namespace {

// Layout of the Int32Array through which `match` takes its offset and reports its results.
constexpr size_t kOffsetCell = 0;
constexpr size_t kShapeCell = 1;
constexpr size_t kLengthCells = 2;
constexpr size_t kRangeCells = kLengthCells + FrameShapes::kMaxHoles;
constexpr size_t kCellCount = kRangeCells + 2 * FrameShapes::kMaxHoles;

constexpr size_t kMaxPlainBytes = 2048;
constexpr size_t kMaxKeptTextUnits = 1 << 16;
// Shapes are forgotten and learned again when they outgrow this.
constexpr size_t kMaxShapeBytes = 1 << 20;

struct Matcher {
  static constexpr uint32_t kKind = 0x43484d33;

  Matcher(napi_env env, bool multiline) : env(env), shapes(multiline) {}
  ~Matcher() { memory.Update(env, 0, 0); }

  uint32_t kind = kKind;
  napi_env env;
  FrameShapes shapes;
  std::u16string text;
  MemoryReport memory;
};

// These functions are the same for every matcher, which lets V8 call them directly.
template <size_t kCount>
struct MatcherCall {
  MatcherCall(napi_env env, napi_callback_info info) {
    size_t count = kCount;
    void* data = nullptr;
    napi_get_cb_info(env, info, &count, args, nullptr, &data);
    cells = static_cast<int32_t*>(data);
    matcher = Unwrap<Matcher>(env, args[0]);
    if (matcher == nullptr)
      napi_throw_type_error(env, nullptr, "A wrong argument");
    else if (!ReadArray(env, args[1], napi_uint8_array, &bytes))
      matcher = nullptr;
  }

  napi_value args[kCount];
  int32_t* cells;
  Matcher* matcher;  // Null if an exception is pending.
  std::span<const uint8_t> bytes;
};

// The captures joined into one string, with their lengths in the cells.
// Leaves `*joined` null if there is no text. False on invalid UTF-8.
bool JoinCaptures(napi_env env, Matcher& matcher, int32_t* lengths, napi_value* joined) {
  const std::span<const Capture> captures = matcher.shapes.captures();
  // Most frames have a few bytes of plain text, which need no decoding.
  char plain[kMaxPlainBytes];
  size_t size = 0;
  bool is_plain = true;
  for (size_t i = 0; i < captures.size(); ++i) {
    const Capture& capture = captures[i];
    const auto length = static_cast<size_t>(capture.end - capture.start);
    lengths[i] = static_cast<int32_t>(length);
    if (length == 0) continue;
    is_plain = is_plain && capture.plain && size + length <= kMaxPlainBytes;
    if (is_plain) std::memcpy(plain + size, capture.start, length);
    size += length;
  }
  if (size == 0) return true;
  if (is_plain) return napi_create_string_latin1(env, plain, size, joined) == napi_ok;

  std::u16string& text = matcher.text;
  text.clear();
  bool valid = true;
  for (size_t i = 0; valid && i < captures.size(); ++i) {
    if (lengths[i] == 0) continue;
    const size_t before = text.size();
    valid = AppendUtf16(captures[i].start, captures[i].end, captures[i].kind != Hole::kJson, &text);
    lengths[i] = static_cast<int32_t>(text.size() - before);
  }
  valid = valid && napi_create_string_utf16(env, text.data(), text.size(), joined) == napi_ok;
  if (text.capacity() > kMaxKeptTextUnits) std::u16string().swap(text);
  return valid;
}

// It runs once a frame, so it uses the C interface.
napi_value MatchFrame(napi_env env, napi_callback_info info) {
  const MatcherCall<2> call(env, info);
  int32_t* const cells = call.cells;
  cells[kShapeCell] = FrameShapes::kNoShape;
  if (call.matcher == nullptr) return nullptr;
  Matcher& matcher = *call.matcher;
  const std::span<const uint8_t> bytes = call.bytes;
  const auto offset = static_cast<size_t>(static_cast<uint32_t>(cells[kOffsetCell]));
  const auto max_size = static_cast<size_t>(std::numeric_limits<int32_t>::max());
  if (offset >= bytes.size() || bytes.size() > max_size) return nullptr;

  const int shape = matcher.shapes.Match(bytes.data() + offset, bytes.data() + bytes.size());
  napi_value joined = nullptr;
  if (shape == FrameShapes::kNoShape || !JoinCaptures(env, matcher, cells + kLengthCells, &joined))
    return nullptr;
  cells[kOffsetCell] = static_cast<int32_t>(matcher.shapes.frame_end() - bytes.data());
  cells[kShapeCell] = shape;
  int32_t* range = cells + kRangeCells;
  for (const Capture& capture : matcher.shapes.captures()) {
    range[0] = static_cast<int32_t>(capture.start - bytes.data());
    range[1] = static_cast<int32_t>(capture.end - bytes.data());
    range += 2;
  }
  return joined;
}

napi_value Learn(napi_env env, napi_callback_info info) {
  const MatcherCall<3> call(env, info);
  std::span<const uint32_t> numbers;
  if (call.matcher == nullptr || !ReadArray(env, call.args[2], napi_uint32_array, &numbers)) {
    return nullptr;
  }
  Matcher& matcher = *call.matcher;
  const std::span<const uint8_t> frame = call.bytes;
  std::vector<HoleRange> holes;
  for (size_t i = 0; i + 2 < numbers.size(); i += 3) {
    holes.push_back({static_cast<Hole>(numbers[i] & 0xFF), numbers[i + 1], numbers[i + 2]});
  }
  if (matcher.shapes.memory_bytes() > kMaxShapeBytes) matcher.shapes.Clear();
  const int shape =
      matcher.shapes.Learn({reinterpret_cast<const char*>(frame.data()), frame.size()}, holes);
  matcher.memory.Update(env, matcher.shapes.memory_bytes(), 0);
  return Napi::Number::New(env, shape);
}

napi_value StartRun(napi_env env, napi_callback_info info) {
  const MatcherCall<8> call(env, info);
  if (call.matcher == nullptr) return nullptr;
  FrameShapes& shapes = call.matcher->shapes;
  const std::span<const uint8_t> frame = call.bytes;
  Channel* const channel = ChannelOf(env, call.args[2]);
  uint32_t slot = 0;
  bool is_json = false;
  uint32_t copies = 0;
  uint32_t frames = 0;
  uint32_t bytes = 0;
  napi_get_value_uint32(env, call.args[4], &copies);
  napi_get_value_bool(env, call.args[5], &is_json);
  napi_get_value_uint32(env, call.args[6], &frames);
  napi_get_value_uint32(env, call.args[7], &bytes);
  const FrameRun::Room room{static_cast<uint16_t>(frames), static_cast<uint16_t>(bytes)};
  bool has_started =
      channel != nullptr && napi_get_value_uint32(env, call.args[3], &slot) == napi_ok;
  if (has_started) {
    channel->run = std::make_unique<FrameRun>(channel->cursor, channel->held, is_json, room);
    const auto holes = shapes.HolesOf(frame.data(), frame.data() + frame.size());
    has_started = channel->run->pattern().Set(frame, holes, slot, copies, shapes.is_multiline());
    if (!has_started) channel->run = nullptr;
  }
  return Napi::Number::New(env, has_started ? shapes.last_shape() : FrameShapes::kNoShape);
}

napi_value Create(napi_env env, napi_callback_info info) {
  size_t count = 1;
  napi_value argument = nullptr;
  bool multiline = false;
  napi_get_cb_info(env, info, &count, &argument, nullptr, nullptr);
  napi_get_value_bool(env, argument, &multiline);
  return Wrap(env, new Matcher(env, multiline));
}

}  // namespace

void InitFrames(Napi::Env env, Napi::Object exports) {
  // The reference keeps the array, which the functions write to, for as long as the thread lives.
  Napi::Int32Array cells = Napi::Int32Array::New(env, kCellCount);
  Napi::Persistent(cells).SuppressDestruct();
  Napi::Object shapes = Napi::Object::New(env);
  shapes.Set("cells", cells);
  constexpr std::pair<const char*, napi_callback> kFunctions[] = {
      {"create", Create}, {"match", MatchFrame}, {"learn", Learn}, {"startRun", StartRun}};
  for (const auto& [name, callback] : kFunctions) {
    napi_value function = nullptr;
    napi_create_function(env, name, NAPI_AUTO_LENGTH, callback, cells.Data(), &function);
    shapes.Set(name, function);
  }
  exports.Set("shapes", shapes);
}

}  // namespace commit_horizon
