#include "scan/candidates.h"

#include <algorithm>
#include <utility>

namespace commit_horizon {
namespace {

// Takes invisible markup off both ends.
Range Trim(const MarkedText& text, Reading::Kind kind, Range value, bool spaces_too) {
  const auto blank_at = [&](Offset at) -> const Mark* {
    const Mark* const mark = text.MarkAt(at);
    if (mark == nullptr || (IsGuessed(mark->cut) && kind == Reading::kAsWritten)) return nullptr;
    // A plus may be a space, but also the sign of a phone number.
    const bool is_space =
        mark->seen.rune() <= U' ' && text.written().at(mark->start).rune() != U'+';
    return (spaces_too && is_space) || mark->seen.rune() == kInvisible ? mark : nullptr;
  };
  while (value.start < value.end && blank_at(value.start))
    value.start = blank_at(value.start)->end();
  while (value.start < value.end && blank_at(value.end - 1))
    value.end = blank_at(value.end - 1)->start;
  return value;
}

// Fits a value to the markup at its edges. The result may be empty.
Range Fit(const MarkedText& text, Reading::Kind kind, const Pattern& pattern, Range value) {
  if (const Mark* const mark = text.MarkAround(value.start)) {
    if (mark->cut == Cut::kDropped) return {};
    if (mark->cut == Cut::kWidened) value.start = mark->start;
  }
  if (const Mark* const mark = text.MarkAround(value.end);
      mark && mark->cut != Cut::kKept && !IsGuessed(mark->cut)) {
    value.end = mark->start;
  }
  // A pattern may be meant for blank markup itself, but not one that looks for a label.
  const bool is_labelled = std::any_of(pattern.before.begin(), pattern.before.end(),
                                       [](const Guard& guard) { return guard.must_match; });
  if (const Mark* const mark = text.MarkAt(value.start);
      is_labelled && kind == Reading::kAsWritten && mark != nullptr && mark->cut == Cut::kGutter &&
      mark->start == value.start && value.end >= mark->end() - 1) {
    return {};
  }
  for (const bool spaces_too : {false, true}) {
    const Range trimmed = Trim(text, kind, value, spaces_too);
    if (trimmed.start < trimmed.end || is_labelled) value = trimmed;
  }
  return value;
}

// Under its column's label, such a cell would read as `password: Reveal`. A page's table is also
// copied as Markdown or with tabs.
bool IsControlInCell(const MarkedText& text, Range value) {
  const Mark* const mark = text.MarkAt(value.start);
  if (mark == nullptr || !mark->is_labelled || text.LeadAt(mark->start) != nullptr ||
      !IsAsciiLetter(mark->seen.rune()))
    return false;
  std::u16string name;
  Reading(text, Reading::kAsSeen).AppendUtf16(value, name);
  return CellGrid::IsControl(name);
}

// As seen, but with a log's prefixes.
void AppendWords(const MarkedText& text, Range range, std::u16string& strings) {
  const Reading seen(text, Reading::kAsSeen);
  for (const Mark* mark = text.MarkFrom(range.start); mark != nullptr && mark->start < range.end;
       mark = text.MarkFrom(mark->end())) {
    if (mark->cut != Cut::kLog) continue;
    const Range prefix{std::max(mark->start, range.start), std::min(mark->end(), range.end)};
    seen.AppendUtf16({range.start, prefix.start}, strings);
    Reading(text, Reading::kAsWritten).AppendUtf16(prefix, strings);
    range.start = prefix.end;
  }
  seen.AppendUtf16(range, strings);
}

void AppendContext(const MarkedText& text, const Place* place, Range context,
                   std::u16string& strings) {
  // The headers of other columns say nothing about this one. A loose header may be a sentence.
  if (place != nullptr && !place->header->is_loose && place->header->line.end > context.start) {
    const Range line = place->header->line;
    AppendWords(text, {context.start, line.start}, strings);
    strings.append(line.end - std::max(line.start, context.start), u' ');
    context.start = line.end;
  }
  AppendWords(text, context, strings);
}

}  // namespace

void Candidates::Add(Engine& engine, const MarkedText& text, Reading::Kind kind,
                     const Match& match) {
  const Range context{std::max<Offset>(match.range.start - kContextUnits, 0), match.range.start};
  if (context.start < text.written().begin()) {
    list.push_back({match.pattern, match.range, JsonPlace::kOutside, match.unsure});
    last_.reset();
    return;
  }
  const Pattern& pattern = engine.patterns()[match.pattern];
  const Reading reading(text, kind);
  const Range located = pattern.value_locator && !match.is_unfinished
                            ? pattern.value_locator->LocateValue(reading, match.range)
                            : match.range;
  const Range value = Fit(text, kind, pattern, located);
  if (std::max(value.start, located.start) >= value.end) return;
  if (kind == Reading::kAsSeen && IsControlInCell(text, value)) return;

  // Without a backslash that Fit has added.
  const Range judged{std::max(value.start, located.start), value.end};
  Candidate candidate{match.pattern, value, text.written().at(value.start).place(), match.unsure};
  const Subject subject{match.range.start, value.start, pattern.wants_context};
  const uint32_t shared =
      std::exchange(last_, subject) == subject ? SharedUnits(reading, judged) : 0;
  if (shared > 0) {
    const Candidate& last = list.back();
    candidate.allowed =
        shared == last.value_length && engine.patterns()[last.pattern].allow == pattern.allow
            ? last.allowed
            : engine.IsAllowed(pattern, reading, judged);
    candidate.strings_start = last.strings_start;
    candidate.header_length = last.header_length;
    candidate.context_length = last.context_length;
    candidate.value_length = shared;
    return list.push_back(candidate);
  }

  candidate.allowed = engine.IsAllowed(pattern, reading, judged);
  size_t counted = strings.size();
  const auto added = [&] {
    const size_t before = std::exchange(counted, strings.size());
    return static_cast<uint32_t>(counted - before);
  };
  candidate.strings_start = static_cast<uint32_t>(counted);
  const Place* const place = pattern.wants_context ? text.PlaceOf(value.start) : nullptr;
  if (place != nullptr) strings += place->column().name;
  candidate.header_length = added();
  if (pattern.wants_context) AppendContext(text, place, context, strings);
  candidate.context_length = added();
  reading.AppendUtf16(judged, strings);
  candidate.value_length = added();
  list.push_back(candidate);
}

uint32_t Candidates::SharedUnits(const Reading& reading, Range value) {
  const size_t end = strings.size();
  const Candidate& last = list.back();
  const size_t start = size_t{last.strings_start} + last.header_length + last.context_length;
  reading.AppendUtf16(value, strings);
  const std::u16string_view both = strings;
  const bool is_shared = both.substr(start, end - start).starts_with(both.substr(end));
  const size_t length = is_shared ? both.size() - end : 0;
  strings.resize(end);
  return static_cast<uint32_t>(length);
}

void Candidates::Clear() {
  list = std::vector<Candidate>();
  std::u16string().swap(strings);
  last_.reset();
}

}  // namespace commit_horizon
