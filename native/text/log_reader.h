// Reads what a log or `git blame` puts before each line, and the mark of a comment.
#pragma once

#include "text/prefix_reader.h"

namespace commit_horizon {

class LogReader : public PrefixReader {
 public:
  using PrefixReader::PrefixReader;

 protected:
  // Each moves past its prefix and the space after that, or not at all.
  bool ReadLog();
  bool ReadComment();

  // The log starts with a service, a commit or a tag, in a form that no list of values has.
  bool starts_with_source_ = false;

 private:
  // Takes the space after a part that `is_read`. If there is none, it goes back to `start`.
  bool EndPart(bool is_read, Offset start);
  // As Take, but 9 stands for a digit and x for a letter.
  bool TakeLike(std::u32string_view form);

  bool ReadTime();
  bool ReadSyslog();
  bool ReadService();
  bool ReadBuildStep();
  bool ReadBlame();
  bool ReadJobStep();
  bool ReadFailure();
  bool ReadTag();
  bool ReadFields();
  bool ReadLevel();
};

}  // namespace commit_horizon
