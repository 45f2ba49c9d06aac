#include "tables/header.h"

#include <algorithm>
#include <utility>

#include "near_search.h"

namespace commit_horizon {

Column Column::Named(std::u16string name) {
  constexpr std::u16string_view kAround = u" \t\r\n\"'*`:";
  name.erase(name.find_last_not_of(kAround) + 1);
  name.erase(0, name.find_first_not_of(kAround));
  if (name.size() > kMaxNameUnits) name.erase(0, name.size() - kMaxNameUnits);
  return {std::move(name), std::nullopt};
}

bool Header::Ask(const Column& column) const {
  constexpr int kMostSpaces = 2;
  // A part of a sentence.
  if (is_loose && std::count(column.name.begin(), column.name.end(), u' ') > kMostSpaces) {
    return column.is_label.emplace(false);
  }
  return column.is_label.emplace(labels != nullptr && !column.name.empty() &&
                                 labels->IsLabel(column.name));
}

bool Header::HasLabel() const {
  if (has_label) return *has_label;
  bool found = false;
  for (size_t index = 0; index < columns.size(); ++index) found |= IsLabel(index);
  return has_label.emplace(found);
}

const Place* Places::At(Offset offset) const {
  const auto after = NearPartitionPoint(
      list_, latest_, [offset](const Place& each) { return each.start <= offset; });
  return after != list_.begin() && after[-1].header != nullptr ? &after[-1] : nullptr;
}

void Places::Forget(Offset offset) {
  if (list_.empty()) return;
  const Place* const current = At(offset);
  std::erase_if(list_, [from = current != nullptr ? current->start : offset + 1](
                           const Place& each) { return each.start < from; });
  if (list_.size() * 8 < list_.capacity()) list_.shrink_to_fit();
}

size_t Places::memory() const {
  // Each place may keep a column of an earlier header alive.
  return list_.capacity() * sizeof(Place) + list_.size() * (sizeof(Column) + Column::kMaxNameUnits);
}

}  // namespace commit_horizon
