#include "tools/uc-lab/images.h"

#include <unistd.h>

#include <cstdio>
#include <filesystem>
#include <string>

#include "absl/strings/str_cat.h"
#include "base/crypto.h"
#include "base/files.h"
#include "base/status.h"
#include "base/subprocess.h"
#include "tools/uc-lab/enter.h"

namespace uc::lab {
namespace {

constexpr char kEchoProgram[] = "/uc-lab-echo";

// The script that makes the images. Its arguments are the registry, busybox and the echo server. It
// uses `docker import` rather than `docker build`, because that works alike with every Docker
// client.
constexpr char kImageScript[] = R"(
registry=$1
root=$(mktemp -d /var/tmp/image.XXXXXX)
chmod 755 "$root"
cd "$root"
mkdir bin etc root
mkdir -m 1777 tmp
printf 'root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n' >etc/passwd
printf 'root:x:0:\nnogroup:x:65534:\n' >etc/group
cp "$2" bin/busybox
for library in $(ldd "$2" | grep -o '/[^ ]*'); do cp --parents "$library" .; done
for applet in $("$2" --list); do [ -e "bin/$applet" ] || ln -s busybox "bin/$applet"; done

publish() {
  image=$registry/$1
  shift
  tar -cf - . | docker import --change 'ENV PATH=/bin' "$@" - "$image"
  docker push "$image"
  docker rmi "$image"
}

publish busybox:latest --change 'CMD ["sh"]'
cp "$3" bin/echo-server
for version in v1 broken v2; do
  # Image lists give times in whole seconds, and v2 must be the newer there too.
  [ $version != v2 ] || sleep 1
  echo $version >etc/echo-version
  publish echo:$version --change 'CMD ["echo-server"]' --change 'EXPOSE 8080'
done
rm -r "$root"
)";

absl::StatusOr<std::string> CacheKey(const std::string& busybox) {
  UC_ASSIGN_OR_RETURN(const std::string shell, ReadFile(busybox));
  UC_ASSIGN_OR_RETURN(const std::string server, ReadFile(ProgramFolder() + kEchoProgram));
  return Sha256Hex(absl::StrCat(kImageScript, shell, server));
}

absl::Status CopyContents(const std::string& from, const std::string& to) {
  std::error_code error;
  std::filesystem::copy(from, to, std::filesystem::copy_options::recursive, error);
  return error ? absl::ErrnoToStatus(error.value(), "copying " + from) : absl::OkStatus();
}

absl::Status SaveInCache(const std::string& storage, const std::string& entry) {
  const std::string draft = absl::StrCat(entry, ".", getpid());
  UC_RETURN_IF_ERROR(MakeFolders(draft));
  const absl::Status copied = CopyContents(storage, draft);
  // The rename fails if another lab has filled the cache first, and its images serve just as well.
  if (copied.ok()) std::rename(draft.c_str(), entry.c_str());
  UC_RETURN_IF_ERROR(RemoveAll(draft));
  return copied;
}

}  // namespace

absl::Status FillRegistry(const Lab& lab) {
  UC_ASSIGN_OR_RETURN(const std::string busybox, FindProgram("busybox"));
  UC_ASSIGN_OR_RETURN(const std::string key, CacheKey(busybox));
  const std::string entry = absl::StrCat(kCacheFolder, "/", key);
  const std::string storage = lab.registry().DataFolder() + "/docker-registry";
  if (PathExists(entry)) return CopyContents(entry, storage);

  UC_RETURN_IF_ERROR(
      RunOnHost(lab.client(),
                {"sh", "-es", kRegistryAddress, busybox, absl::StrCat(kBuildFolder, kEchoProgram)},
                kImageScript));
  return SaveInCache(storage, entry);
}

}  // namespace uc::lab
