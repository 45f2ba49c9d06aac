// Input: frames separated by tabs; each is matched, then learned. The JSON scanners must stay
// inside their range, and a match must be the learned frame with a valid token in each hole.
#include "check.h"
#include "frames/frame_shapes.h"

namespace commit_horizon {
namespace {

// In a heap block of its exact size, so that ASan sees a read past either end.
struct Bytes {
  explicit Bytes(std::string_view text) : data(text.begin(), text.end()) {}
  const uint8_t* begin() const { return data.data(); }
  const uint8_t* end() const { return data.data() + data.size(); }
  std::vector<uint8_t> data;
};

void CheckTokens(const Bytes& bytes) {
  for (const uint8_t* at = bytes.begin(); at < bytes.end(); ++at) {
    if (const uint8_t* after = SkipJsonValue(at, bytes.end(), false)) {
      CHECK(after > at && after <= bytes.end());
      CHECK(after == SkipJsonValue(at, bytes.end(), true));
      CHECK(std::none_of(at, after, [](uint8_t byte) { return byte == '\n' || byte == '\r'; }));
    }
    bool plain = true;
    const uint8_t* quote = FindJsonStringEnd(at, bytes.end(), &plain);
    if (quote == nullptr) continue;
    CHECK(quote < bytes.end() && *quote == '"');
    std::u16string text;
    const bool decoded = AppendUtf16(at, quote, true, &text);
    CHECK(!plain || (decoded && std::equal(at, quote, text.begin(), text.end())));
  }
}

// Every value after a colon becomes a hole; the byte before the colon picks its kind.
std::vector<HoleRange> HolesIn(const Bytes& frame) {
  std::vector<HoleRange> holes;
  for (const uint8_t* at = frame.begin(); at < frame.end(); ++at) {
    const uint8_t* after =
        *at == ':' && at > frame.begin() ? SkipJsonValue(at + 1, frame.end(), false) : nullptr;
    if (after == nullptr) continue;
    const auto start = static_cast<size_t>(at + 1 - frame.begin());
    const auto end = static_cast<size_t>(after - frame.begin());
    constexpr Hole kStrings[] = {Hole::kString, Hole::kOpaque};
    if (at[1] == '"') {
      holes.push_back({kStrings[at[-1] % 2], start + 1, end - 1});
    } else if (SkipJsonNumber(at + 1, frame.end()) != nullptr && after < frame.end()) {
      holes.push_back({Hole::kNumber, start, end});
    } else {
      holes.push_back({at[-1] % 2 == 0 ? Hole::kJson : Hole::kAnyValue, start, end});
    }
    at = after - 1;
  }
  return holes;
}

void CheckMatch(FrameShapes& shapes, const Bytes& frame) {
  if (shapes.Match(frame.begin(), frame.end()) == FrameShapes::kNoShape) return;
  const uint8_t* previous = frame.begin();
  for (const Capture& capture : shapes.captures()) {
    CHECK(capture.start >= previous && capture.end >= capture.start);
    bool plain = true;
    CHECK(capture.end == (capture.kind == Hole::kJson
                              ? SkipJsonValue(capture.start, frame.end(), true)
                              : FindJsonStringEnd(capture.start, frame.end(), &plain)));
    previous = capture.end;
  }
  CHECK(shapes.frame_end() >= previous && shapes.frame_end() <= frame.end());
}

}  // namespace
}  // namespace commit_horizon

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace commit_horizon;
  std::string_view input(reinterpret_cast<const char*>(data), size);
  FrameShapes shapes(/*multiline=*/size % 2 == 0);
  while (!input.empty()) {
    const std::string text = TakeField(input) + "\n";
    const Bytes frame(text);
    CheckTokens(Bytes(std::string_view(text).substr(0, text.size() - 1)));
    CheckMatch(shapes, Bytes(std::string_view(text).substr(0, text.size() / 2 + 1)));
    CheckMatch(shapes, frame);
    if (shapes.Learn(text, HolesIn(frame)) == FrameShapes::kNoShape) continue;
    CHECK(shapes.Match(frame.begin(), frame.end()) != FrameShapes::kNoShape);
  }
  return 0;
}
