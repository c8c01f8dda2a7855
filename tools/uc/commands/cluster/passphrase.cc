#include "tools/uc/commands/cluster/passphrase.h"

#include <termios.h>

#include <csignal>
#include <istream>

#include "base/files.h"
#include "tools/uc/framework/interrupts.h"

namespace uc::cli {
namespace {

constexpr size_t kMaxPassphraseBytes = 4096;

absl::StatusOr<std::string> CheckPassphrase(std::string text) {
  if (text.size() > kMaxPassphraseBytes) {
    return absl::InvalidArgumentError(
        absl::StrCat("the passphrase is longer than ", kMaxPassphraseBytes, " bytes"));
  }
  text.erase(text.find_last_not_of("\r\n") + 1);
  if (text.empty()) return absl::InvalidArgumentError("the passphrase is empty");
  return text;
}

}  // namespace

absl::StatusOr<std::string> ReadPassphrase(Session& session, const std::string& file) {
  if (file == "-" && session.console().in_is_terminal) return AskPassphrase(session, "Passphrase");
  absl::StatusOr<std::string> text = file == "-"
                                         ? session.ReadInput(kMaxPassphraseBytes + 1)
                                         : ReadFile(session.PathOf(file), kMaxPassphraseBytes);
  if (text.ok()) text = CheckPassphrase(*text);
  return Annotate(std::move(text), "--passphrase-file");
}

absl::StatusOr<std::string> AskPassphrase(Session& session, const std::string& prompt) {
  const Console& console = session.console();
  if (!console.in_is_terminal) {
    return absl::FailedPreconditionError(
        "there is no terminal to ask for the passphrase at; give --passphrase-file FILE");
  }
  termios before = {};
  const bool has_mode = tcgetattr(console.in_fd, &before) == 0;
  const auto restore = [&] {
    if (has_mode) tcsetattr(console.in_fd, TCSANOW, &before);
  };
  // Some signals end the program at once, so the terminal's echo is restored first.
  const Interrupts::Forward on_signal(console.interrupts, [&](int signal) {
    if (signal != SIGWINCH) restore();
    return false;
  });
  termios silent = before;
  silent.c_lflag &= ~static_cast<tcflag_t>(ECHO);
  if (has_mode && tcsetattr(console.in_fd, TCSANOW, &silent) != 0)
    return ErrnoError("the terminal");
  console.err << prompt << ": " << std::flush;
  std::string line;
  std::getline(console.in, line);
  restore();
  console.err << "\n";
  if (session.cancellation().cancelled()) return absl::CancelledError("interrupted");
  return CheckPassphrase(std::move(line));
}

}  // namespace uc::cli
