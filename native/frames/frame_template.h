// One frame, as the pattern for those that follow it in its stream.
//
// A shape has a hole for each value that may differ between streams. Within one stream most of
// those stay the same, so a template compares them as literal bytes until it has seen them change.
// Captured values other than the text must never change: the caller has judged only these. The
// exception is a copy of the text, which must have the text's bytes in each frame.
#pragma once

#include <span>

#include "frames/frame_shapes.h"
#include "small_buffer.h"

namespace commit_horizon {

class FrameTemplate {
 public:
  static constexpr size_t kMaxBytes = 4096;

  // `holes` are those of the frame's shape, and capture number `text` is its delta. `copies` has a
  // bit for each capture that repeats it. False if the delta is no string, or the frame is too
  // long.
  bool Set(std::span<const uint8_t> frame, std::span<const FilledHole> holes, size_t text,
           uint32_t copies, bool multiline);

  struct Found {
    Capture text;
    // The frame starts and ends with so many of the template's own bytes.
    uint16_t head;
    uint16_t tail;
  };

  // The end of the frame that [start, end) begins with, or null if it does not fit.
  const uint8_t* Match(const uint8_t* start, const uint8_t* end, Found& found) {
    if (start == nullptr) return nullptr;
    const uint8_t* const after = Walk<false>(start, end, found);
    return after != nullptr ? after : Walk<true>(start, end, found);
  }
  std::span<const uint8_t> bytes() const { return {frame_.data(), size_}; }

 private:
  struct Gap {
    uint16_t start;
    uint16_t end;
    Hole kind;
    JsonClass value_class;
    bool varies;
  };

  // With `kTriesAll`, any gap may have another value, and is noted if it has.
  template <bool kTriesAll>
  const uint8_t* Walk(const uint8_t* at, const uint8_t* end, Found& found) {
    const uint8_t* const frame = frame_.data();
    size_t from = 0;
    found.head = size_;
    found.text.start = nullptr;
    for (Gap& gap : std::span(gaps_.data(), gap_count_)) {
      if (!kTriesAll && !gap.varies) continue;
      if (!StartsWith(at, end, frame + from, gap.start - from)) return nullptr;
      const uint8_t* const start = at + (gap.start - from);
      bool plain = true;
      at = SkipHole(gap.kind, gap.value_class, start, end, multiline_, &plain);
      if (at == nullptr) return nullptr;
      if (gap.kind == Hole::kString) {
        const Capture& text = found.text;
        if (text.start != nullptr && !std::equal(start, at, text.start, text.end)) return nullptr;
        found.text = {gap.kind, plain, start, at};
      }
      if (kTriesAll) gap.varies |= !std::equal(start, at, frame + gap.start, frame + gap.end);
      found.head = std::min(found.head, gap.start);
      from = gap.end;
    }
    found.tail = static_cast<uint16_t>(size_ - from);
    return StartsWith(at, end, frame + from, size_ - from) ? at + (size_ - from) : nullptr;
  }

  uint16_t size_ = 0;
  uint16_t gap_count_ = 0;
  bool multiline_ = false;
  SmallBuffer<Gap, 10> gaps_;
  SmallBuffer<uint8_t, 320> frame_;
};

}  // namespace commit_horizon
