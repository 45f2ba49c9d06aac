// A run of frames that differ only in their delta, taken from bytes to bytes without JavaScript.
//
// It scans each delta, holds the frame until the horizon has passed its text, and writes the frames
// that may leave side by side. It never edits. Where a text needs more than the patterns' horizon,
// it stops with the frame held, and the caller says how much may leave. The text that it has taken
// waits here until the caller catches up. src/wire/redact/run.ts is that caller.
#pragma once

#include <array>
#include <optional>
#include <span>

#include "frames/frame_template.h"
#include "scan/cursor.h"
#include "text/held_text.h"

namespace commit_horizon {

// Where frames are written. `ends` gets the offset after each.
struct RunOutput {
  std::span<uint8_t> slab;
  size_t used;
  std::span<int32_t> ends;
  size_t count = 0;
};

// Where a placeholder may start. Mirrors `Starts` in src/detect/sources.ts.
struct PlaceholderStarts {
  std::array<uint32_t, 3> letters;
  bool has_numbers;
};

class FrameRun {
 public:
  // Mirrored in src/wire/read/native-run.ts.
  enum class Stop : uint8_t {
    kEnd,        // All of the bytes were taken.
    kOther,      // The next frame is incomplete, is of another kind, or would pass a limit.
    kNoRoom,     // The output is full.
    kUndecided,  // The last frame taken is held until Release.
    kUnread,     // Enough text has gathered for the caller to read.
  };

  // The start of the unread text that needed nothing of the caller, and the cursor's hold after it.
  struct Decided {
    uint32_t units = 0;
    uint32_t held_units = 0;
    uint32_t held_bytes = 0;
  };

  // How much it may hold. All of that must fit in one output.
  struct Room {
    uint16_t frames;
    uint16_t bytes;
  };

  // With `is_json` the deltas are the content of a JSON string. A frame with a quote, which may end
  // that, is not taken, and one with a backslash is left to the caller to scan.
  FrameRun(Cursor& cursor, HeldText& held, bool is_json, Room room)
      : cursor_(cursor), held_(held), room_(room), is_json_(is_json) {}

  FrameTemplate& pattern() { return pattern_; }
  // From now on it releases frames by itself, while at most `max_hold_bytes` of text are held
  // and no delta has one of `starts`.
  void Decide(size_t max_hold_bytes, std::optional<PlaceholderStarts> starts);
  // A request's denied terms have a cursor of their own, which then gets the same text. The caller
  // may close that at any time, so it sets this before each Take.
  void set_terms(Cursor* terms) { terms_ = terms; }
  // Takes frames from `at` on, and moves `at` past them.
  Stop Take(std::span<const uint8_t> bytes, size_t& at, RunOutput& output);
  // Takes one frame whose JSON, `content`, is wrapped in other bytes.
  Stop TakeWrapped(std::span<const uint8_t> content, std::span<const uint8_t> frame,
                   RunOutput& output);
  // Writes the frames that have no part in the last `held_units` of the text. False if they may not
  // fit, and then none is written.
  bool Release(size_t held_units, RunOutput& output);

  // The deltas that have been taken since MarkRead, as their frames had them.
  std::span<const uint8_t> unread() const { return {unread_.data(), unread_bytes_}; }
  size_t unread_frames() const { return unread_frames_; }
  const Decided& decided() const { return decided_; }
  // The cursor has had the rest of it too, which is the last frame's.
  bool has_scanned_all() const { return has_scanned_all_; }
  void MarkRead() {
    unread_bytes_ = unread_units_ = unread_frames_ = decided_.units = 0;
    has_scanned_all_ = false;
  }

  size_t held_frames() const { return count_; }
  size_t held_bytes() const { return bytes_; }
  // UTF-16 units of the held frames' deltas.
  size_t held_units() const { return units_; }
  // By the frames that Release has yet to write, oldest first.
  uint16_t units_of(size_t frame) const { return frames_.data()[frame].units; }

 private:
  static constexpr size_t kMaxUnreadBytes = 2048;
  static constexpr size_t kMaxUnreadFrames = 192;

  // Only its middle is kept. The rest is the template's.
  struct HeldFrame {
    uint16_t head;
    uint16_t middle;
    uint16_t tail;
    uint16_t units;
  };

  Stop TakeFrame(std::span<const uint8_t> frame, const FrameTemplate::Found& found,
                 RunOutput& output);
  bool NeedsCaller(std::u16string_view text);
  bool Scan(std::u16string_view text);
  void Write(size_t held_units, RunOutput& output);
  void Hold(std::span<const uint8_t> frame, const FrameTemplate::Found& found, size_t units);
  bool Fits(size_t more_bytes, const RunOutput& output) const {
    return output.used + bytes_ + more_bytes <= output.slab.size() &&
           output.count + count_ < output.ends.size();
  }

  Cursor& cursor_;
  Cursor* terms_ = nullptr;
  HeldText& held_;
  const Room room_;
  const bool is_json_;
  bool decides_ = false;
  bool has_scanned_all_ = false;
  std::optional<PlaceholderStarts> starts_;
  // The two units before the next text. A backslash stands for one that is not known.
  char16_t previous_ = 0;
  char16_t before_previous_ = 0;
  // At the end of the text: the start of an issued name, and capitals with any digits after one.
  uint32_t letters_ = 0;
  uint32_t capitals_ = 0;
  uint32_t max_hold_bytes_ = 0;
  uint32_t count_ = 0;
  uint32_t bytes_ = 0;
  uint32_t units_ = 0;
  uint32_t middle_bytes_ = 0;
  uint32_t unread_bytes_ = 0;
  uint32_t unread_units_ = 0;
  Decided decided_;
  uint32_t unread_frames_ = 0;
  SmallBuffer<HeldFrame, 8> frames_;  // Oldest first.
  SmallBuffer<uint8_t, 48> middles_;
  FrameTemplate pattern_;
  SmallBuffer<uint8_t, 128> unread_;
};

}  // namespace commit_horizon
