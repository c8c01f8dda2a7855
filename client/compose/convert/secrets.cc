#include "client/compose/convert/secrets.h"

#include <sys/stat.h>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "base/files.h"
#include "base/spelling.h"
#include "client/compose/convert/local_paths.h"
#include "client/compose/load/merge.h"
#include "client/compose/text/scalars.h"
#include "resolver/http_options.h"
#include "resolver/quote.h"

namespace uc::compose {
namespace {

using Kind = Node::Kind;

constexpr size_t kMaxGrantedFileBytes = 1 << 20;

std::optional<SecretCommand> CommandOf(const Field& secret) {
  const bool has_driver = secret->Has("driver");
  const Field text = has_driver ? secret.At("driver_opts").At("command") : secret.At("x-command");
  if (has_driver && (secret->At("driver").text != "exec" || text->IsEmpty())) {
    secret.At("driver").Error(
        "the only one is `exec`, with `driver_opts.command`; or write `x-command`");
    return std::nullopt;
  }
  const std::optional<CommandWords> command = SplitCommand(text->text);
  if (!command || command->words.empty() || command->truncated) {
    text.Error("expected one command, with its quotes closed. No shell runs it: for ; & | < or >, ",
               "write sh -c '...'");
    return std::nullopt;
  }
  return SecretCommand{command->words, text->context->folder, text->context->variables};
}

// Returns a config or a secret with its name and content. If the content comes later, from the
// cluster or a command, the file is marked as external.
v1::File ReadContent(const Field& declared, const std::string& key, Conversion& shared) {
  v1::File file;
  file.set_name(key);
  if (declared->HasError()) return file;
  if (declared->At("external").IsTrue()) {
    file.set_name(declared->At("name").text);
    file.set_external(true);
  } else if (declared->Has("driver") || declared->Has("x-command")) {
    if (auto command = CommandOf(declared)) shared.secret_commands[key] = *std::move(command);
    file.set_name(kCommandPrefix + key);
    file.set_external(true);
  } else if (shared.inputs == LocalInputs::kLeftUnread) {
    return file;
  } else if (const Field path = declared.At("file"); path.Is(Kind::kScalar)) {
    const absl::StatusOr<std::string> content = ReadFile(path->text, kMaxGrantedFileBytes);
    if (!content.ok()) path.Error("cannot read ", content.status().message());
    file.set_content(content.value_or(""));
  } else if (const Field variable = declared.At("environment"); variable.Is(Kind::kScalar)) {
    const std::string* value = Lookup({&variable->context->variables}, variable->text);
    if (value == nullptr)
      variable.Error("the variable ", QuoteInput(variable->text), " is not set");
    file.set_content(value == nullptr ? "" : *value);
  } else {
    file.set_content(declared->At("content").text);
  }
  return file;
}

uint32_t ReadId(const Field& field) {
  const std::optional<int64_t> id = field->IsEmpty() ? 0 : ParseInteger(field->text);
  if (id >= 0 && id <= INT32_MAX) return id.value_or(0);
  field.Error("expected a number, not ", QuoteInput(field->text));
  return 0;
}

void ReadGrant(const Field& grant, bool secret, ServiceDraft& service) {
  const std::string& key = grant->At("source").text;
  const Field declared = service.project().Resource(secret ? "secrets" : "configs", key);
  const std::string target = secret ? TargetOfSecret(grant.node()) : TargetOfConfig(grant.node());
  // The undeclared name is already reported.
  if (declared.Is(Kind::kNull)) return;
  struct stat info = {};
  const bool is_file =
      !declared->At("external").IsTrue() && stat(declared->At("file").text.c_str(), &info) == 0;
  // Docker Compose mounts a config's path, so a folder works there too.
  if (is_file && S_ISDIR(info.st_mode) && !secret) {
    v1::Mount& mount = *service.container().add_mounts();
    mount.set_target(target);
    mount.set_read_only(true);
    return MountLocalPath(grant, declared->At("file"), service, mount);
  }
  v1::File& file = *service.container().add_files() = ReadContent(declared, key, service.shared);
  file.set_secret(secret);
  file.set_target(target);
  file.set_uid(ReadId(grant.At("uid")));
  file.set_gid(ReadId(grant.At("gid")));
  if (const std::optional<int64_t> mode = ParseFileMode(grant->At("mode").text, false)) {
    file.set_mode(*mode);
  } else if (is_file && !secret && (info.st_mode & S_IXUSR) != 0) {
    file.set_mode(0555);
  }
}

}  // namespace

void ReadConfigs(const Field& field, ServiceDraft& service) {
  for (const Field& grant : field.Items()) ReadGrant(grant, false, service);
}

void ReadSecrets(const Field& field, ServiceDraft& service) {
  for (const Field& grant : field.Items()) ReadGrant(grant, true, service);
}

void ReadEnvironment(const Field& field, ServiceDraft& service) {
  ReadValues(field, service, *service.container().mutable_environment(),
             *service.container().mutable_secret_environment());
}

void ReadLoggingOptions(const Field& field, ServiceDraft& service) {
  v1::Logging& logging = *service.container().mutable_logging();
  ReadValues(field, service, *logging.mutable_options(), *logging.mutable_secret_options());
}

void ReadBasicAuth(const Field& field, ServiceDraft& service) {
  const std::string& key = field->text;
  const Field declared = service.project().Resource("secrets", key);
  // The undeclared name is already reported.
  if (declared.Is(Kind::kNull)) return;
  const int errors_before = field.diagnostics().error_count();
  const v1::File file = ReadContent(declared, key, service.shared);
  if (declared->HasError() || field.diagnostics().error_count() > errors_before) return;
  v1::HttpOptions::BasicAuth& auth = *service.spec.mutable_http()->mutable_basic_auth();
  if (file.external() || service.shared.inputs == LocalInputs::kLeftUnread) {
    auth.set_secret(file.name());
  } else if (const auto users = ParseBasicAuthUsers(file.content()); users.ok()) {
    auth.set_users(absl::StrJoin(*users, "\n"));
  } else {
    field.Error("the secret ", key, ": ", users.status().message());
  }
}

void ReadValues(const Field& map, ServiceDraft& service, TextMap& values, TextMap& secrets) {
  Conversion& shared = service.shared;
  for (const auto& [name, node] : map->entries) {
    if (name.empty() || absl::StrContains(name, '=')) {
      map.At(name).Error("a name cannot be empty or hold `=`");
    }
    const std::string* text =
        node.kind == Kind::kNull ? Lookup({&node.context->variables}, name) : &node.text;
    if (text == nullptr) continue;
    if (!absl::StartsWith(*text, kSecretScheme)) {
      values[name] = *text;
      continue;
    }
    service.spec.mutable_inline_secrets()->add_names(name);
    const std::string key = text->substr(kSecretScheme.size());
    const Field declared = shared.project.Resource("secrets", key);
    if (declared.Is(Kind::kNull)) {
      map.At(name).Error(QuoteInput(key), " is not declared under the top-level `secrets`",
                         DidYouMean(key, shared.project.root.At("secrets").Keys()));
    } else if (const v1::File file = ReadContent(declared, key, shared); file.external()) {
      secrets[name] = file.name();
    } else {
      values[name] = file.content();
    }
  }
}

}  // namespace uc::compose
