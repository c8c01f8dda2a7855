#include "absl/time/clock.h"
#include "machine/operations/lifecycle/maintenance_page.h"
#include "machine/server/api/services.h"
#include "machine/server/daemon/ingress_settings.h"
#include "uc/v1/ingress.grpc.pb.h"

namespace uc::api {
namespace {

// Implements the service IngressAdmin of ingress.proto.
class IngressService final : public DaemonService<v1::IngressAdmin::Service> {
 public:
  using MemberService::MemberService;

  grpc::Status SetMaintenancePage(grpc::ServerContext*,
                                  const v1::SetMaintenancePageRequest* request,
                                  v1::SetMaintenancePageResponse* response) override {
    return RespondWithQuorum(response, [&](daemon::Member& member) {
      return lifecycle::SetMaintenancePage(member.mirror(), member.peers(), *request, absl::Now(),
                                           member.closing());
    });
  }

  grpc::Status AddCertificate(grpc::ServerContext*, const v1::AddCertificateRequest* request,
                              v1::AddedCertificate* response) override {
    return RespondWithQuorum(response, [&](daemon::Member& member) {
      return uc::daemon::AddCertificate(member.mirror(), *request);
    });
  }

  grpc::Status ListCertificates(grpc::ServerContext*, const v1::ListCertificatesRequest*,
                                v1::ListCertificatesResponse* response) override {
    return RespondAsMember(response, [&](daemon::Member& member) {
      return uc::daemon::ListCertificates(control::FreshMirror(member));
    });
  }

  grpc::Status RemoveCertificate(grpc::ServerContext*, const v1::RemoveCertificateRequest* request,
                                 v1::AddedCertificate* response) override {
    return RespondWithQuorum(response, [&](daemon::Member& member) {
      return uc::daemon::RemoveCertificate(member.mirror(), *request);
    });
  }

  grpc::Status ConfigureIngress(grpc::ServerContext*, const v1::ConfigureIngressRequest* request,
                                v1::ConfigureIngressResponse* response) override {
    return RespondWithQuorum(response, [&](daemon::Member& member) {
      return uc::daemon::ConfigureIngress(member.mirror(), member.peers(), *request,
                                          member.closing());
    });
  }
};

}  // namespace

std::unique_ptr<grpc::Service> MakeIngressService(daemon::Daemon& daemon) {
  return std::make_unique<IngressService>(daemon);
}

}  // namespace uc::api
