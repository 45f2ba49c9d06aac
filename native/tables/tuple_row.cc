#include "tables/tuple_row.h"

#include <utility>

#include "text/characters.h"

namespace commit_horizon {
namespace {

constexpr Offset kMaxQuotedUnits = 65536;

}  // namespace

void TupleRow::Start(std::shared_ptr<const Header> header, Offset start) {
  header_ = std::move(header);
  depth_ = 1;
  index_ = 0;
  quote_ = 0;
  StartCell(start);
}

// Only a literal is labelled. Anything else is a parameter, a keyword or a call.
CellEdge TupleRow::Read(char32_t written, char32_t seen, Range character) {
  const bool is_labelled = header_->IsLabel(index_);
  const bool is_literal = quote_ != 0 || (last_ == 0 && IsDigit(seen));
  if (!IsBlank(seen) || quote_ != 0) last_ = written;
  if (FollowQuote(quote_, written)) {
    deadline_ = character.start + (quote_ != 0 ? kMaxQuotedUnits : kMaxItemUnits);
  }
  if (is_literal || quote_ != 0) {
    return !std::exchange(has_value_, true) && is_labelled ? CellEdge::kOpens : CellEdge::kNone;
  }
  depth_ += IsAmong(written, U"([") ? 1 : IsAmong(written, U")]") ? -1 : 0;
  if (depth_ > 1 || (depth_ == 1 && written != U',')) return CellEdge::kNone;
  const bool closes = is_labelled && has_value_;
  if (has_ended()) {
    places_.Leave(character.start);
  } else {
    ++index_;
    StartCell(character.end);
  }
  return closes ? CellEdge::kCloses : CellEdge::kNone;
}

void TupleRow::StartCell(Offset start) {
  places_.Enter(start, header_, index_);
  deadline_ = start + kMaxItemUnits;
  has_value_ = false;
  last_ = 0;
}

}  // namespace commit_horizon
