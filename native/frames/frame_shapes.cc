#include "frames/frame_shapes.h"

#include <algorithm>
#include <cstring>

namespace commit_horizon {
namespace {

constexpr size_t kMaxEnvelopeBytes = 1024;

bool AreInOrder(std::span<const HoleRange> holes, size_t frame_size) {
  size_t at = 0;
  for (const HoleRange& hole : holes) {
    if (hole.kind >= Hole::kEnd || hole.start < at || hole.end < hole.start) return false;
    at = hole.end;
  }
  // A frame ends with literal bytes: otherwise a match could stop inside a longer token.
  return at < frame_size;
}

}  // namespace

FrameShapes::FrameShapes(bool multiline) : multiline_(multiline), edges_(1) {}

void FrameShapes::Clear() { *this = FrameShapes(multiline_); }

int FrameShapes::Learn(std::string_view frame, std::span<const HoleRange> holes) {
  if (holes.size() > kMaxHoles || !AreInOrder(holes, frame.size())) return kNoShape;
  if (forks_.size() <= holes.size()) {
    captures_.resize(holes.size());
    forks_.resize(holes.size() + 1);
  }
  uint32_t edge = 0;
  size_t at = 0;
  for (const HoleRange& hole : holes) {
    const auto* const bytes = reinterpret_cast<const uint8_t*>(frame.data());
    const bool is_value = hole.kind == Hole::kJson || hole.kind == Hole::kAnyValue;
    edge = FindOrAddEdge(
        edge, frame.substr(at, hole.start - at), hole.kind,
        is_value ? ClassifyJsonValue(bytes + hole.start, bytes + hole.end) : JsonClass::kOther);
    at = hole.end;
  }
  edge = FindOrAddEdge(edge, frame.substr(at), Hole::kEnd, JsonClass::kOther);
  if (edges_[edge].shape == kNoShape) edges_[edge].shape = shape_count_++;
  return edges_[edge].shape;
}

uint32_t FrameShapes::FindOrAddEdge(uint32_t parent, std::string_view literal, Hole hole,
                                    JsonClass value_class) {
  for (uint32_t edge = edges_[parent].child; edge != 0; edge = edges_[edge].sibling) {
    const Edge& known = edges_[edge];
    if (known.hole == hole && known.value_class == value_class && known.literal == literal) {
      return edge;
    }
  }
  const auto added = static_cast<uint32_t>(edges_.size());
  Edge& edge = edges_.emplace_back();
  edge.literal = literal;
  if (literal.size() >= sizeof(edge.ending))
    std::memcpy(&edge.ending, &literal[literal.size() - sizeof(edge.ending)], sizeof(edge.ending));
  edge.hole = hole;
  edge.value_class = value_class;
  edge.parent = parent;
  edge.sibling = edges_[parent].child;
  edges_[parent].child = added;
  memory_bytes_ += sizeof(Edge) + literal.size();
  return added;
}

inline const uint8_t* FrameShapes::Follow(const Edge& edge, const uint8_t* at, const uint8_t* end) {
  const size_t size = edge.literal.size();
  constexpr size_t kEnding = sizeof(edge.ending);
  if (static_cast<size_t>(end - at) < size ||
      (size >= kEnding && std::memcmp(at + size - kEnding, &edge.ending, kEnding) != 0) ||
      !StartsWith(at, end, edge.literal.data(), size)) {
    return nullptr;
  }
  const uint8_t* const start = at + size;
  bool plain = edge.hole == Hole::kString;
  at = SkipHole(edge.hole, edge.value_class, start, end, multiline_, &plain);
  if (edge.hole == Hole::kString || edge.hole == Hole::kJson) {
    captures_[capture_count_++] = {edge.hole, plain, start, at};
  }
  return at;
}

std::span<const FilledHole> FrameShapes::HolesOf(const uint8_t* start, const uint8_t* end) {
  filled_.clear();
  if (Match(start, end) == kNoShape || frame_end_ != end) return {};
  size_t depth = 0;
  for (uint32_t edge = edges_[last_edge_].parent; edge != 0; edge = edges_[edge].parent) {
    forks_[depth++].edge = edge;
  }
  capture_count_ = 0;
  for (const uint8_t* at = start; depth > 0;) {
    const Edge& edge = edges_[forks_[--depth].edge];
    const size_t from = static_cast<size_t>(at - start) + edge.literal.size();
    at = Follow(edge, at, end);
    filled_.push_back({{edge.hole, from, static_cast<size_t>(at - start)}, edge.value_class});
  }
  return filled_;
}

int FrameShapes::Match(const uint8_t* start, const uint8_t* end) {
  if (start == nullptr) return kNoShape;  // An empty buffer may have no address.
  const size_t size = envelope_.bytes.size();
  if (size != 0 && static_cast<size_t>(end - start) > size &&
      std::memcmp(start, envelope_.bytes.data(), size) == 0) {
    const Fork resumed = {envelope_.edge, edges_[envelope_.edge].child, start + size, 0};
    const int shape = Search(resumed, nullptr, end);
    if (shape != kNoShape) return shape;
  }
  return Search({0, edges_[0].child, start, 0}, start, end);
}

// Remembers the envelope if `start`, the frame's first byte, is given.
int FrameShapes::Search(Fork here, const uint8_t* start, const uint8_t* end) {
  size_t fork_count = 0;
  while (true) {
    while (here.edge == 0) {
      if (fork_count == 0) return kNoShape;
      here = forks_[--fork_count];
      here.edge = edges_[here.edge].sibling;
    }
    const Edge& edge = edges_[here.edge];
    capture_count_ = here.capture_count;
    const uint8_t* const next = Follow(edge, here.at, end);
    if (next == nullptr) {
      here.edge = edge.sibling;
      continue;
    }
    if (start != nullptr && capture_count_ > 0) {
      const auto size = static_cast<size_t>(here.at - start);
      envelope_.bytes.assign(reinterpret_cast<const char*>(start),
                             size <= kMaxEnvelopeBytes ? size : 0);
      envelope_.edge = here.parent;
      start = nullptr;
    }
    if (edge.sibling != 0 || edges_[here.parent].child != here.edge) forks_[fork_count++] = here;
    if (edge.hole == Hole::kEnd) {
      // The next frame most likely has this shape too.
      for (size_t i = 0; i < fork_count; ++i) MoveToFront(forks_[i].parent, forks_[i].edge);
      frame_end_ = next;
      last_edge_ = here.edge;
      return edge.shape;
    }
    here = {here.edge, edge.child, next, capture_count_};
  }
}

void FrameShapes::MoveToFront(uint32_t parent, uint32_t edge) {
  const uint32_t first = edges_[parent].child;
  if (first == edge) return;
  uint32_t before = first;
  while (edges_[before].sibling != edge) before = edges_[before].sibling;
  edges_[before].sibling = edges_[edge].sibling;
  edges_[edge].sibling = first;
  edges_[parent].child = edge;
}

}  // namespace commit_horizon
