#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <ostream>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/cancellation.h"
#include "client/client.h"
#include "client/settings.h"
#include "tools/uc/framework/exit_code.h"
#include "tools/uc/output/console.h"
#include "tools/uc/output/json.h"
#include "tools/uc/output/table.h"
#include "tools/uc/output/text.h"

namespace uc::cli {

// The flags that several commands have.
struct CommonFlags {
  Settings settings;
  bool yes = false;
  bool dry_run = false;
  bool json = false;
  bool show_values = false;
  // The rest are for commands that start a rollout.
  bool detach = false;
  bool skip_health = false;
  std::optional<absl::Duration> timeout;
};

// The usual advice after a change that may have been made only in part.
inline constexpr char kRunAgain[] = "Run the same command again to finish.";

// What a running command has to work with. A session holds the console and the common flags, prints
// results, warnings and questions in one style, and connects to the cluster on demand.
class Session {
 public:
  Session(const Console& console, CommonFlags flags, const Cancellation& cancellation);

  const Console& console() const { return console_; }
  // flags() has only what was typed; settings() also has what the environment sets.
  const CommonFlags& flags() const { return flags_; }
  const Settings& settings() const { return settings_; }
  const Cancellation& cancellation() const { return cancellation_; }

  std::ostream& out() const { return console_.out; }
  std::ostream& err() const { return console_.err; }
  // Returns whether the user asked for `--format json`.
  bool json() const { return flags_.json; }

  // Print and PrintTable write a command's result to stdout, as JSON or as text, whichever --format
  // asks for. The text ends with its own newline. For `expendable`, see FormatTable.
  void Print(const Json& value, const std::string& text);
  void PrintTable(const Json& value, const Table& rows, const Words& expendable = {});
  // Prints the value under --format json, and otherwise nothing.
  void PrintJson(const Json& value) { Print(value, ""); }
  // Prints what a command is about to do. Under JSON, stdout is kept for the result, so the text
  // goes to stderr, and only if a question is going to follow. Returns whether it printed.
  bool Preview(const std::function<std::string(const Style&)>& format);

  Style OutStyle() const;
  Style ErrStyle() const;
  bool TerminalIsDumb() const;
  // Returns whether stderr is a terminal on which lines can be redrawn.
  bool CanRedraw() const;

  // Chooses the cluster at the first call, and returns its client, which dials when it is first
  // used.
  absl::StatusOr<Client*> Connect(const std::string& compose_context = "");

  // Returns the client of a session that has connected.
  Client& client() const { return *client_; }
  // Connects to another context, which the command has just created.
  absl::StatusOr<Client*> SwitchTo(const std::string& context);

  // Returns a typed path as an absolute one.
  std::string PathOf(const std::string& typed) const;

  // Returns the next `bytes` of standard input, or fewer at its end. An interrupted or failed read
  // is an error, and is never taken for the end.
  absl::StatusOr<std::string> ReadInput(size_t bytes);

  // Handles the failure of a change. If the change may have been made anyway, it prints the error
  // with `advice` and returns kUnfinished. Otherwise it returns the error.
  absl::StatusOr<ExitCode> Unfinished(const absl::Status& failure,
                                      const std::string& advice = kRunAgain);
  // Prints the error of a command that has already changed something, and returns kUnfinished.
  ExitCode PartlyDone(absl::string_view message, const std::string& advice = "");

  // Returns the cluster that Connect chose.
  const Target& target() const { return target_; }

  // Returns whether Confirm would ask its question.
  bool WouldAsk() const;
  // Prints the prompt, and returns the answer in lower case, or nothing at the end of the input.
  std::optional<std::string> Prompt(const std::string& prompt);

  // Returns OK for a yes, whether typed or given by -y. With no terminal, the error says to pass
  // -y.
  absl::Status Confirm(const std::string& question);

  // Lets the user pick one of `choices` by number. With no terminal, the error says to name the
  // `noun`.
  absl::StatusOr<std::string> Pick(const std::string& noun, const std::vector<std::string>& choices,
                                   const std::string& current);

  // Prints one line on stderr about what is being done now.
  void Progress(const std::string& step);

  // Returns whether the user has confirmed a change.
  bool approved() const { return approved_; }

  // Prints an error that the command does not return.
  void PrintError(absl::string_view message);
  void Warn(const std::string& message);
  void Report(const google::protobuf::RepeatedPtrField<v1::Notice>& notices);

  // While a sink is set, warnings go to it instead of stderr.
  void DivertWarnings(std::function<void(const std::string& lines)> sink);

 private:
  Style StyleFor(bool terminal) const;
  absl::StatusOr<bool> ConfirmedInAdvance() const;

  const Console& console_;
  CommonFlags flags_;
  Settings settings_;
  const Cancellation& cancellation_;
  std::function<void(const std::string&)> warning_sink_;
  bool approved_ = false;
  Target target_;
  std::unique_ptr<Client> client_;
};

}  // namespace uc::cli
