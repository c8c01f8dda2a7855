#include <fcntl.h>
#include <sys/stat.h>

#include <random>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "client/builder/base_images.h"
#include "client/builder/build_platforms.h"
#include "client/builder/builds.h"
#include "resolver/image_reference.h"
#include "tests/base/archive/fakes/archives.h"
#include "tests/base/fakes/testing.h"

namespace uc {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using testing::StatusIs;

NameFacts Facts(bool git, bool dirty = false) {
  NameFacts facts = {.project = "shop", .service = "Web", .now = absl::FromUnixSeconds(1772600767)};
  if (git) facts.git = {"84d33bb0123456789", absl::FromUnixSeconds(1761863764), dirty};
  return facts;
}

std::string Name(const std::string& image, const NameFacts& facts) {
  const absl::StatusOr<ImageName> name = RenderImageName(image, facts);
  return name.ok() ? name->text : std::string(name.status().message());
}

TEST(ImageName, FollowsItsTemplateAndTheDefaults) {
  EXPECT_EQ(Name("", Facts(true)), "shop/web:2025-10-30-223604.84d33bb");
  EXPECT_EQ(Name("r.test:5000/a", Facts(true, true)),
            "r.test:5000/a:2025-10-30-223604.84d33bb.dirty");
  EXPECT_EQ(Name("{{.Project}}:{{.Service}}-{{ .Tag }}", Facts(false)),
            "shop:Web-2026-03-04-050607");
  EXPECT_EQ(Name("a:{{gitsha}}.{{gitsha 3}}.{{.Git.IsDirty}}", Facts(true)),
            "a:84d33bb0123456789.84d.false");
  EXPECT_EQ(Name(R"(a:{{date "Mon.Jan.2.06_3.4.5PM"}})", Facts(true)), "a:Wed.Mar.4.26_5.6.7AM");
  EXPECT_EQ(Name("a:{{gitdate `20060102T15` `UTC`}}", Facts(true)), "a:20251030T22");
  const std::string choice =
      "a: {{- if not .Git.IsRepo}}x{{else if .Git.IsDirty -}} y{{else}}z{{end}}";
  EXPECT_EQ(Name(choice, Facts(false)), "a:x");
  EXPECT_EQ(Name(choice, Facts(true, true)), "a:y");
  EXPECT_EQ(Name(choice, Facts(true)), "a:z");
}

TEST(ImageName, SaysWhatIsWrong) {
  for (const auto& [image, reason] : std::vector<std::pair<std::string, std::string>>{
           {"a:{{gitsha", "not closed"},
           {"a:{{if .Git.IsRepo}}1{{else}}{{.Typo}}{{end}}", "\".Typo\" is not one of"},
           {"a:{{if .Git.IsRepo}}1", "no {{end}}"},
           {"a:{{end}}", "no {{if}}"},
           {"a:{{gitsha x}}", "number of digits"},
           {"a:{{date 2006}}", "in quotes"},
           {R"(a:{{date "2006" "Mars/Base"}})", "no time zone"},
           {R"(a:{{date "15:04"}})", "invalid image reference"},
           {"a@sha256:" + std::string(64, 'a'), "cannot hold a digest"}}) {
    EXPECT_THAT(Name(image, Facts(true)),
                ::testing::AllOf(HasSubstr("service Web"), HasSubstr(reason)));
  }
}

TEST(ImageName, IsAnErrorOrATaggedReference) {
  const std::vector<std::string> pieces = {"{{",    "}}",   "{{", "}}",  "if ", "else",
                                           "end",   " ",    "\"", "a",   ":",   "gitsha",
                                           "date ", ".Tag", "-",  "not "};
  std::mt19937 random(1);
  for (int i = 0; i < 20000; ++i) {
    std::string image;
    for (size_t n = random() % 9; n > 0; --n) image += pieces[random() % pieces.size()];
    const absl::StatusOr<ImageName> name = RenderImageName(image, Facts(i % 2 == 0));
    if (!name.ok()) continue;
    ASSERT_OK_AND_ASSIGN(const ImageReference reference, ImageReference::Parse(name->text));
    ASSERT_FALSE(reference.tag.empty()) << image;
  }
}

TEST(PlatformObstacle, IsOnlyWhatHasStoppedOrSpoiledTheBuild) {
  const auto failed_step = [](const std::string& command, const std::string& last_line) {
    return absl::StrCat("#6 [3/3] RUN ", command, "\n#6 0.2 ", last_line, "\n------\n > [3/3] RUN ",
                        command, ":\n0.2 ", last_line,
                        "\n------\nERROR: failed to solve: process \"", command,
                        "\" did not complete successfully: exit code: 1\n");
  };
  const std::string tolerated = "#5 0.1 exec /bin/probe: exec format error\n#5 DONE 0.1s\n";
  const std::string wrong_base =
      "#2 WARN: InvalidBaseImagePlatform: Base image a was pulled with platform \"linux/amd64\"\n";
  struct Case {
    std::string output;
    bool failed;
    std::string obstacle;
  };
  for (const Case& one : std::vector<Case>{
           {failed_step("make", "exec /bin/sh: exec format error"), true, "no emulator"},
           {"ERROR: failed to solve: a: no match for platform in manifest\n", true, "base image"},
           {wrong_base, false, "base image"},
           {tolerated, false, ""},
           {tolerated + failed_step("make", "main.c:1: syntax error"), true, ""},
           {wrong_base + failed_step("make", "main.c:1: syntax error"), true, ""},
           {failed_step("make", "fork/exec ./tool: exec format error"), true, ""},
           {failed_step("grep 'no match for platform' log", "no match for platform"), true, ""}}) {
    const std::string found = FindPlatformObstacle(one.output, one.failed);
    EXPECT_EQ(found.empty(), one.obstacle.empty()) << one.output;
    EXPECT_THAT(found, HasSubstr(one.obstacle));
  }
}

// Fakes the Docker of an arm64 laptop, which gives the same image for every name.
class Builds : public ::testing::Test {
 protected:
  Builds() {
    project_.folder = folder_.path();
    project_.deployment.set_project("shop");
    folder_.Write("store", "[[Backing Filesystem extfs]]");
    folder_.Write("saved", testing::SavedImage({"base"}));
    chmod(folder_
              .Write("docker", absl::StrCat(R"(#!/bin/sh
cd "${0%/*}"
case $1 in
  version) [ ! -e down ] && echo linux/arm64 ;;
  info) cat store ;;
  save) cat saved ;;
  image) [ "$4" != gone:1 ] && echo '[{"Os": "linux", "Architecture": "amd64", "Id": ")",
                                            digest_, R"("}]' ;;
  tag) echo "tag $4" >>log ;;
  build) echo "$*" >>log; echo "$TOKEN $(env | grep ^UC_BUILD_SECRET | cut -d= -f2) $(cat) " >>given
    echo out; echo err >&2; test ! -e broken ;;
esac
)"))
              .c_str(),
          0700);
  }

  v1::ServiceSpec& Add(const std::string& name, const std::string& image) {
    v1::ServiceSpec& spec = *project_.deployment.add_services();
    spec.set_name(name);
    spec.mutable_container()->set_image(image);
    return spec;
  }

  BuildSpec& AddBuilt(const std::string& name, const std::string& image) {
    Add(name, image);
    return project_.builds[name] = {.image = image, .context = "/src"};
  }

  absl::StatusOr<ServiceImages> Build(int output_fd = -1) {
    return BuildImages(LocalDocker({.program = folder_.path() + "/docker", .output_fd = output_fd},
                                   Cancellation::Never()),
                       project_, options_);
  }

  std::string Read(const std::string& name) const {
    return ReadFile(folder_.path() + "/" + name).value_or("");
  }

  const std::string digest_ = "sha256:" + std::string(64, 'a');
  testing::ScratchFolder folder_;
  ComposeProject project_;
  BuildOptions options_;
};

TEST_F(Builds, AreForTheMachinesAndKeepValuesOutOfTheArguments) {
  BuildSpec& web = AddBuilt("web", "web:1");
  web.args = {{"TOKEN", "old"}, {"PATH", "/opt"}};
  web.secrets = {{.id = "key", .value = "hunter3"}, {.id = "file", .file = "/a,b"}};
  web.dockerfile_inline = "FROM scratch";
  options_.args = {{"TOKEN", "hunter2"}};
  options_.machine_platforms = {{"m1", "linux/amd64"}};
  ASSERT_OK(Build());
  EXPECT_EQ(
      Read("log"),
      "build --tag=web:1 --platform=linux/amd64 --build-arg=PATH=/opt --build-arg=TOKEN "
      "--secret=id=key,env=UC_BUILD_SECRET_5 --secret=id=file,\"src=/a,b\" --file=- -- /src\n");
  EXPECT_EQ(Read("given"), "hunter2 hunter3 FROM scratch \n");
}

TEST_F(Builds, GoAfterThoseTheyAreBasedOn) {
  AddBuilt("a", "a:1").additional_contexts["base"] = "service:b";
  BuildSpec& base = AddBuilt("b", "b:1");
  base.dockerfile = "sub/Dockerfile";
  options_.skip = {"b"};
  ASSERT_OK(Build());
  EXPECT_EQ(Read("log"),
            "build --tag=b:1 --file=/src/sub/Dockerfile -- /src\n"
            "build --tag=a:1 --build-context=base=docker-image://b:1 -- /src\n");
  base.additional_contexts["loop"] = "service:a";
  EXPECT_THAT(Build(), StatusIs(absl::StatusCode::kInvalidArgument, "based on itself"));
}

TEST_F(Builds, FollowDependsOnThroughServicesThatAreNotBuilt) {
  AddBuilt("a", "a:1");
  Add("b", "b:1").add_depends_on()->set_service("c");
  AddBuilt("c", "c:1").target = "other";
  project_.deployment.mutable_services(0)->add_depends_on()->set_service("b");
  ASSERT_OK(Build());
  EXPECT_EQ(Read("log"), "build --tag=c:1 --target=other -- /src\nbuild --tag=a:1 -- /src\n");
}

TEST_F(Builds, FindASiblingsImageUnderTheNameThatComposeGivesIt) {
  AddBuilt("a", "a:1").dockerfile_inline = "FROM shop-b";
  AddBuilt("b", "").dockerfile_inline = "FROM debian";
  options_.skip = {"b"};
  options_.pull = true;
  ASSERT_OK(Build());
  EXPECT_THAT(Read("log"),
              ::testing::MatchesRegex("build --tag=shop/b:[^ ]+ --pull --file=- -- /src\n"
                                      "tag shop-b\n"
                                      "build --tag=a:1 --file=- -- /src\n"));
}

TEST_F(Builds, ServeTheStepsOfPreStartThatNameThem) {
  Add("web", "web:1").mutable_container()->add_pre_start()->set_image("tool:1");
  AddBuilt("tool", "tool:1");
  ASSERT_OK_AND_ASSIGN(const ServiceImages images, Build());
  UseImages(images, {}, project_);
  const v1::Hook& step = project_.deployment.services(0).container().pre_start(0);
  EXPECT_EQ(step.image(), "tool:1@" + digest_);
  EXPECT_TRUE(step.local_image());
}

TEST(BaseImages, AreThoseAfterFromWithTheirVariablesFilledIn) {
  const std::vector<std::pair<std::string, std::vector<std::string>>> cases = {
      {"# FROM no\nfrom --platform=$P a:1 AS Build\r\nFROM build\n", {"a:1"}},
      {"ARG R\nARG T=\"2\" R=no\nFROM ${R}/a:$T", {"r.test/a:2"}},
      {"FROM \\\n  ${NONE:-a}\nARG LATE=b\nFROM c$LATE", {"a", "c"}},
      {"FROM a AS one\nCOPY --from=one x y\nCOPY --from=b:1 x y", {"a", "b:1"}},
      {"FROM a${", {"a"}},
      {"FROM\nFROM --x\nRUN a", {}},
  };
  for (const auto& [dockerfile, images] : cases)
    EXPECT_EQ(BaseImagesIn(dockerfile, {{"R", "r.test"}}), images) << dockerfile;
}

TEST_F(Builds, RunOnceForServicesThatDifferOnlyInTheirImagesNames) {
  AddBuilt("a", "a:1");
  AddBuilt("b", "b:1").tags = {"b:latest"};
  AddBuilt("c", "c:1").target = "other";
  AddBuilt("d", "d:1");
  project_.deployment.mutable_services(3)->mutable_container()->set_platform("linux/amd64");
  std::vector<std::string> reports;
  options_.on_built = [&](const BuildReport& report) {
    reports.push_back(report.service + report.same_as);
  };
  ASSERT_OK_AND_ASSIGN(const ServiceImages images, Build());
  EXPECT_EQ(Read("log"),
            "build --tag=a:1 -- /src\ntag b:1\ntag b:latest\n"
            "build --tag=c:1 --target=other -- /src\n"
            "build --tag=d:1 --platform=linux/amd64 -- /src\n");
  EXPECT_THAT(reports, ElementsAre("a", "ba", "c", "d"));
  EXPECT_EQ(images.at("b").image->name, "b:1");
}

TEST_F(Builds, PrintToTheDescriptorUnlessTheirOutputIsCaptured) {
  AddBuilt("web", "web:1");
  const Fd shown(open(folder_.Write("shown", "").c_str(), O_WRONLY | O_CLOEXEC));
  ASSERT_OK(Build(shown.get()));
  EXPECT_EQ(Read("shown"), "out\nerr\n");

  BuildReport last;
  options_.capture_output = true;
  options_.on_built = [&](const BuildReport& report) { last = report; };
  folder_.Write("broken", "");
  EXPECT_THAT(Build(shown.get()), StatusIs(absl::StatusCode::kUnknown, "exited with code 1"));
  EXPECT_FALSE(last.status.ok());
  EXPECT_EQ(last.output, "out\nerr\n");
  EXPECT_EQ(Read("shown"), "out\nerr\n");
}

TEST_F(Builds, WithContainerdThePinIsTheConfigsDigestAndNotTheId) {
  AddBuilt("web", "web:1");
  folder_.Write("store", "[[driver-type io.containerd.snapshotter.v1]]");
  ASSERT_OK_AND_ASSIGN(const ServiceImages images, Build());
  UseImages(images, {}, project_);
  EXPECT_EQ(project_.deployment.services(0).container().image(),
            "web:1@" + testing::ReadArchive(Read("saved"))->digest());
}

TEST_F(Builds, AnImageIsMissingOnlyIfTheEngineAnswers) {
  const LocalDocker docker({.program = folder_.path() + "/docker"}, Cancellation::Never());
  EXPECT_THAT(docker.Find("gone:1", ""), StatusIs(absl::StatusCode::kNotFound, "has no image"));
  folder_.Write("down", "");
  EXPECT_THAT(docker.Find("gone:1", "").status().code(),
              ::testing::AllOf(Not(absl::StatusCode::kOk), Not(absl::StatusCode::kNotFound)));
}

TEST_F(Builds, APinStaysIfOnlyAGeneratedTagWouldChange) {
  AddBuilt("web", "");
  AddBuilt("api", "api:2");
  Add("worker", "api:2");
  Add("db", "db:1");
  ASSERT_OK_AND_ASSIGN(const ServiceImages images, Build());
  UseImages(images, {{"web", "shop/web:old@" + digest_}, {"api", "api:1@" + digest_}}, project_);
  std::vector<std::string> pinned;
  for (const auto& spec : project_.deployment.services())
    pinned.push_back(spec.container().image());
  EXPECT_THAT(pinned, ElementsAre("shop/web:old@" + digest_, "api:2@" + digest_, "api:2@" + digest_,
                                  "db:1"));
  EXPECT_THAT(project_.deployment.services(2).placement().platforms(), ElementsAre("linux/amd64"));
  EXPECT_THAT(Read("log"), Not(HasSubstr("db")));
}

TEST_F(Builds, ANameThatCannotHaveBeenPublishedStaysLocalWithoutABuild) {
  ServiceImages images;
  for (const auto& [service, written, name] :
       {std::tuple("web", "", "shop/web:1"), std::tuple("api", "api:2", "api:2"),
        std::tuple("hub", "acme/hub:1", "acme/hub:1"),
        std::tuple("own", "docker.io/shop/own:1", "docker.io/shop/own:1")}) {
    AddBuilt(service, written);
    images[service].name.text = name;
  }
  Add("worker", "shop-web");
  UseImages(images, {}, project_);
  std::vector<std::string> local;
  for (const auto& spec : project_.deployment.services()) {
    if (spec.local_image()) local.push_back(spec.name());
  }
  EXPECT_THAT(local, ElementsAre("web", "api", "worker"));
}

}  // namespace
}  // namespace uc
