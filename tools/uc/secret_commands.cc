// secret set, ls, share and rm.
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
  std::string project;
};

struct ListSecretsCommand {};

struct RemoveSecretsCommand {
  Words names;
  std::string project;
};

struct ShareSecretCommand {
  std::string name;
  Words with_projects;
  std::string project;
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
                      Secrets(*client, command.project).Set(name, value, session.cancellation()));
  std::ostream& out = session.console().out;
  out << "Set the secret " << name << (info.projects().empty() ? "" : " of ")
      << Printable(absl::StrJoin(info.projects(), ", ")) << " (" << Count(value.size(), "byte")
      << (value.ends_with('\n') ? ", the last a line break" : "") << ").\n";
  if (!info.used_by().empty())
    out << "Deploy to give it to " << Printable(absl::StrJoin(info.used_by(), ", ")) << ".\n";
  return kDone;
}

absl::StatusOr<ExitCode> Execute(Session& session, const ListSecretsCommand& /*command*/) {
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  UC_ASSIGN_OR_RETURN(const auto list, Secrets(*client).List(session.cancellation()));
  std::vector<Words> rows = {{"NAME", "SET", "USED BY", "PROJECTS"}};
  for (const v1::SecretInfo& secret : list.secrets()) {
    rows.push_back({secret.name(), FormatAge(secret.updated_at(), absl::Now()),
                    absl::StrJoin(secret.used_by(), ", "), absl::StrJoin(secret.projects(), ", ")});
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
  UC_RETURN_IF_ERROR(
      Secrets(*client, command.project).Remove(command.names, session.cancellation()));
  session.console().out << "Removed " << names << ".\n";
  return kDone;
}

absl::StatusOr<ExitCode> Execute(Session& session, const ShareSecretCommand& command) {
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  UC_ASSIGN_OR_RETURN(const v1::SecretInfo info,
                      Secrets(*client, command.project)
                          .Share(command.name, command.with_projects, session.cancellation()));
  session.console().out << "This value of " << command.name << " is now for "
                        << Printable(absl::StrJoin(info.projects(), ", ")) << ".\n";
  return kDone;
}

}  // namespace

void DeclareSecretCommands(Syntax group) {
  auto [set, set_command] =
      group.Command<SetSecretCommand>("set", "Keep a secret, read from standard input");
  set.Examples({"uc secret set db_password < password.txt",
                "uc secret set db_password --project-name staging < other.txt"});
  set.Many("NAME", "", set_command.words, "Its name").Required();
  set.Name("-f,--file", "FILE", set_command.file, "Read the value from this file");
  set.Name("--project-name", "PROJECT", set_command.project, "The value is this project's own");

  group.Command<ListSecretsCommand>("ls", "List the secrets, without their values")
      .first.Examples({"uc secret ls"})
      .Format();

  auto [share, share_command] =
      group.Command<ShareSecretCommand>("share", "Let more projects deploy a secret's value");
  share.Examples({"uc secret share mail_key blog"});
  share.Name("NAME", "", share_command.name, "Its name").Required();
  share.Many("PROJECT", "", share_command.with_projects, "The projects that get it too").Required();
  share.Name("--project-name", "PROJECT", share_command.project, "Share this project's own value");

  auto [remove, remove_command] =
      group.Command<RemoveSecretsCommand>("rm", "Remove secrets that no service uses");
  remove.Examples({"uc secret rm db_password"});
  remove.Many("NAME", "", remove_command.names, "Their names").Required();
  remove.Name("--project-name", "PROJECT", remove_command.project, "Remove this project's own");
  remove.Yes();
}

}  // namespace uc::cli
