#pragma once

#include <functional>
#include <iosfwd>
#include <string>

#include "client/settings.h"

namespace uc::cli {

class Interrupts;

struct ScreenSize {
  size_t columns = 80;
  size_t rows = 24;
};

// All that the command line takes from its process.
struct Console {
  std::istream& in;
  // For results.
  std::ostream& out;
  // For questions, progress, warnings and errors.
  std::ostream& err;
  bool in_is_terminal = false;
  bool out_is_terminal = false;
  bool err_is_terminal = false;
  // Of the terminal at `err`, or else at `out`, as it is now.
  std::function<ScreenSize()> screen_size = [] { return ScreenSize(); };
  Environment environment;
  std::string working_folder = ".";
  // See Settings::local_socket.
  std::string local_socket;
  // The descriptor behind `err`, for the programs that a command runs; -1 drops their output.
  int err_fd = -1;
  // With none, Ctrl-C always cancels the command.
  Interrupts* interrupts = nullptr;
  // The descriptor behind `in`, for its terminal and for reading it on another thread; or -1.
  int in_fd = -1;
};

}  // namespace uc::cli
