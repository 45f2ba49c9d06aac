// Whether a live start has come so far that its text must not leave if it ends there.
//
// Most held text is only a word that an address could start with. What tells the start of a value
// from that is how much nearer to a match it has brought its pattern, and how much of it the
// pattern had left open. A fixed prefix gives nothing away, and a word in a loop gains nothing.
#pragma once

#include <span>

#include "scan/engine.h"

namespace commit_horizon {

// `waiting` is where one pattern stands after the text in `range`.
bool IsFarIntoMatch(Engine& engine, std::span<const InstructionId> waiting, bool has_matched,
                    const Reading& text, Range range);

}  // namespace commit_horizon
