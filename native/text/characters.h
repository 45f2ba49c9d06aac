// Facts about characters, from the Unicode and HTML standards.
#pragma once

#include <array>
#include <string_view>

namespace commit_horizon {

constexpr bool IsDigit(char32_t rune) { return rune >= U'0' && rune <= U'9'; }
constexpr bool IsAsciiLetter(char32_t rune) {
  return (rune | 0x20) >= U'a' && (rune | 0x20) <= U'z';
}
constexpr bool IsAlphanumeric(char32_t rune) { return IsDigit(rune) || IsAsciiLetter(rune); }
constexpr bool IsAmong(char32_t rune, std::u32string_view set) {
  return set.find(rune) != set.npos;
}

constexpr bool IsBoxDrawing(char32_t rune) { return rune >= 0x2500 && rune < 0x2580; }

// -1 if it is no hexadecimal digit.
constexpr int HexValue(char32_t rune) {
  if (IsDigit(rune)) return static_cast<int>(rune - U'0');
  const char32_t lower = rune | 0x20;
  return lower >= U'a' && lower <= U'f' ? static_cast<int>(lower - U'a') + 10 : -1;
}

// By block of 16 characters, in the first two planes: whether one is a foreign digit or ignorable.
extern const std::array<bool, 0x2000> kUnusualBlocks;
inline bool MayBeUnusual(char32_t rune) { return rune >= 0x20000 || kUnusualBlocks[rune >> 4]; }

// The value of a decimal digit outside ASCII, or -1.
int ForeignDigitValue(char32_t rune);
// Unicode's Default_Ignorable_Code_Point.
bool IsIgnorable(char32_t rune);
// The character that HTML writes as `&name;`, or 0. Knows those that can be part of a value.
char32_t NamedCharacter(std::string_view name);

}  // namespace commit_horizon
