// Recognises frames that look like ones seen before, and locates their values.
//
// A provider's frames differ in only a few values. A shape is a whole frame, framing included,
// with holes where those values stand. A frame that has a shape's literal bytes, and a valid token
// in each hole, parses as the frame that the shape was taken from did, so it needs no parsing. All
// shapes share one trie, whose edges are "these bytes, then this hole".

#ifndef COMMIT_HORIZON_NATIVE_FRAME_SHAPES_H_
#define COMMIT_HORIZON_NATIVE_FRAME_SHAPES_H_

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "frames/json_tokens.h"

namespace commit_horizon {

// Mirrored in src/wire/read/shapes.ts. A string's hole is what stands between its quotes.
enum class Hole : uint8_t {
  kString,    // Captured.
  kJson,      // A value of the class that the hole was learned with, captured as JSON text.
  kOpaque,    // A string.
  kNumber,    // A JSON number.
  kAnyValue,  // The same, not captured.
  kSpaces,    // Padding, possibly none.
  kCounter,   // One to seven digits.
  kEnd,       // Not a hole: the end of the frame.
};

// Byte offsets into the frame.
struct HoleRange {
  Hole kind;
  size_t start;
  size_t end;
};

// Where a hole of its shape stands in one frame.
struct FilledHole {
  HoleRange range;
  JsonClass value_class;
};

struct Capture {
  Hole kind;
  // ASCII without escapes, so that the bytes are the text.
  bool plain;
  const uint8_t* start;
  const uint8_t* end;
};

// Most literals are short, and comparing those by words is cheaper than a call to memcmp.
inline bool StartsWith(const uint8_t* at, const uint8_t* end, const void* literal, size_t size) {
  if (static_cast<size_t>(end - at) < size) return false;
  const auto* const bytes = static_cast<const uint8_t*>(literal);
  if (size > 64) return std::memcmp(bytes, at, size) == 0;
  if (size >= 8) {
    for (size_t i = 0; i + 8 < size; i += 8) {
      if (std::memcmp(bytes + i, at + i, 8) != 0) return false;
    }
    return std::memcmp(bytes + size - 8, at + size - 8, 8) == 0;
  }
  for (size_t i = 0; i < size; ++i) {
    if (bytes[i] != at[i]) return false;
  }
  return true;
}

// The end of what fills a hole at `at`, or null. Clears `*plain` as FindJsonStringEnd does.
inline const uint8_t* SkipHole(Hole hole, JsonClass value_class, const uint8_t* at,
                               const uint8_t* end, bool multiline, bool* plain) {
  constexpr ptrdiff_t kMaxCounterDigits = 7;
  const uint8_t* const start = at;
  switch (hole) {
    case Hole::kString:
    case Hole::kOpaque:
      return FindJsonStringEnd(at, end, plain);
    case Hole::kNumber:
      return SkipJsonNumber(at, end);
    case Hole::kJson:
    case Hole::kAnyValue:
      if (ClassifyJsonValue(at, end) != value_class) return nullptr;
      return SkipJsonValue(at, end, multiline);
    case Hole::kSpaces:
      while (at < end && *at == ' ') ++at;
      return at;
    case Hole::kCounter:
      while (at < end && at - start < kMaxCounterDigits && *at >= '0' && *at <= '9') ++at;
      return at == start ? nullptr : at;
    case Hole::kEnd:
      break;
  }
  return at;
}

class FrameShapes {
 public:
  static constexpr int kNoShape = -1;
  static constexpr size_t kMaxHoles = 512;

  // With `multiline`, a line break does not end a frame, so a value may hold one.
  explicit FrameShapes(bool multiline);

  // Returns the shape's id, counting from 0; a known shape keeps its id. kNoShape if the holes are
  // too many, out of order or outside the frame.
  int Learn(std::string_view frame, std::span<const HoleRange> holes);

  // The id of a shape that [start, end) begins with, or kNoShape. Visits an edge at most twice.
  int Match(const uint8_t* start, const uint8_t* end);

  // Results of the last successful Match. They point into its input.
  int last_shape() const { return edges_[last_edge_].shape; }
  const uint8_t* frame_end() const { return frame_end_; }
  std::span<const Capture> captures() const { return {captures_.data(), capture_count_}; }

  // The holes of the frame that is all of the range, until the next call. None if it has no shape.
  std::span<const FilledHole> HolesOf(const uint8_t* start, const uint8_t* end);

  void Clear();
  bool is_multiline() const { return multiline_; }
  size_t memory_bytes() const { return memory_bytes_; }

 private:
  // Edge 0 is the root, so 0 also stands for "none" in `child` and `sibling`.
  struct Edge {
    std::string literal;
    // Its last eight bytes. Siblings mostly start alike, and these tell them apart at once.
    uint64_t ending = 0;
    Hole hole = Hole::kEnd;
    JsonClass value_class = JsonClass::kOther;
    uint32_t parent = 0;
    uint32_t child = 0;
    uint32_t sibling = 0;
    int shape = kNoShape;
  };

  // A place to go back to: `edge` was taken at `at`, and has siblings that were not tried.
  struct Fork {
    uint32_t parent;
    uint32_t edge;
    const uint8_t* at;
    size_t capture_count;
  };

  // The bytes of the last frame before its first captured value, and where they led. The next frame
  // of a stream usually repeats them.
  struct Envelope {
    std::string bytes;
    uint32_t edge = 0;
  };

  int Search(Fork here, const uint8_t* start, const uint8_t* end);
  uint32_t FindOrAddEdge(uint32_t parent, std::string_view literal, Hole hole,
                         JsonClass value_class);
  const uint8_t* Follow(const Edge& edge, const uint8_t* at, const uint8_t* end);
  void MoveToFront(uint32_t parent, uint32_t edge);

  bool multiline_;
  std::vector<Edge> edges_;
  // Both have room for the longest path, which Learn bounds.
  std::vector<Capture> captures_;
  std::vector<Fork> forks_;
  std::vector<FilledHole> filled_;
  Envelope envelope_;
  uint32_t last_edge_ = 0;
  size_t capture_count_ = 0;
  const uint8_t* frame_end_ = nullptr;
  int shape_count_ = 0;
  size_t memory_bytes_ = 0;
};

}  // namespace commit_horizon

#endif  // COMMIT_HORIZON_NATIVE_FRAME_SHAPES_H_
