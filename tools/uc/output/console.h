#pragma once

#include <functional>
#include <iosfwd>
#include <ostream>
#include <string>

#include "client/settings.h"

namespace uc::cli {

class Interrupts;

struct ScreenSize {
  size_t columns = 80;
  size_t rows = 24;
};

// Everything that the command line takes from its process. main.cc fills it with the real streams,
// and tests fill it with strings.
struct Console {
  // Returns the variable's value, which is empty if it is not set.
  std::string Variable(const std::string& name) const {
    return environment.contains(name) ? environment.at(name) : "";
  }

  std::istream& in;
  // Results go to `out`.
  std::ostream& out;
  // Questions, progress, warnings and errors go to `err`.
  std::ostream& err;
  bool in_is_terminal = false;
  bool out_is_terminal = false;
  bool err_is_terminal = false;
  // Returns the current size of the terminal at `err`, or else at `out`.
  std::function<ScreenSize()> screen_size = [] { return ScreenSize(); };
  Environment environment;
  std::string working_folder = ".";
  // See Settings::local_socket.
  std::string local_socket;
  // The descriptor behind `err`, for the programs that a command runs; -1 drops their output.
  int err_fd = -1;
  // If this is null, Ctrl-C always cancels the whole command.
  Interrupts* interrupts = nullptr;
  // The descriptor behind `in`, or -1. It serves to set the terminal's mode, and to read on another
  // thread.
  int in_fd = -1;
};

}  // namespace uc::cli
