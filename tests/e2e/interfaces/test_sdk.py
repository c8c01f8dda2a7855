"""The installed SDK, as a project outside the checkout uses it. No lab is needed."""

import os
import re
import shlex
import shutil
import subprocess

import pytest
from lab import ROOT, UC_LAB

BUILD = UC_LAB.parents[1]
PAGES = sorted([ROOT / "README.md", *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/*/*.md")])
REHEARSAL = """\
good: RESULT_COMMITTED
broken: RESULT_ROLLED_BACK
shop.web.1.r1 is running
shop.web.2.r1 is running
"""

# The outside project has a base/status.h of its own, defaults to an old C++ standard, and uses gRPC
# itself.
MORE_TARGETS = """
find_package(gRPC CONFIG REQUIRED)
add_library(snippets SHARED snippets.cc)
target_include_directories(snippets PRIVATE .)
target_compile_options(snippets PRIVATE -Wall -Werror -Wno-unused)
target_link_options(snippets PRIVATE LINKER:--no-undefined)
target_link_libraries(snippets PRIVATE uc::testing gRPC::grpc++)
add_executable(resolve resolve.cc)
target_link_libraries(resolve PRIVATE uc::resolver)
"""
RESOLVE = """
#include <uc/resolver/resolver.h>
int main() { return absl::IsInvalidArgument(uc::Resolve({}, {}).status()) ? 0 : 1; }
"""


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, timeout=600, **options)
    assert result.returncode == 0, f"{command}\n{result.stdout}{result.stderr}"
    return result


def snippets():
    """Yields the page, first line and text of each block of C++ in the docs."""
    for page in PAGES:
        text = page.read_text()
        for block in re.finditer(r"^ *```(?:cpp|c\+\+|cc)\n(.*?)^ *```$", text, re.M | re.S):
            yield page, text.count("\n", 0, block.start(1)) + 1, block[1]


def snippets_source():
    """Joins the docs' blocks of C++ into one source file. A block with an #include is taken as a
    file, and any other block as the body of a function.
    """
    includes, parts = {"#include <uc/uc.h>", "#include <iostream>"}, []
    for number, (page, line, text) in enumerate(snippets()):
        own = re.findall(r"^#include.*", text, re.M)
        includes.update(own)
        code = f'#line {line} "{page}"\n' + re.sub(r"^#include.*", "", text, flags=re.M)
        if not own:
            code = f"absl::Status Run(uc::Client& client) {{\n{code}return absl::OkStatus(); }}\n"
        parts.append(f"namespace snippet{number} {{\n{code}}}\n")
    return "\n".join([*sorted(includes), *parts])


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """Returns the SDK's folder, after the SDK has been installed somewhere else and moved there."""
    folder = tmp_path_factory.mktemp("sdk")
    # This does the work of `cmake --install`, which would also leave a file owned by root in the
    # build folder.
    script = (BUILD / "cmake/sdk/cmake_install.cmake").resolve()
    run("cmake", f"-DCMAKE_INSTALL_PREFIX={folder}/first", "-P", script)
    (folder / "first").rename(folder / "moved")
    yield folder / "moved"
    shutil.rmtree(folder)


def assert_rehearses_with_the_systems_libraries(program):
    result = run(program)
    assert (result.stdout, result.stderr) == (REHEARSAL, "")
    undefined = run("nm", "--undefined-only", "--demangle", program).stdout
    for symbol in ["grpc::ServerBuilder::BuildAndStart", "protobuf::Message::", "Mutex::Lock"]:
        assert symbol in undefined


def test_the_headers_are_those_of_the_docs_and_need_no_others(prefix):
    include = prefix / "include"
    assert [folder.name for folder in include.iterdir()] == ["uc"]
    listed = set(re.findall(r'#include "uc/(.*)"', (include / "uc/uc.h").read_text()))
    rows = re.findall(r"^\| (`.*?) \|", (ROOT / "docs/reference/sdk.md").read_text(), re.M)
    documented = set(re.findall(r"`([\w/]+\.h)`", " ".join(rows)))
    assert documented == listed | {"testing/cluster.h"}, "see cmake/sdk/CMakeLists.txt"
    for header in include.rglob("*.h"):
        for name in re.findall(r'^#include "(.*)"', header.read_text(), re.M):
            assert name.startswith(("absl/", "google/")) or (include / name).exists(), header
    for file in [*prefix.rglob("*.cmake"), *prefix.rglob("*.pc")]:
        assert str(ROOT) not in file.read_text()


def test_the_docs_show_the_example_as_it_is():
    example = (ROOT / "examples/sdk/main.cc").read_text()
    assert example.split("\n", 1)[1] in [text for _, _, text in snippets()]


def test_find_package_builds_the_example_and_every_snippet_of_the_docs(prefix, tmp_path):
    source = shutil.copytree(ROOT / "examples/sdk", tmp_path / "source")
    with (source / "CMakeLists.txt").open("a") as lists:
        lists.write(MORE_TARGETS)
    (source / "snippets.cc").write_text(snippets_source())
    (source / "resolve.cc").write_text(RESOLVE)
    (source / "base").mkdir()
    (source / "base/status.h").write_text("#error this one is not uc's\n")
    build = tmp_path / "build"
    settings = [f"-DCMAKE_PREFIX_PATH={prefix}", "-DCMAKE_CXX_STANDARD=14"]
    run("cmake", "-G", "Ninja", "-S", source, "-B", build, *settings)
    run("cmake", "--build", build, "--parallel", "1")

    assert_rehearses_with_the_systems_libraries(build / "uc-sdk-rehearsal")
    run(build / "resolve")
    assert "grpc" not in run("ldd", build / "resolve").stdout
    missing = subprocess.run([build / "uc-sdk-example", "none.yaml"], capture_output=True)
    assert missing.returncode == 1 and b"none.yaml" in missing.stderr


def test_pkg_config_builds_the_example(prefix, tmp_path):
    environment = os.environ | {"PKG_CONFIG_PATH": str(next(prefix.rglob("pkgconfig")))}
    flags = run("pkg-config", "--cflags", "--libs", "uc", "uc-testing", env=environment).stdout
    source = ROOT / "examples/sdk/rehearsal.cc"
    run("g++", "-std=c++20", source, "-o", tmp_path / "rehearsal", *shlex.split(flags))
    assert_rehearses_with_the_systems_libraries(tmp_path / "rehearsal")
