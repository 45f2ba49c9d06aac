// Input: one byte of options, then deltas separated by tabs. Each goes in a frame, at times beside
// another id, number or key. A run must take only what the shapes read as the same frame with
// another delta, and give back those frames in order, each once a plain cursor has passed its text.
// An input of odd length also has a cursor for denied terms. In one whose length is a multiple of
// three, the key is a copy of the delta.
#include <deque>

#include "check.h"
#include "frames/frame_run.h"

namespace commit_horizon {
namespace {

std::span<const uint8_t> BytesOf(std::string_view text) {
  return {reinterpret_cast<const uint8_t*>(text.data()), text.size()};
}

// A delta that starts with a digit below 4 has the rest of it in that other place too.
std::string FrameOf(const std::string& delta, bool has_copy) {
  std::string places[] = {"a", "1", has_copy ? delta : "k", "null"};
  const auto place = static_cast<size_t>(delta.empty() ? 4 : delta[0] - '0');
  if (place < 4) places[place] = delta.substr(1);
  return "{\"id\":\"" + places[0] + "\",\"n\":" + places[1] + ",\"key\":\"" + places[2] +
         "\",\"text\":\"" + delta + "\",\"x\":" + places[3] + "}\n";
}

Engine* EngineOf(const char* pattern) {
  CompileError error;
  return new Engine(*PatternSet::Compile({{.source = {pattern}}}, error), 1 << 16);
}

Engine& SharedEngine() {
  static Engine* const engine = EngineOf("\\w+@é|\\d{3}-\\d");
  return *engine;
}

Engine& TermsEngine() {
  static Engine* const engine = EngineOf("a b c|--");
  return *engine;
}

constexpr FrameRun::Room kRoom{40, 8192};

class Check {
 public:
  Check(uint8_t options, bool has_terms, bool has_copy)
      : options_(options),
        has_terms_(has_terms),
        has_copy_(has_copy),
        cursor_(SharedEngine()),
        plain_(SharedEngine()),
        run_(cursor_, held_, (options & 1) != 0, kRoom),
        slab_((options & 2) != 0 ? size_t{kRoom.bytes} * 2 : 200) {
    const std::string first = FrameOf("t", has_copy);
    const auto around = [&](Hole kind, std::string_view key, size_t size) {
      const size_t start = first.find(key) + key.size();
      return HoleRange{kind, start, start + size};
    };
    const HoleRange holes[] = {
        around(Hole::kOpaque, "id\":\"", 1), around(Hole::kNumber, "n\":", 1),
        around(Hole::kString, "key\":\"", 1), around(Hole::kString, "text\":\"", 1),
        around(Hole::kAnyValue, "x\":", 4)};
    shapes_.Learn(first, holes);
    const auto bytes = BytesOf(first);
    CHECK(run_.pattern().Set(bytes, shapes_.HolesOf(bytes.data(), bytes.data() + bytes.size()), 1,
                             has_copy ? 1 : 0, false));
    Decide();
    if (has_terms) run_.set_terms(&terms_);
  }

  void Offer(const std::string& frame) {
    // In a heap block of its exact size, so that ASan sees a read past its end.
    const std::vector<uint8_t> bytes(frame.begin(), frame.end());
    RunOutput output = Output();
    size_t at = 0;
    const bool is_wrapped = (options_ & 4) != 0;
    const FrameRun::Stop stop =
        is_wrapped ? run_.TakeWrapped(bytes, bytes, output) : run_.Take(bytes, at, output);
    const bool is_refused = stop == FrameRun::Stop::kOther || stop == FrameRun::Stop::kNoRoom;
    if (is_wrapped && !is_refused) at = bytes.size();
    for (const uint8_t* start = bytes.data(); start < bytes.data() + at;
         start = shapes_.frame_end()) {
      Expect(start, bytes.data() + at);
    }
    std::u16string unread;
    CHECK(AppendUtf16(run_.unread().data(), run_.unread().data() + run_.unread().size(), true,
                      &unread));
    CHECK(unread == unread_);
    if (stop == FrameRun::Stop::kUndecided) {
      Receive(output, false);
      CatchUp();
      output = Output();
      CHECK(run_.Release(held_.size(), output));
      Decide();
    }
    Receive(output, true);
    if (stop != FrameRun::Stop::kUnread) return;
    run_.MarkRead();
    unread_.clear();
  }

 private:
  RunOutput Output() { return {slab_, 0, ends_}; }

  Offset Horizon() const {
    return has_terms_ ? std::min(plain_.horizon(), plain_terms_.horizon()) : plain_.horizon();
  }

  void Decide() {
    const PlaceholderStarts starts{{1 << ('e' & 31), 1 << ('m' & 31), 1 << ('a' & 31)}, true};
    run_.Decide((options_ & 8) != 0 ? 4 : 1024,
                (options_ & 16) != 0 ? std::optional(starts) : std::nullopt);
  }

  void Expect(const uint8_t* start, const uint8_t* end) {
    CHECK(shapes_.Match(start, end) == 0);
    const Capture key = shapes_.captures()[0];
    const Capture delta = shapes_.captures()[1];
    CHECK(has_copy_ ? std::equal(key.start, key.end, delta.start, delta.end)
                    : key.end - key.start == 1 && *key.start == 'k');
    std::u16string text;
    CHECK(AppendUtf16(delta.start, delta.end, true, &text));
    plain_.Push(text);
    if (has_terms_) plain_terms_.Push(text);
    unread_ += text;
    waiting_.emplace_back(std::string(start, shapes_.frame_end()), plain_.received());
  }

  // As the caller's window does.
  void CatchUp() {
    if (!run_.has_scanned_all()) {
      const std::u16string_view text = std::u16string_view(unread_).substr(run_.decided().units);
      std::copy(text.begin(), text.end(), held_.Reserve(text.size()));
      held_.Extend(text.size(), cursor_.Push(text));
      if (has_terms_) terms_.Push(text);
    }
    CHECK(cursor_.candidates().list.size() == plain_.candidates().list.size());
    cursor_.candidates().Clear();
    plain_.candidates().Clear();
    CHECK(terms_.candidates().list.size() == plain_terms_.candidates().list.size());
    terms_.candidates().Clear();
    plain_terms_.candidates().Clear();
    held_.ReleaseAllBut(std::max(cursor_.unsettled(), terms_.unsettled()));
    run_.MarkRead();
    unread_.clear();
  }

  void Receive(const RunOutput& output, bool is_all) {
    int32_t start = 0;
    for (const int32_t end : output.ends.first(output.count)) {
      CHECK(!waiting_.empty() && waiting_.front().second <= Horizon());
      CHECK(waiting_.front().first == std::string(slab_.data() + start, slab_.data() + end));
      waiting_.pop_front();
      start = end;
    }
    CHECK(run_.held_frames() == waiting_.size());
    for (size_t at = 1; at < waiting_.size(); ++at)
      CHECK(run_.units_of(at) == waiting_[at].second - waiting_[at - 1].second);
    if (!is_all) return;
    CHECK(plain_.candidates().list.empty() && plain_terms_.candidates().list.empty());
    CHECK(waiting_.empty() || waiting_.front().second > Horizon());
  }

  const uint8_t options_;
  const bool has_terms_;
  const bool has_copy_;
  FrameShapes shapes_{false};
  Cursor cursor_;
  Cursor plain_;
  Cursor terms_{TermsEngine()};
  Cursor plain_terms_{TermsEngine()};
  HeldText held_;
  FrameRun run_;
  std::vector<uint8_t> slab_;
  int32_t ends_[kRoom.frames + 2] = {};
  std::u16string unread_;
  std::deque<std::pair<std::string, Offset>> waiting_;  // Each frame, and where its text ends.
};

}  // namespace
}  // namespace commit_horizon

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace commit_horizon;
  if (size == 0) return 0;
  const bool has_copy = size % 3 == 0;
  Check check(data[0], size % 2 == 1, has_copy);
  for (int round = 0; round < ((data[0] & 32) != 0 ? 12 : 1); ++round) {
    std::string_view input(reinterpret_cast<const char*>(data) + 1, size - 1);
    while (!input.empty()) {
      std::string delta = TakeField(input);
      while ((data[0] & 64) != 0 && !delta.empty() && delta.size() < 300) delta += delta;
      check.Offer(FrameOf(delta, has_copy) +
                  ((data[0] & 128) != 0 ? FrameOf(TakeField(input), has_copy) : ""));
    }
  }
  return 0;
}
