// How a tool may echo a value: in a URL, in HTML, in JSON from Python or Go, or as bare digits.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace commit_horizon {

enum Echo : uint8_t {
  kAsItIs,
  kUrlComponent,
  kPercentEncoded,  // Also the marks that would end a Markdown link or a quoted string.
  kHtml,
  kAsciiJson,
  kHtmlSafeJson,
  kBareDigits,
};

// A bit for each echo that differs from the value, and one for the value itself.
uint32_t EchoesOf(std::u16string_view value);

// The result is the value itself, or stands in `room`.
std::u16string_view Spell(std::u16string_view value, Echo echo, std::u16string& room);

}  // namespace commit_horizon
