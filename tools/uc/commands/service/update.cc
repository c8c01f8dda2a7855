// `uc service update` changes a running service without a Compose file.
#include "base/utf8.h"
#include "resolver/image_reference.h"
#include "resolver/validate.h"
#include "tools/uc/commands/project/change.h"
#include "tools/uc/commands/service/patch.h"
#include "tools/uc/framework/command.h"

namespace uc::cli {
namespace {

using Edits = v1::ServicePatch::Edits;

// The flags that edit the environment, or the log driver's options.
struct EditFlags {
  Words plain;
  Words empty;
  Words secret;
};

struct ServiceUpdateFlags {
  PatchFlags patch;
  std::string image;
  EditFlags environment;
  EditFlags log;
  std::optional<std::string> log_driver;
  std::optional<std::string> user;
  uint64_t from_revision = 0;
  bool pull = false;
  bool force = false;
};

// Reads KEY=VALUE words, of which the last for a key wins. With `local`, a KEY alone takes its
// value from there. No error repeats a word, because it may hold a password.
absl::Status ReadEdits(const std::string& flag, const Words& words, const Environment* local,
                       Edits& edits) {
  for (const std::string& word : words) {
    const size_t equals = word.find('=');
    const std::string key = word.substr(0, equals);
    const bool inherited = equals == std::string::npos && local != nullptr && local->contains(key);
    if (key.empty() || (equals == std::string::npos && !inherited)) {
      return absl::InvalidArgumentError(
          absl::StrCat(flag, ": give KEY=VALUE, or KEY= to remove it",
                       local == nullptr ? "" : "; KEY alone must be set in your environment"));
    }
    const std::string value = inherited ? local->at(key) : word.substr(equals + 1);
    if (!IsValidUtf8(value)) return absl::InvalidArgumentError(flag + ": not valid UTF-8");
    edits.mutable_set()->erase(key);
    if (value.empty() && !inherited) {
      edits.add_remove(key);
    } else {
      (*edits.mutable_set())[key] = value;
    }
  }
  return absl::OkStatus();
}

absl::Status ReadSettings(const EditFlags& settings, const std::string& plain_flag,
                          const std::string& secret_flag, const Environment* local, Edits& plain,
                          Edits& secret) {
  UC_RETURN_IF_ERROR(ReadEdits(plain_flag, settings.plain, local, plain));
  UC_RETURN_IF_ERROR(ReadEdits(secret_flag, settings.secret, nullptr, secret));
  for (const std::string& key : settings.empty) {
    if (key.empty() || key.find('=') != std::string::npos)
      return absl::InvalidArgumentError(plain_flag + "-empty: give only a key");
    // Looking the key up sets it to the empty text, unless it has a value.
    if ((*plain.mutable_set())[key].empty()) continue;
    return absl::InvalidArgumentError(
        absl::StrCat(plain_flag, "-empty: ", QuoteInput(key), " is given a value by ", plain_flag));
  }
  for (const auto& [key, name] : secret.set()) {
    if (ValidateSecretName(name).ok()) continue;
    return absl::InvalidArgumentError(
        absl::StrCat(secret_flag, " ", QuoteInput(key),
                     ": give the name of a secret; `uc secret ls` lists them"));
  }
  return absl::OkStatus();
}

absl::StatusOr<v1::ServicePatch> PatchOf(const ServiceUpdateFlags& flags,
                                         const Environment& local) {
  UC_ASSIGN_OR_RETURN(v1::ServicePatch patch, NewPatch(flags.patch));
  patch.set_from_revision(flags.from_revision);
  if (!flags.image.empty()) {
    UC_RETURN_IF_ERROR(Annotate(ImageReference::Parse(flags.image).status(), "--image"));
    patch.set_image(flags.image);
  } else if (flags.pull) {
    return absl::InvalidArgumentError("--pull needs --image");
  }
  if (flags.log_driver) patch.set_log_driver(*flags.log_driver);
  if (flags.user) patch.set_user(*flags.user);
  UC_RETURN_IF_ERROR(ReadSettings(flags.environment, "--env", "--secret", &local,
                                  *patch.mutable_environment(),
                                  *patch.mutable_secret_environment()));
  UC_RETURN_IF_ERROR(ReadSettings(flags.log, "--log-opt", "--log-secret", nullptr,
                                  *patch.mutable_log_options(),
                                  *patch.mutable_log_secret_options()));
  return patch;
}

absl::StatusOr<ExitCode> RunServiceUpdate(Session& session, const ServiceUpdateFlags& flags) {
  UC_ASSIGN_OR_RETURN(const v1::ServicePatch patch, PatchOf(flags, session.console().environment));
  ChangeOptions options = ChangeOptionsOf(session, "update", flags.pull);
  options.force = flags.force;
  return ApplyPatch(session, flags.patch, patch, options);
}

}  // namespace

void DeclareServiceUpdate(Syntax parent) {
  auto [command, flags] =
      parent.Command("update", "Change a running service, with no Compose file", RunServiceUpdate);
  command.Examples({"uc service update web --image shop/web:2",
                    "uc service update web -e LOG_LEVEL=debug --if-revision 7"});
  DeclarePatchFlags(command, flags.patch);
  command.Name("--image", "IMAGE", flags.image, "Its image");
  command.Flag("--pull", flags.pull, "Ask the registry for that image, even if it has a pin");
  command.List("-e,--env", "KEY=VALUE", flags.environment.plain, "Set a variable; KEY= removes it");
  command.List("--env-empty", "KEY", flags.environment.empty, "Set a variable to the empty text");
  command.List("--secret", "KEY=NAME", flags.environment.secret,
               "Set a variable to a secret of the cluster; KEY= removes it");
  command.Text("--log-driver", "NAME", flags.log_driver, "\"\" for the engine's own");
  command.List("--log-opt", "KEY=VALUE", flags.log.plain, "Set its option; KEY= removes it");
  command.List("--log-opt-empty", "KEY", flags.log.empty, "Set its option to the empty text");
  command.List("--log-secret", "KEY=NAME", flags.log.secret,
               "Set its option to a secret of the cluster; KEY= removes it");
  command.Text("-u,--user", "USER[:GROUP]", flags.user,
               "The container's user; \"\" for the image's");
  command.Number("--replicas", flags.patch.replicas, "How many containers");
  command.Revision("--from-revision", flags.from_revision,
                   "Patch the service as this revision had it");
  command.Flag("--force", flags.force, "Replace the containers even if nothing has changed");
}

}  // namespace uc::cli
