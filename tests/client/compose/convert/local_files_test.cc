// What a project takes from the user's computer: mounted paths, configs, secrets and its origin.
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <random>

#include "absl/algorithm/container.h"
#include "base/archive/listing.h"
#include "base/crypto.h"
#include "base/files.h"
#include "base/subprocess.h"
#include "client/compose/convert/pack_files.h"
#include "resolver/validate.h"
#include "tests/client/compose/fakes/fixture.h"

namespace uc::compose {
namespace {

namespace fs = std::filesystem;
using v1::Mount;

std::string Noise(size_t size) {
  std::mt19937 random(size);
  std::string bytes(size, 0);
  for (char& byte : bytes) byte = static_cast<char>(random());
  return bytes;
}

// As tar itself lists it: the mode, the owner and the name of each entry.
std::string Listing(const v1::ProjectFiles& files) {
  return RunChecked({"sh", "-c", "tar -tvz --numeric-owner | awk '{print $1, $2, $6}'"},
                    {.input = files.archive()})
      .value();
}

class LocalFilesTest : public ComposeTest {
 protected:
  std::string Path(const std::string& name) const { return options_.working_folder + "/" + name; }

  Mount MountOf(const std::string& yaml, int service = 0) {
    return Load(yaml).value().deployment.services(service).container().mounts(0);
  }
};

TEST_F(LocalFilesTest, AReadOnlyPathIsShippedTheSameFromEveryCheckout) {
  const std::string yaml = Web("volumes: ['./pages/:/srv:ro']");
  Write("pages/b/run", "#!");
  Write("pages/a.html", "one");
  for (const char* name : {"pages", "pages/b", "pages/b/run"})
    fs::permissions(Path(name), fs::perms(0775));
  fs::permissions(Path("pages/a.html"), fs::perms(0644));
  fs::create_symlink("a.html", Path("pages/link"));
  const Mount first = MountOf(yaml);
  EXPECT_EQ(first.type(), Mount::TYPE_FILES);
  EXPECT_EQ(first.files().path(), "./pages");
  EXPECT_EQ(Listing(first.files()),
            "drwxr-xr-x 0/0 ./\n-rw-r--r-- 0/0 a.html\ndrwxr-xr-x 0/0 b/\n-rwxr-xr-x 0/0 b/run\n"
            "lrwxr-xr-x 0/0 link\n");

  fs::permissions(Path("pages/a.html"), fs::perms(0664));
  fs::last_write_time(Path("pages/a.html"),
                      fs::file_time_type::clock::now() - std::chrono::hours(9));
  EXPECT_EQ(MountOf(yaml).SerializeAsString(), first.SerializeAsString());
  Write("pages/a.html", "two");
  EXPECT_NE(MountOf(yaml).files().digest(), first.files().digest());
}

TEST_F(LocalFilesTest, APrivateFileStaysPrivate) {
  Write("key", "k");
  fs::permissions(Path("key"), fs::perms(0600));
  const Mount mount = MountOf(Web("volumes: ['./key:/key:ro']"));
  EXPECT_TRUE(mount.files().single_file());
  EXPECT_EQ(Listing(mount.files()),
            absl::StrCat("-rw------- ", getuid(), "/", getgid(), " file\n"));
}

TEST_F(LocalFilesTest, AWrittenPathIsOneVolumeForAllWhoMountIt) {
  const std::string yaml =
      Web("volumes: ['./data:/in:ro']") + "\n  writer: {image: a, volumes: ['${PWD}/data/:/out']}";
  options_.environment = {{"PWD", options_.working_folder}};
  const Mount empty = MountOf(yaml);
  EXPECT_EQ(empty.type(), Mount::TYPE_VOLUME);
  EXPECT_TRUE(empty.read_only());
  EXPECT_FALSE(empty.has_files());
  // Data would be left behind if this name ever changed.
  EXPECT_EQ(empty.source(), "myshop_data-c2bbd0a0");

  Write("data/rows", "1");
  const Mount seeded = MountOf(yaml, 1);
  EXPECT_EQ(seeded.source(), empty.source());
  EXPECT_FALSE(seeded.read_only());
  EXPECT_THAT(Listing(seeded.files()), HasSubstr(" rows\n"));
}

TEST_F(LocalFilesTest, AReaderSeesWhatIsWrittenThroughAVolumeOfThePath) {
  Write("data/rows", "1");
  const std::string yaml =
      "volumes: {d: {driver: local, driver_opts: {type: none, o: bind, device: ./data}}}\n" +
      Web("volumes: ['./data:/in:ro']") + "\n  writer: {image: a, volumes: ['d:/out']}";
  EXPECT_EQ(MountOf(yaml).type(), Mount::TYPE_VOLUME);
  EXPECT_EQ(MountOf(yaml).source(), MountOf(yaml, 1).source());
}

TEST_F(LocalFilesTest, APathKnowsTheFoldersAboveIt) {
  Write("a/b/c", "");
  Write("ab/c", "");
  const std::string yaml = Web("volumes: ['./a:/a']") + "\n  two: {image: a, volumes: ";
  EXPECT_EQ(MountOf(yaml + "['./ab:/b:ro']}", 1).type(), Mount::TYPE_VOLUME);
  EXPECT_EQ(MountOf(yaml + "['./ab:/b:ro']}", 0).type(), Mount::TYPE_FILES);
  const Mount inner = MountOf(yaml + "['./a/b/c:/c:ro']}", 0);
  EXPECT_EQ(inner.type(), Mount::TYPE_VOLUME);
  ASSERT_EQ(inner.local().parents_size(), 3);
  EXPECT_EQ(inner.local().parents(1).volume(), MountOf(yaml + "[]}", 1).source());
  EXPECT_EQ(inner.local().parents(1).subpath(), "b/c");
  EXPECT_EQ(inner.local().parents(2).subpath(), "a/b/c");
}

TEST_F(LocalFilesTest, AHostPathCanBeSaidToBeOnEveryMachine) {
  EXPECT_TRUE(
      MountOf(Web("volumes: [{type: bind, source: /nfs, target: /a, bind: {x-everywhere: true}}]"))
          .bind()
          .everywhere());
}

TEST_F(LocalFilesTest, SaysWhatIsNotTheMachinesPath) {
  scratch_.Write("home/notes/a", "");
  scratch_.Write("beside/a", "");
  options_.environment = {{"HOME", scratch_.path() + "/home"}};
  EXPECT_EQ(MountOf(Web("volumes: ['../beside:/a:ro']")).files().path(), "../beside");
  const std::string yaml = Web("volumes: ['~/notes:/a:ro']");
  EXPECT_EQ(MountOf(yaml).files().path(), "~/notes");
  EXPECT_THAT(Load(yaml)->warnings, ElementsAre(HasSubstr("from your home on this computer")));
}

TEST_F(LocalFilesTest, AMissingReadOnlyPathIsAnEmptyFolder) {
  const std::string yaml = Web("volumes: ['./gone:/a:ro']");
  ASSERT_OK_AND_ASSIGN(const ComposeProject project, Load(yaml));
  EXPECT_THAT(project.warnings, ElementsAre(HasSubstr("./gone does not exist here")));
  EXPECT_THAT(project.deployment.missing_paths(), ElementsAre("./gone"));
  EXPECT_THAT(Load(Web("volumes: [{type: bind, source: ./gone, target: /a, read_only: true, "
                       "bind: {create_host_path: false}}]")),
              StatusIs(kInvalid, "./gone does not exist"));

  const std::string digest = MountOf(yaml).files().digest();
  ASSERT_OK(MakeFolders(options_.working_folder + "/gone", 0755));
  EXPECT_EQ(MountOf(yaml).files().digest(), digest);
  EXPECT_THAT(Load(yaml)->deployment.missing_paths(), IsEmpty());
}

TEST_F(LocalFilesTest, PastTheLimitASeedIsLeftOutAndShippedFilesAreRefused) {
  Write("big/a", "");
  fs::resize_file(Path("big/a"), (1 << 30) + 1);
  EXPECT_THAT(Load(Web("volumes: ['./big:/a:ro']")), StatusIs(kInvalid, "limit of 1 GiB"));
  const Mount seed = MountOf(Web("volumes: ['./big:/a']"));
  EXPECT_THAT(seed.files().archive(), IsEmpty());
  EXPECT_FALSE(seed.files().has_archive_blob());
  EXPECT_THAT(seed.files().digest(), Not(IsEmpty()));
}

TEST_F(LocalFilesTest, TheLargestPathsBecomeBlobsUntilTheDeploymentFits) {
  Write("one/a", Noise(2 << 20));
  Write("two/a", Noise(3 << 19));
  Write("many/a", Noise(1 << 20));
  Write("conf", "small");
  ASSERT_OK_AND_ASSIGN(ComposeProject project,
                       Load(Web("volumes: ['./one:/a', './two:/b:ro', './conf:/c:ro', "
                                "'./many:/d:ro', './many:/e:ro', './many:/f:ro']")));
  const auto forms = [&] {
    std::string text;
    for (const Mount& mount : project.deployment.services(0).container().mounts()) {
      const v1::ProjectFiles& files = mount.files();
      absl::StrAppend(&text, files.archive().empty() ? "" : "i",
                      files.has_archive_blob() ? "b" : "", files.has_listing_blob() ? "l" : "",
                      " ");
    }
    return text;
  };
  EXPECT_EQ(forms(), "bl i i b b b ");
  EXPECT_EQ(project.local_files.size(), 4);
  EXPECT_LT(project.deployment.ByteSizeLong(), kMaxDeploymentBytes);
  ChooseInlineOrBlobs(project.local_files, {.archive_bytes = 1 << 10}, project.deployment);
  EXPECT_EQ(forms(), "bl b i b b b ");
}

// Containers would be replaced after an upgrade if this digest ever changed.
TEST_F(LocalFilesTest, TheDigestIsThatOfRelease010) {
  Write("conf", "x");
  fs::permissions(Path("conf"), fs::perms(0644));
  const std::string entry = Sha256Hex("file") + Sha256Hex("x") + "32768";
  EXPECT_EQ(MountOf(Web("volumes: ['./conf:/c']")).files().digest(), Sha256Hex(entry));
  EXPECT_EQ(MountOf(Web("volumes: ['./conf:/c:ro']")).files().digest(),
            Sha256Hex(entry + " 33188 0 0\n"));
}

TEST_F(LocalFilesTest, TheListingLeadsToEachFileInTheArchive) {
  const std::map<std::string, std::string> contents = {
      {"a b\n", "1"}, {"empty", ""}, {"large", Noise(600'001)}, {std::string(200, 'n'), "long"}};
  for (const auto& [name, content] : contents) Write("data/" + name, content);
  fs::create_symlink("large", Path("data/link"));
  std::string archive;
  std::string listing;
  const auto into = [](std::string& text) {
    return [&text](absl::string_view piece) {
      absl::StrAppend(&text, piece);
      return absl::OkStatus();
    };
  };
  ASSERT_OK_AND_ASSIGN(
      const PackedFiles packed,
      PackFiles(Path("data"),
                {.for_volume = true, .archive = into(archive), .listing = into(listing)}));
  EXPECT_EQ(packed.as_blobs.archive_blob().digest(), Sha256Hex(archive));
  EXPECT_EQ(packed.as_blobs.listing_blob().digest(), Sha256Hex(listing));
  EXPECT_EQ(packed.as_blobs.entries(), 6);
  std::map<std::string, std::string> found;
  ASSERT_OK(ReadListing([&] { return std::exchange(listing, ""); },
                        [&](const ListedEntry& entry) {
                          const std::string content =
                              archive.substr(entry.offset, entry.size) + entry.link_target;
                          EXPECT_EQ(entry.hash, Sha256Hex(content));
                          if (S_ISREG(entry.mode)) found[entry.name] = content;
                          return absl::OkStatus();
                        }));
  EXPECT_TRUE(found == contents);
}

TEST_F(LocalFilesTest, ConfigsAndSecretsArriveByteForByte) {
  Write("key.bin", std::string("\xEF\xBB\xBF\0\xFF\r\n", 7));
  Write("word", "a$b\n");
  options_.environment = {{"TOKEN", "t"}};
  ExpectWeb(R"(configs: {motd: {content: "hi $$1\n"}}
secrets:
  key: {file: key.bin}
  word: {file: word}
  token: {environment: TOKEN}
  kept: {external: true, name: shop.kept}
  unused: {file: gone}
)" + Web("configs: [motd]\nenvironment: {A: 'secret://word', B: 'secret://kept'}\n"
         "secrets: [key, {source: token, target: t, uid: '7', gid: '8', mode: 0440}, kept]"),
            R"(container { environment { key: "A" value: "a$b\n" }
      secret_environment { key: "B" value: "shop.kept" }
      files { name: "motd" target: "/motd" content: "hi $1\n" }
      files { name: "key" target: "/run/secrets/key" content: "\xEF\xBB\xBF\0\xFF\r\n" secret: true }
      files { name: "token" target: "/run/secrets/t" content: "t" secret: true uid: 7 gid: 8 mode: 0440 }
      files { name: "shop.kept" target: "/run/secrets/kept" secret: true external: true } }
      inline_secrets { names: ["A", "B"] })");
  EXPECT_THAT(Load("secrets: {a: {environment: NO}}\n" + Web("secrets: [a]")),
              StatusIs(kInvalid, R"(1:28: secrets.a.environment: the variable "NO" is not set)"));
}

TEST_F(LocalFilesTest, ACommandRunsOnceAndOnlyWhenAskedTo) {
  options_.services = {"web"};
  ASSERT_OK_AND_ASSIGN(ComposeProject project, Load(R"(secrets:
  key: {x-command: "sh -c 'echo ran >>runs; printf \"%s\\n\\n\" \"$$0\"' '$$HOME; *'"}
  other: {driver: exec, driver_opts: {command: touch runs-too}}
services:
  web: {image: a, environment: [A=secret://key], secrets: [key]}
  idle: {image: a, secrets: [other]}
)"));
  EXPECT_FALSE(PathExists(Path("runs")));
  ASSERT_OK(ResolveSecrets(project));
  EXPECT_EQ(ReadFile(Path("runs")).value(), "ran\n");
  EXPECT_FALSE(PathExists(Path("runs-too")));
  const v1::ContainerSpec& container = project.deployment.services(0).container();
  EXPECT_EQ(container.environment().at("A"), "$HOME; *\n");
  EXPECT_THAT(container.secret_environment(), IsEmpty());
  EXPECT_EQ(container.files(0).ShortDebugString(),
            R"(name: "key" target: "/run/secrets/key" content: "$HOME; *\n" secret: true)");
}

TEST_F(LocalFilesTest, ACommandThatFailsNamesItsSecret) {
  const auto run = [&](const std::string& command) {
    auto project = Load("secrets: {key: {x-command: " + command + "}}\n" + Web("secrets: [key]"));
    return std::string((project.ok() ? ResolveSecrets(*project) : project.status()).message());
  };
  EXPECT_EQ(run("sh -c 'echo hunter2; exit 3'"), "the secret key: sh: exited 3");
  EXPECT_THAT(run("head -c 2000000 /dev/zero"), HasSubstr("limit of 1 MiB"));
  EXPECT_THAT(run("a | b"), HasSubstr("No shell runs it"));
}

TEST_F(LocalFilesTest, TheOriginFollowsTheRepositoryAndNotTheName) {
  const auto origin = [&](const std::string& folder, const std::vector<std::string>& files = {}) {
    options_.working_folder = scratch_.path() + "/" + folder;
    options_.files = files;
    return LoadCompose(options_).value().deployment.origin();
  };
  for (const char* file :
       {"one/compose.yaml", "one/other.yaml", "one/part/compose.yaml", "two/compose.yaml"}) {
    scratch_.Write(file, Web(""));
  }
  ASSERT_OK(RunChecked({"sh", "-ec",
                        R"(cd "$0"; for name in one two; do git init -q $name; git -C $name add .
      git -C $name -c user.name=test -c user.email=test@example.com commit -qm $name; done
      git clone -q one copy)",
                        scratch_.path()}));
  const std::string first = origin("one");
  EXPECT_THAT(first, Not(IsEmpty()));
  EXPECT_EQ(origin("copy"), first);
  EXPECT_NE(origin("two"), first);
  EXPECT_NE(origin("one/part"), first);
  EXPECT_NE(origin("one", {"other.yaml"}), first);
  options_.project_name = "chosen";
  EXPECT_EQ(origin("one"), "");
}

TEST_F(LocalFilesTest, CheckoutsOfOneRepositoryHaveAnIdInCommon) {
  const auto checkout = [&](const std::string& folder) {
    options_.working_folder = scratch_.path() + "/" + folder;
    return LoadCompose(options_).value().deployment.checkout();
  };
  const auto related = [&](const std::string& one, const std::string& other) {
    const v1::Checkout a = checkout(one);
    return absl::c_find_first_of(a.repository_ids(), checkout(other).repository_ids()) !=
           a.repository_ids().end();
  };
  for (const char* folder : {"one/", "one/part/", "two/", "plain/"})
    scratch_.Write(absl::StrCat(folder, "compose.yaml"), Web(""));
  ASSERT_OK(RunChecked({"sh", "-ec", R"(cd "$0"
      for name in one two one; do git init -q $name; git -C $name add .
        git -C $name -c user.name=t -c user.email=t@example.com commit --allow-empty -qm $name; done
      git clone -q one copy; git clone -q --depth 1 "file://$0/one" shallow; cp -r shallow ci
      git -C copy remote set-url origin git@Example.com:team/shop.git
      git -C ci remote set-url origin https://job:token@example.com:8443/team/shop/)",
                        scratch_.path()}));
  EXPECT_TRUE(related("one", "copy"));
  EXPECT_TRUE(related("one", "shallow"));
  EXPECT_TRUE(related("copy", "ci"));
  EXPECT_FALSE(related("one", "two"));
  EXPECT_FALSE(related("one", "one/part"));
  EXPECT_FALSE(related("copy", "plain"));
  options_.environment = {{"GITHUB_SERVER_URL", "https://example.com"},
                          {"GITHUB_REPOSITORY", "team/shop"}};
  EXPECT_TRUE(related("copy", "plain"));

  EXPECT_TRUE(checkout("plain").names_project());
  scratch_.Write("plain/compose.yaml", "name: plain\n" + Web(""));
  EXPECT_FALSE(checkout("plain").names_project());
}

}  // namespace
}  // namespace uc::compose
