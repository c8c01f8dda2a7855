#include "tests/fuzz/targets.h"

#include <cstdlib>
#include <iostream>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "client/compose/compose.h"
#include "client/compose/dotenv.h"
#include "client/compose/interpolation.h"
#include "machine/host/docker/wire.h"
#include "machine/ingress/snippets/template.h"
#include "resolver/image_reference.h"
#include "resolver/port_syntax.h"
#include "resolver/validate.h"
#include "tools/uc-aws/watch/notice.h"

namespace uc::fuzz {
namespace {

void Promise(bool kept, const std::string& promise) {
  if (kept) return;
  std::cerr << "broken promise: " << promise << "\n";
  std::abort();
}

void Reference(const std::string& input) {
  const absl::StatusOr<ImageReference> reference = ImageReference::Parse(input);
  if (!reference.ok()) return;
  Promise(ImageReference::Parse(reference->ToString()) == reference, "a reference reads back");
}

void Ports(const std::string& input) {
  for (const v1::PortSpec& port : ParsePorts(input).value_or(std::vector<v1::PortSpec>())) {
    Promise(ValidatePort(port).ok(), "a parsed port is valid");
    const absl::StatusOr<v1::PortSpec> again = ParsePort(FormatPort(port));
    Promise(again.ok() && FormatPort(*again) == FormatPort(port), "a port reads back");
  }
}

void Interpolation(const std::string& input) {
  const compose::Variables variables = {{"A", "$B"}, {"EMPTY", ""}, {"SET", input}};
  compose::Diagnostics diagnostics;
  const compose::Position start = {&diagnostics.AddSource("compose.yaml", input)};
  const bool expanded =
      compose::Interpolator({&variables}, diagnostics).Expand(input, start).has_value();
  Promise(expanded == diagnostics.Errors().ok(), "a text is expanded or refused");
  compose::Interpolator fresh({&variables}, diagnostics);
  Promise(fresh.Expand(absl::StrReplaceAll(input, {{"$", "$$"}}), start) == input, "$$ is $");
  Promise(fresh.Expand("${SET}", start) == input, "a value is not expanded again");
}

void Dotenv(const std::string& input) {
  const absl::StatusOr<std::string> text = compose::DecodeText(input);
  if (!text.ok()) return;
  Promise(text->find('\r') == std::string::npos, "every line ends in \\n");
  for (const auto format : {compose::DotenvFormat::kCompose, compose::DotenvFormat::kRaw}) {
    compose::Diagnostics diagnostics;
    compose::Variables variables;
    compose::ReadDotenv(diagnostics.AddSource(".env", *text), format, {}, variables, diagnostics);
    const absl::Status errors = diagnostics.Errors();
    Promise(errors.ok() || absl::StrContains(errors.message(), ".env:"), "an error has its place");
  }
}

void Template(const std::string& input) {
  const absl::Status status = RenderSnippet({"shop", "web", input}).status();
  Promise(status.ok() || absl::IsInvalidArgument(status), "a snippet is rendered or refused");
}

void Compose(const std::string& input) {
  ComposeOptions options = {.files = {"-"},
                            .standard_input = input,
                            .working_folder = UC_EMPTY_FOLDER,
                            .project_name = "shop"};
  const absl::StatusOr<RenderedCompose> rendered = RenderCompose(options);
  const absl::StatusOr<ComposeProject> project = LoadCompose(options);
  if (!project.ok()) return;
  // Printing refuses the mistakes that a deploy only warns about.
  Promise(rendered.ok() || !project->warnings.empty(), "what can be deployed can be printed");
  for (const v1::ServiceSpec& spec : project->deployment.services())
    ValidateSpec(spec).IgnoreError();
  // An inactive service is not printed, even if another is built from it.
  if (!project->deployment.spared().empty() || !rendered.ok()) return;
  options.standard_input = rendered->text;
  const absl::Status again = LoadCompose(options).status();
  Promise(again.ok(), "what is printed can be deployed\n" + rendered->text + again.ToString());
}

// Feeds `input` in chunks of `size` bytes to the sink that `make` returns, and returns the sink's
// output.
template <typename Make>
std::string Fed(const Make& make, absl::string_view input, size_t size) {
  std::string output;
  const Engine::ByteSink sink = make([&](absl::string_view part) {
    output.append(part.data(), part.size());
    return absl::OkStatus();
  });
  for (size_t at = 0; at < input.size(); at += size) {
    if (!sink(input.substr(at, size)).ok()) break;
  }
  return output;
}

void Docker(const std::string& input) {
  for (const size_t size : {1, 7}) {
    Promise(Fed(docker::Unframe, input, size) == Fed(docker::Unframe, input, input.size()),
            "frames are the same however they are cut");
    Promise(Fed(docker::SplitLines, input, size) == Fed(docker::SplitLines, input, input.size()),
            "lines are the same however they are cut");
  }
  Promise(!docker::ToError(500, input).ok(), "an error is an error");
  for (const absl::Status& status :
       {docker::ParseContainer(input).status(), docker::ParseImage(input).status(),
        docker::ParseDistribution(input).status(), docker::ParseInfo(input).status(),
        docker::ParseVolumes(input, input).status(), docker::ParseImageVolumes(input).status(),
        docker::ParseNetworkSubnet(input).status(), docker::ParseExecExitCode(input).status(),
        docker::ParseEvent(input).status(), docker::CheckProgress(input)}) {
    status.IgnoreError();
  }
}

void Aws(const std::string& input) {
  const absl::StatusOr<aws::Reading> reading = aws::ReadMessage(input, absl::UnixEpoch());
  if (!reading.ok()) return;
  for (const aws::Notice& notice : reading->notices) {
    Promise(!notice.instance.empty(), "a notice names its instance");
  }
}

}  // namespace

const std::vector<Target>& Targets() {
  static const std::vector<Target> targets = {{"reference", Reference, "resolver"},
                                              {"ports", Ports, "resolver"},
                                              {"interpolation", Interpolation, "client/compose"},
                                              {"dotenv", Dotenv, "client/compose"},
                                              {"compose", Compose, "client/compose"},
                                              {"template", Template, "machine/snippets"},
                                              {"docker", Docker, "machine/docker"},
                                              {"aws", Aws, "tools/uc-aws/watch"}};
  return targets;
}

}  // namespace uc::fuzz
