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
  explicit Matcher(bool multiline) : shapes(multiline) {}

  FrameShapes shapes;
  std::u16string text;
  // Keeps `cells` alive.
  Napi::Reference<Napi::Int32Array> cell_array;
  int32_t* cells = nullptr;
  int64_t reported_bytes = 0;
};

using SharedMatcher = std::shared_ptr<Matcher>;

void ReportMemory(napi_env env, Matcher& matcher, size_t bytes) {
  int64_t total = 0;
  napi_adjust_external_memory(env, static_cast<int64_t>(bytes) - matcher.reported_bytes, &total);
  matcher.reported_bytes = static_cast<int64_t>(bytes);
}

// The captures joined into one string, with their lengths in the cells.
// Leaves `*joined` null if there is no text. False on invalid UTF-8.
bool JoinCaptures(napi_env env, Matcher& matcher, napi_value* joined) {
  int32_t* const lengths = matcher.cells + kLengthCells;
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

// match(bytes): string | undefined. It runs once a frame, so it uses the C interface.
napi_value Match(napi_env env, napi_callback_info info) {
  size_t count = 1;
  napi_value argument = nullptr;
  void* data = nullptr;
  napi_get_cb_info(env, info, &count, &argument, nullptr, &data);
  Matcher& matcher = **static_cast<SharedMatcher*>(data);
  int32_t* const cells = matcher.cells;
  cells[kShapeCell] = FrameShapes::kNoShape;

  std::span<const uint8_t> bytes;
  if (!ReadArray(env, argument, napi_uint8_array, &bytes)) return nullptr;
  const auto offset = static_cast<size_t>(static_cast<uint32_t>(cells[kOffsetCell]));
  const auto max_size = static_cast<size_t>(std::numeric_limits<int32_t>::max());
  if (offset >= bytes.size() || bytes.size() > max_size) return nullptr;

  const int shape = matcher.shapes.Match(bytes.data() + offset, bytes.data() + bytes.size());
  napi_value joined = nullptr;
  if (shape == FrameShapes::kNoShape || !JoinCaptures(env, matcher, &joined)) return nullptr;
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

// learn(frame, holes): number. `holes` lists a kind, a start and an end for each.
napi_value Learn(napi_env env, napi_callback_info info) {
  size_t count = 2;
  napi_value arguments[2] = {};
  void* data = nullptr;
  napi_get_cb_info(env, info, &count, arguments, nullptr, &data);
  Matcher& matcher = **static_cast<SharedMatcher*>(data);

  std::span<const uint8_t> frame;
  std::span<const uint32_t> numbers;
  if (!ReadArray(env, arguments[0], napi_uint8_array, &frame) ||
      !ReadArray(env, arguments[1], napi_uint32_array, &numbers)) {
    return nullptr;
  }
  std::vector<HoleRange> holes;
  for (size_t i = 0; i + 2 < numbers.size(); i += 3) {
    holes.push_back({static_cast<Hole>(numbers[i] & 0xFF), numbers[i + 1], numbers[i + 2]});
  }
  if (matcher.shapes.memory_bytes() > kMaxShapeBytes) matcher.shapes.Clear();
  const int shape =
      matcher.shapes.Learn({reinterpret_cast<const char*>(frame.data()), frame.size()}, holes);
  ReportMemory(env, matcher, matcher.shapes.memory_bytes());
  return Napi::Number::New(env, shape);
}

// startRun(cursor, frame, slot, isJson): number. The shape, or -1 if such frames cannot form a run.
napi_value StartRun(napi_env env, napi_callback_info info) {
  size_t count = 4;
  napi_value arguments[4] = {};
  void* data = nullptr;
  napi_get_cb_info(env, info, &count, arguments, nullptr, &data);
  FrameShapes& shapes = (*static_cast<SharedMatcher*>(data))->shapes;

  Channel* const channel = ChannelOf(env, arguments[0]);
  std::span<const uint8_t> frame;
  uint32_t slot = 0;
  bool is_json = false;
  napi_get_value_bool(env, arguments[3], &is_json);
  if (!ReadArray(env, arguments[1], napi_uint8_array, &frame)) return nullptr;
  bool has_started =
      channel != nullptr && napi_get_value_uint32(env, arguments[2], &slot) == napi_ok;
  if (has_started) {
    channel->run = std::make_unique<FrameRun>(channel->cursor, channel->held, is_json);
    const auto holes = shapes.HolesOf(frame.data(), frame.data() + frame.size());
    has_started = channel->run->pattern().Set(frame, holes, slot, shapes.is_multiline());
    if (!has_started) channel->run = nullptr;
  }
  return Napi::Number::New(env, has_started ? shapes.last_shape() : FrameShapes::kNoShape);
}

// Each function owns a share of the matcher, so that none can outlive it.
void AddFunction(Napi::Object object, const char* name, napi_callback callback,
                 const SharedMatcher& matcher) {
  const auto release = [](napi_env env, void* data, void*) {
    const std::unique_ptr<SharedMatcher> share(static_cast<SharedMatcher*>(data));
    if (share->use_count() == 1) ReportMemory(env, **share, 0);
  };
  napi_env env = object.Env();
  auto share = std::make_unique<SharedMatcher>(matcher);
  napi_value function = nullptr;
  if (napi_create_function(env, name, NAPI_AUTO_LENGTH, callback, share.get(), &function) !=
          napi_ok ||
      napi_add_finalizer(env, function, share.get(), release, nullptr, nullptr) != napi_ok) {
    return;
  }
  static_cast<void>(share.release());
  napi_set_named_property(env, object, name, function);
}

// createShapeMatcher(multiline): { cells, match, learn, startRun }
Napi::Value CreateShapeMatcher(const Napi::CallbackInfo& info) {
  const Napi::Env env = info.Env();
  Napi::Int32Array cells = Napi::Int32Array::New(env, kCellCount);
  if (cells.IsEmpty()) return env.Undefined();
  const auto matcher = std::make_shared<Matcher>(info[0].ToBoolean().Value());
  matcher->cell_array = Napi::Persistent(cells);
  matcher->cells = cells.Data();
  Napi::Object result = Napi::Object::New(env);
  result.Set("cells", cells);
  AddFunction(result, "match", Match, matcher);
  AddFunction(result, "learn", Learn, matcher);
  AddFunction(result, "startRun", StartRun, matcher);
  return result;
}

}  // namespace

void InitFrames(Napi::Env env, Napi::Object exports) {
  exports.Set("createShapeMatcher", Napi::Function::New(env, CreateShapeMatcher));
}

}  // namespace commit_horizon
