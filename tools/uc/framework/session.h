#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/client.h"
#include "tools/uc/framework/command.h"
#include "tools/uc/output/console.h"
#include "tools/uc/output/text.h"

namespace uc::cli {

// What the commands share: the user at the console, and the way to their cluster.
class Session {
 public:
  Session(const Console& console, CommonFlags flags, const Cancellation& cancellation);

  const Console& console() const { return console_; }
  // As typed; settings() has the environment's too.
  const CommonFlags& flags() const { return flags_; }
  const Settings& settings() const { return settings_; }
  const Cancellation& cancellation() const { return cancellation_; }

  Style OutStyle() const;
  Style ErrStyle() const;
  bool CanRedraw() const;

  // Chooses the cluster, once. The client connects at its first call.
  absl::StatusOr<Client*> Connect(const std::string& compose_context = "");

  // Leaves that choice for a context that the command has just made.
  absl::StatusOr<Client*> SwitchTo(const std::string& context);

  // A path as typed, made to work from any folder.
  std::string PathOf(const std::string& typed) const;

  // The next `bytes` of standard input, or fewer at its end. An interrupted or failed read is an
  // error, never an end.
  absl::StatusOr<std::string> ReadInput(size_t bytes);

  // For the failure of a change. If the change may have been made all the same, prints the error
  // with `advice` and gives kUnfinished; otherwise gives the error back.
  absl::StatusOr<ExitCode> Unfinished(const absl::Status& failure, const std::string& advice);

  // What Connect chose.
  const Target& target() const { return target_; }

  // Whether Confirm would put its question.
  bool WouldAsk() const;

  // OK for a yes, whether typed or given by -y. With no terminal to ask at, says what to pass.
  absl::Status Confirm(const std::string& question);

  // Has the user pick one of `choices` by its number. With no terminal, says to name the `noun`.
  absl::StatusOr<std::string> Pick(const std::string& noun, const std::vector<std::string>& choices,
                                   const std::string& current);

  // One line on what is being done now.
  void Progress(const std::string& step);

  // Whether a change has been confirmed.
  bool approved() const { return approved_; }

  // For an error that the command does not return.
  void PrintError(absl::string_view message);
  void Warn(const std::string& message);
  void Report(const google::protobuf::RepeatedPtrField<v1::Notice>& notices);

  // While one is set, it gets the warnings in place of stderr.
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
