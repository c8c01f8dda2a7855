// `uc secret set` stores a secret, which it reads from standard input or from a file.
#include "base/files.h"
#include "client/secrets.h"
#include "resolver/validate.h"
#include "tools/uc/framework/command.h"

namespace uc::cli {
namespace {

struct SecretSetFlags {
  // The first word is the secret's name. Any other is probably a value, which no error may repeat.
  Words words;
  std::string file;
  std::string project;
};

absl::StatusOr<std::string> ReadValue(Session& session, const std::string& file) {
  if (!file.empty() && file != "-") return ReadFile(session.PathOf(file), kMaxSecretBytes);
  if (session.console().in_is_terminal) {
    return absl::InvalidArgumentError(
        "a value typed here would show on the screen; pipe it in, or give --file");
  }
  // One byte more is read, so that a value that is too long is refused instead of cut.
  return session.ReadInput(kMaxSecretBytes + 1);
}

absl::StatusOr<ExitCode> RunSecretSet(Session& session, const SecretSetFlags& flags) {
  const std::string& name = flags.words.front();
  if (flags.words.size() > 1 || name.find('=') != std::string::npos) {
    return absl::InvalidArgumentError(
        "a value cannot be an argument, which other users can see; pipe it in, or give --file");
  }
  UC_RETURN_IF_ERROR(ValidateSecretName(name));
  UC_ASSIGN_OR_RETURN(const std::string value, ReadValue(session, flags.file));
  UC_RETURN_IF_ERROR(ValidateSecretValue(value));
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  UC_ASSIGN_OR_RETURN(const v1::SecretInfo info,
                      Secrets(*client, flags.project).Set(name, value, session.cancellation()));
  session.out() << "Set the secret " << name << (info.projects().empty() ? "" : " of ")
                << Printable(absl::StrJoin(info.projects(), ", ")) << " ("
                << Count(value.size(), "byte")
                << (value.ends_with('\n') ? ", the last a line break" : "") << ").\n";
  if (!info.used_by().empty())
    session.out() << "Deploy to give it to " << Printable(absl::StrJoin(info.used_by(), ", "))
                  << ".\n";
  return kDone;
}

}  // namespace

void DeclareSecretSet(Syntax parent) {
  auto [command, flags] =
      parent.Command("set", "Keep a secret, read from standard input", RunSecretSet);
  command.Examples({"uc secret set db_password < password.txt",
                    "uc secret set db_password --project-name staging < other.txt"});
  command.Many("NAME", "", flags.words, "Its name").Required().Completes(NameKind::kSecret);
  command.Name("-f,--file", "FILE", flags.file, "Read the value from this file");
  command.Name("--project-name", "PROJECT", flags.project, "The value is this project's own");
}

}  // namespace uc::cli
