#include "tests/fuzz/targets.h"

#include <cstdlib>
#include <iostream>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "base/text_file.h"
#include "client/compose/compose.h"
#include "client/compose/text/dotenv.h"
#include "client/compose/text/interpolation.h"
#include "machine/host/docker/wire.h"
#include "machine/ingress/snippets/template.h"
#include "resolver/image_reference.h"
#include "resolver/port_syntax.h"
#include "resolver/validate.h"
#include "tools/uc-aws/watch/notice.h"

namespace uc::fuzz {
namespace {

void CheckProperty(bool holds, const std::string& property) {
  if (holds) return;
  std::cerr << "property does not hold: " << property << "\n";
  std::abort();
}

void FuzzImageReference(const std::string& input) {
  const absl::StatusOr<ImageReference> reference = ImageReference::Parse(input);
  if (!reference.ok()) return;
  CheckProperty(ImageReference::Parse(reference->ToString()) == reference,
                "a reference reads back");
}

void FuzzPorts(const std::string& input) {
  for (const v1::PortSpec& port : ParsePorts(input).value_or(std::vector<v1::PortSpec>())) {
    CheckProperty(ValidatePort(port).ok(), "a parsed port is valid");
    const absl::StatusOr<v1::PortSpec> again = ParsePort(FormatPort(port));
    CheckProperty(again.ok() && FormatPort(*again) == FormatPort(port), "a port reads back");
  }
}

void FuzzInterpolation(const std::string& input) {
  const compose::Variables variables = {{"A", "$B"}, {"EMPTY", ""}, {"SET", input}};
  compose::Diagnostics diagnostics;
  const compose::Position start = {&diagnostics.AddSource("compose.yaml", input)};
  const bool expanded =
      compose::Interpolator({&variables}, diagnostics).Expand(input, start).has_value();
  CheckProperty(expanded == diagnostics.Errors().ok(), "a text is expanded or refused");
  compose::Interpolator fresh({&variables}, diagnostics);
  CheckProperty(fresh.Expand(absl::StrReplaceAll(input, {{"$", "$$"}}), start) == input, "$$ is $");
  CheckProperty(fresh.Expand("${SET}", start) == input, "a value is not expanded again");
}

void FuzzDotenv(const std::string& input) {
  const absl::StatusOr<std::string> text = DecodeText(input);
  if (!text.ok()) return;
  CheckProperty(text->find('\r') == std::string::npos, "every line ends in \\n");
  for (const auto format : {compose::DotenvFormat::kCompose, compose::DotenvFormat::kRaw}) {
    compose::Diagnostics diagnostics;
    compose::Variables variables;
    compose::ReadDotenv(diagnostics.AddSource(".env", *text), format, {}, variables, diagnostics);
    const absl::Status errors = diagnostics.Errors();
    CheckProperty(errors.ok() || absl::StrContains(errors.message(), ".env:"),
                  "an error has its place");
  }
}

void FuzzTemplate(const std::string& input) {
  const absl::Status status = snippets::RenderSnippet({"shop", "web", input}).status();
  CheckProperty(status.ok() || absl::IsInvalidArgument(status), "a snippet is rendered or refused");
}

void FuzzCompose(const std::string& input) {
  ComposeOptions options = {.files = {"-"},
                            .standard_input = input,
                            .working_folder = UC_EMPTY_FOLDER,
                            .project_name = "shop"};
  const absl::StatusOr<RenderedCompose> rendered = RenderCompose(options);
  const absl::StatusOr<ComposeProject> project = LoadCompose(options);
  if (!project.ok()) return;
  // Printing refuses the mistakes that a deploy only warns about.
  CheckProperty(rendered.ok() || !project->warnings.empty(), "what can be deployed can be printed");
  for (const v1::ServiceSpec& spec : project->deployment.services())
    ValidateSpec(spec).IgnoreError();
  // An inactive service is not printed, even if another is built from it.
  if (!project->deployment.spared().empty() || !rendered.ok()) return;
  options.standard_input = rendered->text;
  const absl::Status again = LoadCompose(options).status();
  CheckProperty(again.ok(),
                "what is printed can be deployed\n" + rendered->text + again.ToString());
}

// Feeds `input` in chunks of `size` bytes to the sink that `make` returns, and returns the sink's
// output.
template <typename Make>
std::string FeedInChunks(const Make& make, absl::string_view input, size_t size) {
  std::string output;
  const docker::Engine::ByteSink sink = make([&](absl::string_view part) {
    output.append(part.data(), part.size());
    return absl::OkStatus();
  });
  for (size_t at = 0; at < input.size(); at += size) {
    if (!sink(input.substr(at, size)).ok()) break;
  }
  return output;
}

void FuzzDocker(const std::string& input) {
  for (const size_t size : {1, 7}) {
    CheckProperty(FeedInChunks(docker::Unframe, input, size) ==
                      FeedInChunks(docker::Unframe, input, input.size()),
                  "frames are the same however they are cut");
    CheckProperty(FeedInChunks(docker::SplitLines, input, size) ==
                      FeedInChunks(docker::SplitLines, input, input.size()),
                  "lines are the same however they are cut");
  }
  CheckProperty(!docker::ToError(500, input).ok(), "an error is an error");
  for (const absl::Status& status :
       {docker::ParseContainer(input).status(), docker::ParseImage(input).status(),
        docker::ParseDistribution(input).status(), docker::ParseInfo(input).status(),
        docker::ParseVolumes(input, input).status(), docker::ParseImageVolumes(input).status(),
        docker::ParseNetworkSubnet(input).status(), docker::ParseExecExitCode(input).status(),
        docker::ParseEvent(input).status(), docker::CheckProgress(input)}) {
    status.IgnoreError();
  }
}

void FuzzAws(const std::string& input) {
  const absl::StatusOr<aws::ParsedMessage> parsed = aws::ParseMessage(input, absl::UnixEpoch());
  if (!parsed.ok()) return;
  for (const aws::Notice& notice : parsed->notices) {
    CheckProperty(!notice.instance.empty(), "a notice names its instance");
  }
}

}  // namespace

const std::vector<Target>& Targets() {
  static const std::vector<Target> targets = {
      {"reference", FuzzImageReference, "resolver"},
      {"ports", FuzzPorts, "resolver"},
      {"interpolation", FuzzInterpolation, "client/compose/text"},
      {"dotenv", FuzzDotenv, "client/compose/text"},
      {"compose", FuzzCompose, "client/compose"},
      {"template", FuzzTemplate, "machine/ingress/snippets"},
      {"docker", FuzzDocker, "machine/host/docker"},
      {"aws", FuzzAws, "tools/uc-aws/watch"}};
  return targets;
}

}  // namespace uc::fuzz
