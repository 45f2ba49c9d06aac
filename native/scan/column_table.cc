#include "scan/column_table.h"

namespace commit_horizon {

void ColumnTable::Set(size_t state, uint8_t byte, uint16_t next) {
  if (stored_at_[byte] == 0) {
    uint16_t* const column = stored_.emplace_back(capacity_).data();
    for (int other = 0; other < kNoByte; ++other) {
      if (nfa_->byte_class(other) != nfa_->byte_class(byte)) continue;
      stored_at_[other] = static_cast<uint16_t>(stored_.size() - 1);
      columns_[other] = column;
    }
  }
  columns_[byte][state] = next;
  if (state == guess_) std::fill_n(columns_[byte], kFirstState, next);
}

void ColumnTable::GuessFrom(size_t state) {
  guess_ = state;
  for (std::vector<uint16_t>& column : stored_) column[kUnknown] = column[kSpecial] = column[state];
}

void ColumnTable::Resize(size_t capacity) {
  // An odd number of cache lines, so that the columns do not all compete for the same cache sets.
  constexpr size_t kPerCacheLine = 64 / sizeof(uint16_t);
  capacity_ = ((capacity + kPerCacheLine - 1) / kPerCacheLine | 1) * kPerCacheLine;
  for (std::vector<uint16_t>& column : stored_) {
    column.reserve(capacity_);
    column.resize(capacity_);
  }
  for (int byte = 0; byte < 256; ++byte) columns_[byte] = stored_[stored_at_[byte]].data();
}

}  // namespace commit_horizon
