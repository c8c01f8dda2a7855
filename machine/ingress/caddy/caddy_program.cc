#include "machine/ingress/caddy/caddy_program.h"

#include <algorithm>
#include <cstdlib>
#include <nlohmann/json.hpp>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "base/crypto.h"
#include "base/files.h"
#include "base/status.h"
#include "base/subprocess.h"
#include "machine/ingress/caddy/upstreams.h"
#include "machine/ingress/snippets/template.h"
#include "resolver/global_options.h"

namespace uc::caddy {
namespace {

constexpr absl::Duration kTimeout = absl::Seconds(15);
constexpr size_t kMaxReasonBytes = 1000;

absl::Status CheckInstalled() {
  const absl::StatusOr<std::string> path = FindProgram(CaddyProgram::Path());
  if (path.ok() && PathExists(*path)) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat(
      "snippets need Caddy 2.6 or later, and the machine has no ", CaddyProgram::Path(),
      "; install it with: apt-get install caddy && systemctl disable --now caddy"));
}

// Returns the reason for a failure. Caddy prints it after the lines of its log, or as the last such
// line.
std::string ReasonIn(absl::string_view output) {
  if (const size_t at = output.rfind("Error: "); at != absl::string_view::npos) {
    return std::string(absl::StripAsciiWhitespace(output.substr(at + 7)));
  }
  const std::vector<std::string> lines = absl::StrSplit(output, '\n', absl::SkipWhitespace());
  if (lines.empty()) return "Caddy gives no reason";
  const nlohmann::json entry = nlohmann::json::parse(lines.back(), nullptr, false);
  return entry.contains("msg") && entry["msg"].is_string() ? entry["msg"].get<std::string>()
                                                           : lines.back();
}

}  // namespace

std::string CaddyProgram::Path() {
  const char* chosen = std::getenv("UC_CADDY");
  return chosen != nullptr && *chosen != '\0' ? chosen : "caddy";
}

std::map<std::string, std::string> CaddyProgram::Environment() const {
  return {{"HOME", home_},
          {"XDG_CONFIG_HOME", home_},
          {"XDG_DATA_HOME", home_},
          // Replicas are reached directly, whatever proxy the host uses.
          {"NO_PROXY", "*"},
          // Caddy's heap is small, so collecting it half as often costs only a few megabytes.
          {"GOGC", "200"}};
}

absl::StatusOr<std::string> CaddyProgram::Version() const {
  UC_RETURN_IF_ERROR(CheckInstalled());
  UC_ASSIGN_OR_RETURN(const std::string text, RunChecked({Path(), "version"}));
  return text.substr(0, text.find_first_of(" \n"));
}

absl::StatusOr<bool> CaddyProgram::HasModule(const std::string& name) const {
  UC_RETURN_IF_ERROR(CheckInstalled());
  UC_ASSIGN_OR_RETURN(
      const std::string modules,
      RunChecked({Path(), "list-modules"}, {.environment = Environment(), .timeout = kTimeout}));
  return absl::StrContains(modules, absl::StrCat("\n", name, "\n"));
}

absl::StatusOr<std::string> CaddyProgram::Adapt(
    const std::vector<routes::RoutingTable::Snippet>& snippets) const {
  // Each snippet gets its own file, so that an error gives the line within the snippet. Only the
  // global options come before common_proxy.
  std::map<std::string, std::string> files;
  std::string options;
  std::string imports;
  for (const routes::RoutingTable::Snippet& snippet : snippets) {
    UC_ASSIGN_OR_RETURN(snippets::RenderedSnippet rendered, snippets::RenderSnippet(snippet));
    std::string name = absl::StrCat(snippet.service, ".", snippet.project, ".x-caddy");
    if (snippet.service.empty()) {
      name = "global";
      UC_ASSIGN_OR_RETURN(const GlobalOptions block, ReadGlobalOptions(rendered.caddyfile));
      options = rendered.caddyfile.substr(0, block.block_bytes);
      rendered.caddyfile.replace(0, block.block_bytes, std::ranges::count(options, '\n'), '\n');
    }
    if (absl::StripAsciiWhitespace(rendered.caddyfile).empty()) continue;
    files[name] = rendered.caddyfile + "\n";
    absl::StrAppend(&imports, "import ./", name, "\n");
  }
  files["Caddyfile"] = absl::StrCat(options, "\n", kCommonProxy, imports, "http://", kProbeHostname,
                                    " {\n}\nhttps://", kProbeHostname, " {\n}\n");
  return Run("adapt", "Caddyfile", files);
}

absl::Status CaddyProgram::Validate(const std::string& config) const {
  return Run("validate", "config.json", {{"config.json", config}}).status();
}

absl::StatusOr<std::string> CaddyProgram::Run(
    const std::string& command, const std::string& first,
    const std::map<std::string, std::string>& files) const {
  const std::string folder = absl::StrCat(scratch_, "/", RandomId(), "/");
  UC_RETURN_IF_ERROR(MakeFolders(folder));
  const absl::Cleanup tidy = [&] { RemoveAll(folder).IgnoreError(); };
  for (const auto& [name, content] : files) {
    UC_RETURN_IF_ERROR(WriteFileAtomically(folder + name, content));
  }
  UC_ASSIGN_OR_RETURN(const RunResult result,
                      RunProgram({Path(), command, "--config", folder + first},
                                 {.environment = Environment(), .timeout = kTimeout}));
  // Caddy writes the Caddyfile's path into each file_server, to hide that file. The random folder
  // is removed from the path, so that equal inputs give equal results.
  if (result.exit_code == 0) return absl::StrReplaceAll(result.out, {{folder, scratch_ + "/"}});
  return absl::InvalidArgumentError(
      absl::StrReplaceAll(ReasonIn(result.err), {{folder, ""}}).substr(0, kMaxReasonBytes));
}

}  // namespace uc::caddy
