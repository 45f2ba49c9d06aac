#include "frames/frame_run.h"

#include <cstring>
#include <utility>

namespace commit_horizon {
namespace {

constexpr size_t kPrefetchedBytes = 512;

constexpr bool IsLetter(char16_t unit) { return static_cast<char16_t>((unit | 0x20) - u'a') < 26; }
constexpr bool IsCapital(char16_t unit) { return static_cast<char16_t>(unit - u'A') < 26; }
// Mirrors ACCENTED in src/detect/terms.ts. Terms are matched in text without accents.
constexpr bool MayHaveAccent(char16_t unit) {
  return (unit >= 0xC0 && unit < 0x530) || (unit >= 0x1E00 && unit < 0x2000);
}
constexpr bool IsAmong(uint32_t letters, char16_t letter) {
  return (letters >> (letter & 31) & 1) != 0;
}

// Most of what is copied here is a few bytes, for which a call would be slower.
inline uint8_t* Copy(std::span<const uint8_t> bytes, uint8_t* to) {
  const size_t size = bytes.size();
  if (size - 4 <= 4) {
    std::memcpy(to, bytes.data(), 4);
    std::memcpy(to + size - 4, &bytes[size - 4], 4);
  } else if (size > 0) {
    std::memcpy(to, bytes.data(), size);
  }
  return to + size;
}

template <typename Buffer>
void Append(std::span<const uint8_t> bytes, Buffer& buffer, uint32_t& size) {
  if (size + bytes.size() > buffer.capacity()) [[unlikely]]
    buffer.Resize(size + size / 2 + 2 * bytes.size(), size);
  Copy(bytes, buffer.data() + size);
  size += bytes.size();
}

}  // namespace

void FrameRun::Decide(size_t max_hold_bytes, std::optional<PlaceholderStarts> starts) {
  decides_ = true;
  starts_ = starts;
  max_hold_bytes_ = static_cast<uint32_t>(max_hold_bytes);
  previous_ = before_previous_ = u'\\';
  letters_ = capitals_ = 0;
}

FrameRun::Stop FrameRun::Take(std::span<const uint8_t> bytes, size_t& at, RunOutput& output) {
  while (at < bytes.size()) {
    FrameTemplate::Found found{};
    const uint8_t* const start = bytes.data() + at;
    const uint8_t* const end = pattern_.Match(start, bytes.data() + bytes.size(), found);
    if (end == nullptr) return Stop::kOther;
    const Stop stop = TakeFrame({start, end}, found, output);
    if (stop == Stop::kOther || stop == Stop::kNoRoom) return stop;
    at = static_cast<size_t>(end - bytes.data());
    if (stop != Stop::kEnd) return stop;
  }
  return Stop::kEnd;
}

FrameRun::Stop FrameRun::TakeWrapped(std::span<const uint8_t> content,
                                     std::span<const uint8_t> frame, RunOutput& output) {
  FrameTemplate::Found found{};
  const uint8_t* const end = content.data() + content.size();
  if (content.empty() || pattern_.Match(content.data(), end, found) != end) return Stop::kOther;
  return TakeFrame(frame, {found.text, 0, 0}, output);
}

inline FrameRun::Stop FrameRun::TakeFrame(std::span<const uint8_t> frame,
                                          const FrameTemplate::Found& found, RunOutput& output) {
  const Capture& delta = found.text;
  const auto size = static_cast<size_t>(delta.end - delta.start);
  if (size == 0 || count_ == room_.frames || bytes_ + std::max(frame.size(), size) > room_.bytes) {
    return Stop::kOther;
  }
  if (!Fits(frame.size(), output)) return Stop::kNoRoom;
  char16_t* const first = held_.Reserve(size);
  const char16_t* const last = delta.plain ? std::copy(delta.start, delta.end, first)
                                           : DecodeUtf16(delta.start, delta.end, true, first);
  if (last == nullptr) return Stop::kOther;
  const std::u16string_view text(first, static_cast<size_t>(last - first));
  if (is_json_ && !delta.plain && text.find(u'"') != text.npos) return Stop::kOther;
  Append({delta.start, delta.end}, unread_, unread_bytes_);
  unread_units_ += text.size();
  ++unread_frames_;

  decides_ = decides_ && !NeedsCaller(text) && Scan(text);
  if (!decides_) {
    Hold(frame, found, text.size());
    return Stop::kUndecided;
  }
  Write(held_.size() - std::min(held_.size(), text.size()), output);
  if (held_.size() > 0) {
    Hold(frame, found, text.size());
  } else {
    Copy(frame, output.slab.data() + output.used);
    output.used += frame.size();
    output.ends[output.count++] = static_cast<int32_t>(output.used);
  }
  // The next frames are written to memory that nothing has touched for long.
  for (size_t ahead = 0; ahead < std::min(frame.size(), kPrefetchedBytes); ahead += 64) {
    PrefetchLine(output.slab.data(), output.used + kPrefetchedBytes + ahead);
  }
  return unread_bytes_ < kMaxUnreadBytes && unread_frames_ < kMaxUnreadFrames ? Stop::kEnd
                                                                              : Stop::kUnread;
}

// It must be true wherever PlaceholderFinder, in src/vault/restore/finder.ts, finds, or holds more
// than the last `letters_` or `capitals_`.
inline bool FrameRun::NeedsCaller(std::u16string_view text) {
  if (is_json_ && text.find(u'\\') != text.npos) return true;
  if (terms_ != nullptr && std::any_of(text.begin(), text.end(), MayHaveAccent)) return true;
  if (!starts_) return false;
  for (const char16_t unit : text) {
    if (capitals_ > 0 && (unit == u'_' || unit == u'\\')) return true;
    capitals_ = IsCapital(unit) || (capitals_ > 0 && IsDigit(unit)) ? capitals_ + 1 : 0;
    const bool is_in_word = IsLetter(previous_) && before_previous_ != u'\\';
    before_previous_ = std::exchange(previous_, unit);
    const bool is_letter = IsLetter(unit);
    const bool is_small = is_letter && !IsCapital(unit);
    const bool may_start = IsAmong(starts_->letters[0], unit);
    // Without a branch, which would be mispredicted at every few letters.
    const bool is_first = (!is_small | !is_in_word) & may_start & is_letter;
    // The quote before a start is held with it, since the string may become a number.
    if (starts_->has_numbers && before_previous_ == u'"' && (is_first || IsCapital(unit)))
      return true;
    if (letters_ == 2 && (!is_small || IsAmong(starts_->letters[2], unit))) return true;
    const bool is_second = letters_ == 1 && is_letter && IsAmong(starts_->letters[1], unit);
    // After a capital, the next letter may be miscopied.
    if (is_second && (!is_small || is_first)) return true;
    letters_ = is_second ? 2 : is_first ? 1 : 0;
  }
  return starts_->has_numbers && previous_ == u'"';
}

// The text stands in the room that `held_` has reserved. False if the horizon alone does not say
// what may leave.
inline bool FrameRun::Scan(std::u16string_view text) {
  held_.Extend(text.size(), cursor_.Push(text));
  bool has_candidates = !cursor_.candidates().list.empty();
  size_t unsettled = cursor_.unsettled();
  if (terms_ != nullptr) [[unlikely]] {
    terms_->Push(text);
    has_candidates |= !terms_->candidates().list.empty();
    unsettled = std::max(unsettled, terms_->unsettled());
  }
  // Those may start a placeholder. The patterns nearly always hold them too.
  const bool frees_start = unsettled < std::max(capitals_, letters_);
  if (!has_candidates && !frees_start) held_.ReleaseAllBut(unsettled);
  has_scanned_all_ = has_candidates || frees_start || held_.bytes() > max_hold_bytes_;
  if (has_scanned_all_) return false;
  decided_ = {unread_units_, static_cast<uint32_t>(held_.size()),
              static_cast<uint32_t>(held_.bytes())};
  return true;
}

bool FrameRun::Release(size_t held_units, RunOutput& output) {
  if (!Fits(0, output)) return false;
  Write(held_units, output);
  return true;
}

inline void FrameRun::Write(size_t held_units, RunOutput& output) {
  size_t count = 0;
  const uint8_t* middle = middles_.data();
  HeldFrame* const frames = frames_.data();
  for (; count < count_ && units_ - frames[count].units >= held_units; ++count) {
    const HeldFrame& frame = frames[count];
    uint8_t* const start = output.slab.data() + output.used;
    uint8_t* end = Copy(pattern_.bytes().first(frame.head), start);
    end = Copy({middle, frame.middle}, end);
    end = Copy(pattern_.bytes().last(frame.tail), end);
    middle += frame.middle;
    units_ -= frame.units;
    bytes_ -= end - start;
    output.used += end - start;
    output.ends[output.count++] = static_cast<int32_t>(output.used);
  }
  middle_bytes_ -= middle - middles_.data();
  count_ -= count;
  if (count == 0 || count_ == 0) return;
  std::memmove(middles_.data(), middle, middle_bytes_);
  std::copy_n(frames + count, count_, frames);
}

inline void FrameRun::Hold(std::span<const uint8_t> frame, const FrameTemplate::Found& found,
                           size_t units) {
  const size_t middle = frame.size() - found.head - found.tail;
  Append(frame.subspan(found.head, middle), middles_, middle_bytes_);
  bytes_ += frame.size();
  units_ += units;
  if (count_ == frames_.capacity()) frames_.Resize(size_t{4} * count_, count_);
  frames_.data()[count_++] = {found.head, static_cast<uint16_t>(middle), found.tail,
                              static_cast<uint16_t>(units)};
}

}  // namespace commit_horizon
