#include "tools/uc/framework/session.h"

#include <algorithm>
#include <filesystem>
#include <istream>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status.h"
#include "resolver/notice.h"

namespace uc::cli {

Session::Session(const Console& console, CommonFlags flags, const Cancellation& cancellation)
    : console_(console),
      flags_(std::move(flags)),
      settings_(WithEnvironment(flags_.settings, console.environment)),
      cancellation_(cancellation) {
  settings_.local_socket = console.local_socket;
}

void Session::Print(const Json& value, const std::string& text) {
  console_.out << (json() ? JsonText(value) : text) << std::flush;
}

void Session::PrintTable(const Json& value, const Table& rows, const Words& expendable) {
  Print(value, FormatTable(rows, OutStyle(), expendable));
}

bool Session::Preview(const std::function<std::string(const Style&)>& format) {
  if (json() && (flags_.dry_run || !WouldAsk())) return false;
  (json() ? err() : out()) << format(json() ? ErrStyle() : OutStyle()) << std::flush;
  return true;
}

bool Session::TerminalIsDumb() const { return console_.Variable("TERM") == "dumb"; }

Style Session::OutStyle() const { return StyleFor(console_.out_is_terminal); }

Style Session::ErrStyle() const { return StyleFor(console_.err_is_terminal); }

bool Session::CanRedraw() const { return console_.err_is_terminal && !TerminalIsDumb(); }

Style Session::StyleFor(bool terminal) const {
  return {.color = terminal && !TerminalIsDumb() && console_.Variable("NO_COLOR").empty(),
          .short_digests = terminal,
          .columns = terminal ? console_.screen_size().columns : 0};
}

absl::StatusOr<Client*> Session::Connect(const std::string& compose_context) {
  if (client_ != nullptr) return client_.get();
  UC_ASSIGN_OR_RETURN(target_, ChooseTarget(settings_, compose_context));
  client_ = std::make_unique<Client>(
      ClientOptions{.connections = target_.connections,
                    .on_warning = [this](const std::string& message) { Warn(message); }});
  return client_.get();
}

absl::StatusOr<Client*> Session::SwitchTo(const std::string& context) {
  client_ = nullptr;
  settings_.connect.clear();
  settings_.context = context;
  return Connect();
}

std::string Session::PathOf(const std::string& typed) const {
  return (std::filesystem::absolute(console_.working_folder) / typed).lexically_normal();
}

absl::StatusOr<std::string> Session::ReadInput(size_t bytes) {
  constexpr size_t kStep = 64 << 10;
  std::string text;
  while (text.size() < bytes && console_.in.good()) {
    const size_t had = text.size();
    text.resize(std::min(bytes, had + kStep));
    console_.in.read(text.data() + had, static_cast<std::streamsize>(text.size() - had));
    text.resize(had + console_.in.gcount());
  }
  if (cancellation_.cancelled()) return absl::CancelledError("interrupted");
  if (console_.in.bad()) return absl::DataLossError("standard input could not be read");
  return text;
}

absl::StatusOr<ExitCode> Session::Unfinished(const absl::Status& failure,
                                             const std::string& advice) {
  if (!IsTransient(failure) && !absl::IsCancelled(failure)) return failure;
  return PartlyDone(failure.message(), advice);
}

ExitCode Session::PartlyDone(absl::string_view message, const std::string& advice) {
  PrintError(absl::StrCat(message, "\n", advice));
  return kUnfinished;
}

absl::StatusOr<bool> Session::ConfirmedInAdvance() const {
  if (flags_.yes) return true;
  const std::string value = SettingFromEnvironment(console_.environment, "AUTO_CONFIRM");
  bool confirmed = false;
  if (value.empty() || absl::SimpleAtob(value, &confirmed)) return confirmed;
  return absl::InvalidArgumentError(absl::StrCat("UC_AUTO_CONFIRM (or UNCLOUD_AUTO_CONFIRM) is \"",
                                                 value, "\"; it must be true or false"));
}

bool Session::WouldAsk() const {
  return console_.in_is_terminal && !ConfirmedInAdvance().value_or(true);
}

std::optional<std::string> Session::Prompt(const std::string& prompt) {
  console_.out << std::flush;
  console_.err << prompt << std::flush;
  std::string answer;
  if (std::getline(console_.in, answer))
    return absl::AsciiStrToLower(absl::StripAsciiWhitespace(answer));
  console_.err << "\n";
  return std::nullopt;
}

absl::Status Session::Confirm(const std::string& question) {
  UC_ASSIGN_OR_RETURN(approved_, ConfirmedInAdvance());
  if (approved_) return absl::OkStatus();
  if (!console_.in_is_terminal) {
    return absl::FailedPreconditionError(
        "nothing was changed, because there is no terminal to confirm at; pass -y to go ahead");
  }
  const std::string answer = Prompt(Printable(question) + " [y/N] ").value_or("");
  approved_ = answer == "y" || answer == "yes";
  if (approved_) return absl::OkStatus();
  return absl::CancelledError("not confirmed; nothing was changed");
}

absl::StatusOr<std::string> Session::Pick(const std::string& noun,
                                          const std::vector<std::string>& choices,
                                          const std::string& current) {
  if (!console_.in_is_terminal) {
    return absl::FailedPreconditionError(absl::StrCat("there is no terminal to pick at; name a ",
                                                      noun, ": ", absl::StrJoin(choices, ", ")));
  }
  for (size_t i = 0; i < choices.size(); ++i) {
    console_.err << (choices[i] == current ? "* " : "  ") << i + 1 << ") " << Printable(choices[i])
                 << "\n";
  }
  while (true) {
    const std::string answer =
        Prompt(absl::StrCat("Which ", noun, "? [1-", choices.size(), "] ")).value_or("");
    if (answer.empty()) return absl::CancelledError("none was picked; nothing was changed");
    size_t number = 0;
    if (absl::SimpleAtoi(answer, &number) && number >= 1 && number <= choices.size()) {
      return choices[number - 1];
    }
  }
}

void Session::Progress(const std::string& step) {
  console_.out << std::flush;
  console_.err << Printable(step) << "\n" << std::flush;
}

void Session::PrintError(absl::string_view message) {
  console_.out << std::flush;
  console_.err << ErrStyle().Paint(Color::kRed, "Error:") << " " << PrintableLines(message)
               << std::flush;
}

void Session::Warn(const std::string& message) {
  const std::string line =
      FormatNotice(MakeNotice(v1::Notice::LEVEL_WARNING, "", message), ErrStyle());
  if (warning_sink_) {
    warning_sink_(line);
  } else {
    console_.err << line << std::flush;
  }
}

void Session::Report(const google::protobuf::RepeatedPtrField<v1::Notice>& notices) {
  console_.out << std::flush;
  for (const v1::Notice& notice : notices) console_.err << FormatNotice(notice, ErrStyle());
}

void Session::DivertWarnings(std::function<void(const std::string&)> sink) {
  warning_sink_ = std::move(sink);
}

}  // namespace uc::cli
