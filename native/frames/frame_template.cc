#include "frames/frame_template.h"

namespace commit_horizon {

bool FrameTemplate::Set(std::span<const uint8_t> frame, std::span<const FilledHole> holes,
                        size_t text, uint32_t copies, bool multiline) {
  if (frame.size() > kMaxBytes) return false;
  multiline_ = multiline;
  size_ = static_cast<uint16_t>(frame.size());
  frame_.Resize(frame.size(), 0);
  std::copy(frame.begin(), frame.end(), frame_.data());
  gaps_.Resize(holes.size(), 0);
  gap_count_ = 0;
  size_t captures = 0;
  bool has_text = false;
  for (const auto& [range, value_class] : holes) {
    const bool is_captured = range.kind == Hole::kString || range.kind == Hole::kJson;
    const bool is_string = range.kind == Hole::kString;
    const bool is_text = is_string && captures == text;
    const bool is_copy = is_string && captures < 32 && (copies >> captures & 1) != 0;
    captures += is_captured ? 1 : 0;
    if (is_captured && !is_text && !is_copy) continue;
    has_text |= is_text;
    gaps_.data()[gap_count_++] = {static_cast<uint16_t>(range.start),
                                  static_cast<uint16_t>(range.end), range.kind, value_class,
                                  is_captured};
  }
  return has_text;
}

}  // namespace commit_horizon
