// Facts about characters, from the Unicode and HTML standards.
#pragma once

#include <array>
#include <string_view>

namespace commit_horizon {

constexpr char32_t kEscape = 0x1B;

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

// The ASCII character that a typographic one stands for, or the character itself.
constexpr char32_t Fold(char32_t rune) {
  if (rune < 0x660) return rune == 0xA0 ? U' ' : rune;
  // Arabic-Indic digits, and their Persian forms.
  if (rune <= 0x669 || (rune >= 0x6F0 && rune <= 0x6F9)) return U'0' + (rune & 0xF);
  if (rune < 0x2000) return rune;
  if (rune <= 0x200A || rune == 0x202F || rune == 0x205F || rune == 0x3000) return U' ';
  if ((rune >= 0x2010 && rune <= 0x2013) || rune == 0x2212) return U'-';
  if (rune >= 0xFF01 && rune <= 0xFF5E) return rune - 0xFEE0;
  return rune;
}

constexpr bool IsHighSurrogate(char32_t rune) { return rune >= 0xD800 && rune < 0xDC00; }
constexpr bool IsLowSurrogate(char32_t rune) { return rune >= 0xDC00 && rune < 0xE000; }

// By block of 16 UTF-16 units: whether all of it is sure to pass IsPlainWide.
extern const std::array<bool, 0x1000> kPlainBlocks;
// True for most of what lies outside ASCII: one unit that is seen as it is written.
inline bool IsPlainWide(char16_t unit) {
  return kPlainBlocks[unit >> 4] || (unit >= 0x80 && !IsHighSurrogate(unit) && Fold(unit) == unit &&
                                     !MayBeUnusual(unit) && !IsBoxDrawing(unit));
}

// The value of a decimal digit outside ASCII, or -1.
int ForeignDigitValue(char32_t rune);
// Unicode's Default_Ignorable_Code_Point.
bool IsIgnorable(char32_t rune);
// The character that HTML writes as `&name;`, or 0. Knows those that can be part of a value.
char32_t NamedCharacter(std::string_view name);

}  // namespace commit_horizon
