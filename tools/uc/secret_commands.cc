// secret set, ls and rm.
#include <istream>
#include <ostream>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "base/files.h"
#include "base/status.h"
#include "client/secrets.h"
#include "resolver/validate.h"
#include "tools/uc/commands.h"
#include "tools/uc/storage_json.h"

namespace uc::cli {
namespace {

struct SetSecretCommand {
  // Only the first is its name. Any other is likely to be a value, which no error may repeat.
  Words words;
  std::string file;
};

struct ListSecretsCommand {};

struct RemoveSecretsCommand {
  Words names;
};

absl::StatusOr<std::string> ReadValue(Session& session, const std::string& file) {
  if (!file.empty() && file != "-") return ReadFile(session.PathOf(file), kMaxSecretBytes);
  if (session.console().in_is_terminal) {
    return absl::InvalidArgumentError(
        "a value typed here would show on the screen; pipe it in, or give --file");
  }
  // One more, so that a value that is too long is refused and not cut.
  return session.ReadInput(kMaxSecretBytes + 1);
}

absl::StatusOr<ExitCode> Execute(Session& session, const SetSecretCommand& command) {
  const std::string& name = command.words.front();
  if (command.words.size() > 1 || name.find('=') != std::string::npos) {
    return absl::InvalidArgumentError(
        "a value cannot be an argument, which other users can see; pipe it in, or give --file");
  }
  UC_RETURN_IF_ERROR(ValidateSecretName(name));
  UC_ASSIGN_OR_RETURN(const std::string value, ReadValue(session, command.file));
  UC_RETURN_IF_ERROR(ValidateSecretValue(value));
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  UC_ASSIGN_OR_RETURN(const v1::SecretInfo info,
                      Secrets(*client).Set(name, value, session.cancellation()));
  std::ostream& out = session.console().out;
  out << "Set the secret " << name << " (" << Count(value.size(), "byte")
      << (value.ends_with('\n') ? ", the last a line break" : "") << ").\n";
  if (!info.used_by().empty())
    out << "Deploy to give it to " << Printable(absl::StrJoin(info.used_by(), ", ")) << ".\n";
  return kDone;
}

absl::StatusOr<ExitCode> Execute(Session& session, const ListSecretsCommand& /*command*/) {
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  UC_ASSIGN_OR_RETURN(const auto list, Secrets(*client).List(session.cancellation()));
  std::vector<Words> rows = {{"NAME", "SET", "USED BY"}};
  for (const v1::SecretInfo& secret : list.secrets()) {
    rows.push_back({secret.name(), FormatAge(secret.updated_at(), absl::Now()),
                    absl::StrJoin(secret.used_by(), ", ")});
  }
  session.console().out << (session.flags().json ? SecretsJson(list)
                                                 : FormatTable(rows, session.OutStyle()));
  return kDone;
}

absl::StatusOr<ExitCode> Execute(Session& session, const RemoveSecretsCommand& command) {
  for (const std::string& name : command.names) UC_RETURN_IF_ERROR(ValidateSecretName(name));
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  const std::string names = absl::StrJoin(command.names, ", ");
  UC_RETURN_IF_ERROR(session.Confirm(absl::StrCat("Remove ", names, " for good?")));
  UC_RETURN_IF_ERROR(Secrets(*client).Remove(command.names, session.cancellation()));
  session.console().out << "Removed " << names << ".\n";
  return kDone;
}

}  // namespace

void DeclareSecretCommands(Syntax group) {
  auto [set, set_command] =
      group.Command<SetSecretCommand>("set", "Keep a secret, read from standard input");
  set.Examples({"uc secret set db_password < password.txt"});
  set.Many("NAME", "", set_command.words, "Its name").Required();
  set.Name("-f,--file", "FILE", set_command.file, "Read the value from this file");

  group.Command<ListSecretsCommand>("ls", "List the secrets, without their values")
      .first.Examples({"uc secret ls"})
      .Format();

  auto [remove, remove_command] =
      group.Command<RemoveSecretsCommand>("rm", "Remove secrets that no service uses");
  remove.Examples({"uc secret rm db_password"});
  remove.Many("NAME", "", remove_command.names, "Their names").Required();
  remove.Yes();
}

}  // namespace uc::cli
