#include "machine/ingress/caddy/upstreams.h"

#include <algorithm>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "machine/host/ports/ports.h"
#include "machine/ingress/caddy/caddy_config.h"
#include "machine/network/dns/ingress_zone.h"
#include "machine/network/routes/ingress_names.h"

namespace uc::caddy {
namespace {

bool MentionsPool(const std::string& text) { return absl::StrContains(text, routes::kPoolZone); }

absl::Status MisplacedPool() {
  return Invalid(
      "replicas come and go without a reload, so their addresses can only be the upstreams of "
      "reverse_proxy or the like, with one port each and beside no fixed upstream");
}

// Rejects an upstream that looks like a service's name. Caddy resolves a fixed upstream with the
// host's resolver, which knows no services.
absl::Status CheckFixedUpstream(const std::string& dial) {
  const size_t colon = dial.rfind(':');
  const std::string host = absl::AsciiStrToLower(dial.substr(0, colon));
  const auto dots = std::ranges::count(host, '.');
  const bool service = dots == 0 ? host != "localhost" : dots <= 2 && host.ends_with(".internal");
  if (!service || host.empty() || host.find_first_of("{[/") != std::string::npos) {
    return absl::OkStatus();
  }
  return Invalid("Caddy cannot look up ", host, ". For a service, write {{upstreams \"",
                 dots == 1 ? host.substr(0, host.find('.')) : host, "\"",
                 colon == std::string::npos ? "" : " " + dial.substr(colon + 1),
                 "}}; for another host, its address or its full name with a final dot");
}

Json PoolLookup(const std::string& pool, uint32_t port, Ipv4Address dns_address) {
  const std::string server =
      absl::StrCat("udp/", dns_address.ToString(), ":", ports::kIngressDnsPort);
  return {{"source", "a"},
          {"name", dns::PoolQuestion(pool, absl::StrCat(port)) + "."},
          {"port", absl::StrCat(port)},
          {"refresh", absl::FormatDuration(kUpstreamRefresh)},
          {"resolver", {{"addresses", ListOf(server)}}}};
}

// Replaces the pools among a reverse proxy's upstreams with DNS lookups, and adds them to `pools`.
absl::Status LookUpPools(Json& proxy, Ipv4Address dns_address,
                         std::map<std::string, uint16_t>& pools) {
  const Json upstreams = At(proxy, "/upstreams");
  if (!MentionsPool(upstreams.dump())) {
    for (const Json& upstream : upstreams) {
      UC_RETURN_IF_ERROR(CheckFixedUpstream(upstream.value("dial", "")));
    }
    return absl::OkStatus();
  }
  Json sources = Json::array();
  for (const Json& upstream : upstreams) {
    const std::string dial = upstream.value("dial", "");
    const std::string pool = dial.substr(0, dial.rfind(':'));
    uint32_t port = 0;
    if (!routes::IsPoolName(pool) || pool == dial ||
        !absl::SimpleAtoi(dial.substr(pool.size() + 1), &port)) {
      return MisplacedPool();
    }
    pools.try_emplace(pool, port);
    sources.push_back(PoolLookup(pool, port, dns_address));
  }
  Json& transport = proxy["transport"];
  transport.emplace("protocol", "http");
  if (transport["protocol"] == "http" || transport["protocol"] == "fastcgi") {
    transport.emplace("dial_timeout", "1s");
  }
  if (transport["protocol"] == "http") {
    // Caddy must give up an idle connection before the app does, or a request may cross the close.
    transport.emplace(
        "keep_alive",
        Json{{"probe_interval", "3s"}, {"max_idle_conns_per_host", 128}, {"idle_timeout", "1s"}});
  }
  proxy.erase("upstreams");
  proxy["dynamic_upstreams"] =
      sources.size() == 1 ? sources[0] : Json{{"source", "multi"}, {"sources", sources}};
  return absl::OkStatus();
}

// Returns a handler that sends a request through `proxy`, and once more if that fails.
//
// Go repeats a safe request by itself if it fails on a reused connection. If the request has killed
// the replica, Caddy then sees only a failed dial, and would go on to every other replica. So the
// first attempt has no retries, and the second reuses no connection.
Json ResendingOnce(const Json& proxy) {
  Json first = proxy;
  for (const char* key : {"retries", "try_duration", "try_interval", "retry_match"}) {
    first["load_balancing"].erase(key);
  }
  Json second = proxy;
  Json& transport = second["transport"];
  transport.emplace("protocol", "http");
  if (transport["protocol"] == "http") transport["keep_alive"] = {{"enabled", false}};
  return {{"handler", "subroute"},
          {"routes", ListOf(Route(first))},
          {"errors", {{"routes", ListOf(Route(second))}}}};
}

// Gives a proxy that imports common_proxy its retries, unless it has a retry matcher of its own.
void ApplyCommonRetries(Json& proxy) {
  const Json marker = {{"method", ListOf("UC-COMMON-PROXY")}};
  Json matchers = At(proxy, "/load_balancing/retry_match");
  const auto found = std::remove(matchers.begin(), matchers.end(), marker);
  if (found == matchers.end()) return;
  matchers.erase(found, matchers.end());
  Json& retry_match = proxy["load_balancing"]["retry_match"];
  retry_match = matchers;
  if (!matchers.empty()) return;
  // Caddy always retries a failed dial. Beyond that, it may only wait for an upstream to appear.
  retry_match = ListOf(Not(ValueMatches("{http.reverse_proxy.upstream.hostport}", ":")));
  // An error of a response's own routes must not count as a failure of the replica.
  if (proxy.contains("handle_response")) return;
  const Json safe = {{"method", Json::array({"GET", "HEAD", "OPTIONS"})}};
  proxy = Json{{"handler", "subroute"},
               {"routes", Json::array({Route(safe, ResendingOnce(proxy)), Route(proxy)})}};
}

}  // namespace

absl::Status RewriteProxies(Json& json, Ipv4Address dns_address,
                            std::map<std::string, uint16_t>& pools) {
  std::vector<Json*> proxies;
  UC_RETURN_IF_ERROR(Walk(json, [&](const Node& node) {
    if (IsHandler(*node.json, "reverse_proxy")) proxies.push_back(node.json);
    const bool misplaced = node.key != "dial" && node.json->is_string() && MentionsPool(*node.json);
    return misplaced ? MisplacedPool() : absl::OkStatus();
  }));
  for (Json* proxy : proxies) {
    UC_RETURN_IF_ERROR(LookUpPools(*proxy, dns_address, pools));
    // Only a proxy with no other proxy inside is replaced, so the later pointers stay valid.
    ApplyCommonRetries(*proxy);
  }
  return absl::OkStatus();
}

}  // namespace uc::caddy
