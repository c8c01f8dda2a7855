#include "machine/ingress/haproxy/config_files.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/substitute.h"
#include "machine/ingress/haproxy/backend_config.h"
#include "machine/ingress/haproxy/frontend_config.h"
#include "machine/ingress/haproxy/syntax.h"

namespace uc::haproxy {
namespace {

// An idle connection lasts longer than load balancers keep theirs, so that they are the ones to
// close it. Keepalive probes let the kernel notice a replica whose machine has gone silent.
constexpr char kGlobal[] = R"(# Written by ucd, which replaces it.
global
  chroot $$FOLDER/jail
  user haproxy
  group haproxy
  stats socket $$FOLDER/admin.sock mode 600 level admin
  log stderr format iso daemon notice
  log stdout len 40000 format iso daemon info
  lua-load $$FOLDER/uc.lua
  fd-hard-limit 262144
  mworker-max-reloads 100
  tune.bufsize 32768
  tune.maxrewrite 6144
  tune.http.maxhdr 256
  tune.ssl.cachesize $0
  ssl-default-bind-options ssl-min-ver TLSv1.2
  ssl-default-bind-ciphers ECDHE+AESGCM:ECDHE+CHACHA20

defaults tcp
  mode tcp
  balance roundrobin
  retries 20
  option redispatch 1
  option tcpka
  timeout connect 1s
  timeout client 7d
  timeout server 7d

defaults http from tcp
  mode http
  http-reuse always
  option abortonclose
  option idle-close-on-response
  srvtcpka-idle 3s
  srvtcpka-intvl 3s
  srvtcpka-cnt 20
  timeout http-request 1m
  timeout http-keep-alive 620s
  timeout server $1
  timeout tunnel $2
  http-error status 401 content-type text/plain string "This site needs a login.\n"
  http-error status 403 content-type text/plain string "This site is closed to you.\n"
  http-error status 413 content-type text/plain string "The request's body is too large.\n"
  http-error status 502 content-type text/plain string "The site's replica failed to answer.\n"
  http-error status 503 content-type text/plain string "This site has no ready replica.\n"
  http-error status 504 content-type text/plain string "The site's replica took too long.\n"
)";

// HAProxy's own rules can neither wait for a condition nor send a page larger than a buffer.
constexpr char kScript[] = R"(-- Written by ucd, which replaces it.
local routes = Map.new("$FOLDER/route-ids.map", Map._str)
local pools = Map.new("$FOLDER/pools.map", Map._str)

core.register_action("hold", {"http-req"}, function(txn)
  local id, start = txn:get_var("txn.id"), core.now()
  while txn.sf:stopping() == "0" do
    local hold = tonumber(pools:slookup(routes:slookup(id)):match("%d+$") or 0)
    local now = core.now()
    if (now.sec - start.sec) * 1000 + (now.usec - start.usec) / 1000 >= hold then return end
    core.msleep(40)
  end
end)

local pages = {}
for backend in io.lines("$FOLDER/pages/index") do
  pages[backend] = io.lines("$FOLDER/pages/" .. backend .. ".html", "a")()
end

core.register_service("maintenance", "http", function(applet)
  local page = pages[applet.sf:be_name():gsub(":grpc$", "")]
  applet:set_status(503)
  applet:add_header("Content-Type", "text/html; charset=utf-8")
  applet:add_header("Content-Length", #page)
  applet:add_header("Cache-Control", "no-store")
  applet:add_header("Retry-After", "60")
  applet:start_response()
  applet:send(page)
end)
)";

constexpr char kDefaultPage[] = R"(<!doctype html>
<meta name="viewport" content="width=device-width">
<title>Down for maintenance</title>
<body style="font-family: sans-serif; text-align: center; margin-top: 20vh">
<h1>Down for maintenance</h1>
<p>This site will be back soon.
)";

// Users' text never contains $FOLDER here, because Quote escapes every dollar sign.
std::string InFolder(absl::string_view text, const std::string& folder) {
  return absl::StrReplaceAll(text, {{"$FOLDER", folder}});
}

std::string MainConfig(const Layout& layout, const std::string& folder) {
  const routes::HttpPolicy defaults;
  std::string text = absl::Substitute(kGlobal, layout.frontends.client_auth.empty() ? 20000 : 0,
                                      Milliseconds(defaults.response_timeout),
                                      Milliseconds(defaults.stream_timeout));
  text += FrontendConfig(layout.frontends, layout.groups.contains(kOwnProxyPool));
  for (const auto& [key, group] : layout.groups) text += BackendConfig(key, group);
  for (const std::string& name : layout.spares) text += BackendConfig("", {name});
  return InFolder(text, folder);
}

std::string MapText(const std::map<std::string, std::string>& entries) {
  std::string text;
  for (const auto& [key, value] : entries) absl::StrAppend(&text, key, " ", value, "\n");
  return text;
}

}  // namespace

std::map<std::string, std::string> ConfigFiles(const Layout& layout, const std::string& folder) {
  std::map<std::string, std::string> files = {
      {kConfigFile, MainConfig(layout, folder)},
      {"uc.lua", InFolder(kScript, folder)},
      {"trusted.list", absl::StrJoin(layout.frontends.trusted_proxies.ranges, "\n") + "\n"}};
  for (const auto& [name, entries] : layout.maps) files[name] = MapText(entries);
  for (const auto& [port, hostnames] : layout.certified) {
    std::string& list = files[CertificateList(port)];
    for (const std::string& hostname : hostnames) {
      list += CertificateListEntry({true, port, hostname}, layout, folder + "/");
      files[CertificateFile(hostname)] = layout.certificates->by_hostname.at(hostname);
    }
  }
  for (const auto& [site, auth] : layout.frontends.client_auth)
    files[AuthoritiesFile(site)] = auth.authorities;
  std::string& index = files["pages/index"];
  for (const auto& [key, group] : layout.groups) {
    const auto& page = group.settings.policy.maintenance;
    if (!page) continue;
    absl::StrAppend(&index, group.name, "\n");
    files["pages/" + group.name + ".html"] = page->html.empty() ? kDefaultPage : page->html;
  }
  return files;
}

std::string DescribeLayout(const Layout& layout, const std::string& folder) {
  constexpr char kHidden[] = "(hidden)";
  Layout shown = {.frontends = layout.frontends, .groups = layout.groups};
  for (auto& [key, group] : shown.groups) {
    BackendSettings& settings = group.settings;
    if (!settings.caddy_secret.empty()) settings.caddy_secret = kHidden;
    if (settings.policy.logins) std::ranges::fill(*settings.policy.logins, kHidden);
  }
  std::string text = absl::StrCat(MainConfig(shown, folder), "\n# ", kRoutesMap, "\n");
  for (const auto& [key, value] : layout.maps.at(kRoutesMap))
    absl::StrAppend(&text, "#   ", key, " ", value, "\n");
  return text;
}

}  // namespace uc::haproxy
