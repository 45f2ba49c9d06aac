// What JavaScript holds of the engine. Handles are externals, which the garbage collector frees if
// a scanner or a stream is abandoned.
#pragma once

#include <napi.h>

#include <cstdlib>
#include <memory>
#include <span>
#include <utility>

#include "frames/frame_run.h"
#include "scan/cursor.h"
#include "text/held_text.h"

namespace commit_horizon {

// Keeps V8's count of external memory near the truth, without a call for every small change.
class MemoryReport {
 public:
  void Update(napi_env env, size_t bytes, int64_t tolerance) {
    const int64_t change = static_cast<int64_t>(bytes) - reported_;
    if (std::abs(change) <= tolerance) return;
    reported_ += change;
    int64_t total = 0;
    napi_adjust_external_memory(env, change, &total);
  }

 private:
  int64_t reported_ = 0;
};

struct SharedEngine {
  SharedEngine(napi_env env, PatternSet set, size_t cache_bytes)
      : engine(std::move(set), cache_bytes), whole_text(engine), env(env) {}
  ~SharedEngine() { memory.Update(env, 0, 0); }
  void ReportMemory() { memory.Update(env, engine.memory(), 16 << 10); }

  Engine engine;
  Cursor whole_text;
  napi_env env;
  MemoryReport memory;
  const void* latest_channel = nullptr;  // Only compared: it may be gone.
};

struct Channel {
  // Lets tests show that no stream leaves native state behind.
  static inline thread_local int64_t open_count = 0;

  explicit Channel(std::shared_ptr<SharedEngine> owner)
      : shared(std::move(owner)), cursor(shared->engine) {
    ++open_count;
  }
  ~Channel() {
    --open_count;
    memory.Update(shared->env, 0, 0);
  }
  void ReportMemory() {
    held.Shrink();
    memory.Update(shared->env, sizeof(Channel) + cursor.memory() + held.memory(), 1 << 10);
    shared->ReportMemory();
  }

  // Finalizers run in any order, so each channel keeps its engine alive.
  std::shared_ptr<SharedEngine> shared;
  MemoryReport memory;
  std::unique_ptr<FrameRun> run;
  HeldText held;
  Cursor cursor;
};

// Each handle starts with a number that tells the kinds apart.
struct EngineHandle {
  static constexpr uint32_t kKind = 0x43484531;
  uint32_t kind = kKind;
  std::shared_ptr<SharedEngine> shared;
};

struct CursorHandle {
  static constexpr uint32_t kKind = 0x43484332;
  uint32_t kind = kKind;
  std::unique_ptr<Channel> channel;  // Null once closed; the handle may wait long to be collected.
};

template <typename Handle>
Napi::Value Wrap(Napi::Env env, Handle* handle) {
  return Napi::External<Handle>::New(env, handle, [](Napi::Env, Handle* owned) { delete owned; });
}

// Null if `value` is anything else.
template <typename Handle>
Handle* Unwrap(napi_env env, napi_value value) {
  void* data = nullptr;
  if (napi_get_value_external(env, value, &data) != napi_ok || data == nullptr) return nullptr;
  return *static_cast<uint32_t*>(data) == Handle::kKind ? static_cast<Handle*>(data) : nullptr;
}

// Null if `value` is no open cursor.
inline Channel* ChannelOf(napi_env env, napi_value value) {
  CursorHandle* handle = Unwrap<CursorHandle>(env, value);
  return handle != nullptr ? handle->channel.get() : nullptr;
}

// False, with an exception pending, unless `value` is a typed array of that type.
template <typename Element>
bool ReadArray(napi_env env, napi_value value, napi_typedarray_type expected,
               std::span<Element>* out) {
  napi_typedarray_type type = expected;
  size_t length = 0;
  void* data = nullptr;
  if (napi_get_typedarray_info(env, value, &type, &length, &data, nullptr, nullptr) != napi_ok ||
      type != expected) {
    napi_throw_type_error(env, nullptr, "Wrong kind of typed array");
    return false;
  }
  *out = {static_cast<Element*>(data), length};
  return true;
}

// A copy of a string. A short one is read in one call, without asking for its length first.
class Units {
 public:
  bool Read(napi_env env, napi_value value) {
    size_t length = 0;
    if (napi_get_value_string_utf16(env, value, short_, kShortUnits, &length) != napi_ok) {
      return false;
    }
    text_ = {short_, length};
    if (length + 1 < kShortUnits) return true;
    napi_get_value_string_utf16(env, value, nullptr, 0, &length);
    long_.reset(new char16_t[length + 1]);
    napi_get_value_string_utf16(env, value, long_.get(), length + 1, &length);
    text_ = {long_.get(), length};
    return true;
  }
  std::u16string_view text() const { return text_; }

 private:
  // Enough for a piece of long work.
  static constexpr size_t kShortUnits = 4608;

  char16_t short_[kShortUnits];
  std::unique_ptr<char16_t[]> long_;
  std::u16string_view text_;
};

// With thousands of streams taking turns, a channel has left the processor's cache by its next
// frame. Asking for all of it at once overlaps the waits.
inline void Prefetch(const Channel& channel) {
  if (std::exchange(channel.shared->latest_channel, &channel) == &channel) return;
  for (size_t at = 0; at < sizeof(Channel) - sizeof(Trails); at += 64) PrefetchLine(&channel, at);
  for (size_t at = 0; channel.run && at < sizeof(FrameRun); at += 64)
    PrefetchLine(channel.run.get(), at);
}

}  // namespace commit_horizon
