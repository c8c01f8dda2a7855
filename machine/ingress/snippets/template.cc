#include "machine/ingress/snippets/template.h"

#include <functional>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "base/go_template.h"
#include "base/status.h"
#include "machine/network/routes/ingress_names.h"

namespace uc::snippets {
namespace {

absl::Status UnsupportedAction() {
  return absl::InvalidArgumentError(
      "this action is not supported; there are {{upstreams [\"SERVICE\"] [PORT]}}, {{.Name}}, and "
      "{{range $ip := index .Upstreams .Name}}");
}

// Supplies the fields and functions of one snippet's template, and records which services the
// snippet refers to.
class SnippetFunctions {
 public:
  explicit SnippetFunctions(const routes::RoutingTable::Snippet& snippet) : snippet_(snippet) {}

  const std::set<std::pair<std::string, std::string>>& services() const { return services_; }

  absl::StatusOr<TemplateValue> Evaluate(const TemplateExpression& words) {
    constexpr absl::string_view kUpstreamsField = ".Upstreams.";
    if (words[0].Is("upstreams")) return Upstreams({words.begin() + 1, words.end()});
    if (words.size() == 3 && words[0].Is("index") && words[1].Is(".Upstreams")) {
      return Addresses(words[2]);
    }
    if (words.size() > 1) return UnsupportedAction();
    if (absl::StartsWith(words[0].text, kUpstreamsField)) {
      return Addresses({.text = words[0].text.substr(kUpstreamsField.size()), .quoted = true});
    }
    UC_ASSIGN_OR_RETURN(const std::string name, ServiceName(words[0]));
    return TemplateValue::Text(name);
  }

 private:
  // Evaluates `upstreams [SERVICE] [PORT]`.
  absl::StatusOr<TemplateValue> Upstreams(TemplateExpression arguments) {
    std::string port;
    if (!arguments.empty() && !arguments.back().quoted &&
        absl::ascii_isdigit(arguments.back().text.front())) {
      uint32_t number = 0;
      if (!absl::SimpleAtoi(arguments.back().text, &number) || number == 0 || number > 65535) {
        return absl::InvalidArgumentError("port numbers go from 1 to 65535");
      }
      port = absl::StrCat(":", number);
      arguments.pop_back();
    }
    if (arguments.size() > 1) return UnsupportedAction();
    UC_ASSIGN_OR_RETURN(const TemplateValue pool,
                        Addresses(arguments.empty() ? TemplateWord{".Name"} : arguments[0]));
    return TemplateValue::Text(pool.text + port);
  }

  // Returns the service that a string or the field .Name stands for.
  absl::StatusOr<std::string> ServiceName(const TemplateWord& word) const {
    if (word.quoted) return word.text;
    if (!word.Is(".Name")) return UnsupportedAction();
    if (!snippet_.service.empty()) return snippet_.service;
    return absl::InvalidArgumentError("the global snippet must name a service");
  }

  // Returns a list of the service's pool. The service is written as NAME within the snippet's
  // project, or as NAME.PROJECT.internal.
  absl::StatusOr<TemplateValue> Addresses(const TemplateWord& service) {
    UC_ASSIGN_OR_RETURN(std::string name, ServiceName(service));
    absl::AsciiStrToLower(&name);
    std::string project = snippet_.project.empty() ? "default" : snippet_.project;
    if (name.ends_with(".internal") && service.quoted) {
      name.erase(name.rfind('.'));
      if (const size_t dot = name.rfind('.'); dot != std::string::npos) {
        project = name.substr(dot + 1);
        name.erase(dot);
      }
    }
    services_.emplace(project, name);
    return TemplateValue::List(routes::PoolName(project, name));
  }

  const routes::RoutingTable::Snippet& snippet_;
  std::set<std::pair<std::string, std::string>> services_;
};

}  // namespace

absl::StatusOr<RenderedSnippet> RenderSnippet(const routes::RoutingTable::Snippet& snippet) {
  if (snippet.text.size() > kMaxSnippetBytes) {
    return absl::InvalidArgumentError(SnippetName(snippet) + " is over the limit of 256 KiB");
  }
  SnippetFunctions functions(snippet);
  const TemplateOptions options = {
      .evaluate = std::bind_front(&SnippetFunctions::Evaluate, &functions), .name_lines = true};
  UC_ASSIGN_OR_RETURN(TemplateValue output,
                      Annotate(RenderTemplate(snippet.text, options), SnippetName(snippet)));
  return RenderedSnippet{.caddyfile = std::move(output.text), .services = functions.services()};
}

std::string SnippetName(const routes::RoutingTable::Snippet& snippet) {
  if (snippet.service.empty()) return "the global snippet";
  return absl::StrCat("the x-caddy of ", snippet.service, ".", snippet.project);
}

}  // namespace uc::snippets
