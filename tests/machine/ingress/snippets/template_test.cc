#include "machine/ingress/snippets/template.h"

#include <random>

#include "absl/strings/str_replace.h"
#include "machine/network/routes/ingress_names.h"
#include "resolver/global_options.h"
#include "tests/base/fakes/testing.h"

namespace uc::testing {
namespace {

std::string Render(const std::string& text) {
  const absl::StatusOr<snippets::RenderedSnippet> rendered =
      snippets::RenderSnippet({"shop", "Web", text});
  if (!rendered.ok()) return std::string(rendered.status().message());
  return absl::StrReplaceAll(rendered->caddyfile, {{routes::PoolName("shop", "web"), "WEB"},
                                                   {routes::PoolName("shop", "api.v2"), "API"},
                                                   {routes::PoolName("blog", "db"), "DB"}});
}

TEST(Template, HasTheFormsThatSnippetsUse) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"a {host} {\n}}", "a {host} {\n}}"},
      {"{{upstreams}} {{ upstreams 8000 }} {{.Name}}", "WEB WEB:8000 Web"},
      {R"({{upstreams "api.v2" 9000}} {{upstreams `db.blog.internal`}})", "API:9000 DB"},
      {"{{upstreams .Name 1}}", "WEB:1"},
      {"to \n {{- range $ip := index .Upstreams .Name}} https://{{$ip}}{{end -}} \n !",
       "to https://WEB!"},
      {"{{range $i, $ip:=(index .Upstreams \"web\")}}{{$ip}}{{else}}none{{end}}", "WEB"},
      {"{{if .Upstreams.web}}{{range .Upstreams.web}}{{.}}:1{{end}}{{end}}", "WEB:1"},
      {"a{{/* }} */}}b{{\"{{\"}}", "ab{{"}};
  for (const auto& [text, expected] : cases) EXPECT_EQ(Render(text), expected) << text;
}

TEST(Template, AnErrorGivesTheLineAndQuotesNothing) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"\n\n{{hunter2}}", "the x-caddy of Web.shop: line 3: this action is not supported"},
      {"{{upstreams 65536}}", "1 to 65535"},
      {"{{upstreams", "is not closed"},
      {"{{\"hunter2}}", "is not closed"},
      {"{{end}}", "belongs to nothing"},
      {"{{range .Upstreams.web}}", "has no {{end}}"},
      {"{{range $i, $ip := .Upstreams.web}}{{$i}}{{end}}", "not supported"},
      {std::string(snippets::kMaxSnippetBytes + 1, 'a'), "limit of 256 KiB"}};
  for (const auto& [text, message] : cases) {
    EXPECT_THAT(Render(text), ::testing::HasSubstr(message));
    EXPECT_THAT(Render(text), ::testing::Not(::testing::HasSubstr("hunter2")));
  }
}

TEST(Template, AnyTextIsRenderedOrRefused) {
  const std::vector<std::string> pieces = {
      "{{", "}}",    "{{- ",       " -}}",         " ",         "\n",    "\"",
      "`",  "/*",    "*/",         ":=",           ":",         "(",     "{",
      "}",  "range", "if",         "else",         "end",       "index", "$a",
      ".",  ".Name", ".Upstreams", ".Upstreams.a", "upstreams", "80",    "email"};
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  for (int round = 0; round < 20'000; ++round) {
    std::string text;
    for (size_t count = random() % 12; count > 0; --count) text += pieces[random() % pieces.size()];
    const absl::StatusOr<snippets::RenderedSnippet> rendered =
        snippets::RenderSnippet({"shop", "web", text});
    ASSERT_TRUE(rendered.ok() || absl::IsInvalidArgument(rendered.status())) << text;
    if (text.find("{{") == std::string::npos) {
      ASSERT_EQ(rendered.value().caddyfile, text);
    }
    ASSERT_LE(ReadGlobalOptions(text).value().block_bytes, text.size());
  }
}

TEST(GlobalOptions, AreThoseOfTheFirstBlockAlone) {
  const std::string block =
      "# x\r\n{\r\n log {\n email no\n }\n email \"a@b.test\" # c\r\n acme_ca https://ca.test\r\n "
      "admin off\n}";
  ASSERT_OK_AND_ASSIGN(const GlobalOptions options,
                       ReadGlobalOptions(block + "\na.test {\n acme_ca_root no\n}"));
  EXPECT_EQ(options.block_bytes, block.size());
  EXPECT_EQ(options.email, "a@b.test");
  EXPECT_EQ(options.acme_ca, "https://ca.test");
  EXPECT_EQ(options.acme_ca_root, "");
  EXPECT_THAT(options.warnings, ::testing::ElementsAre(::testing::StartsWith("admin has no")));
  EXPECT_EQ(ReadGlobalOptions("a.test {\n email no\n}").value().block_bytes, 0);
  EXPECT_THAT(ReadGlobalOptions("{\n acme_dns x\n}").status(),
              StatusIs(absl::StatusCode::kInvalidArgument, "line 2: acme_dns is not supported"));
}

}  // namespace
}  // namespace uc::testing
