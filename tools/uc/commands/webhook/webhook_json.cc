#include "tools/uc/commands/webhook/webhook_json.h"

#include "proto/events/event_text.h"

namespace uc::cli {

Words KindWords(const v1::EventSelector& selector) {
  Words words;
  for (int i = 0; i < selector.kinds_size(); ++i) words.push_back(KindWord(selector.kinds(i)));
  return words;
}

std::string StyleWord(const v1::WebhookInfo& hook) {
  const std::string word = EnumWord(hook.style());
  return word.substr(word.rfind('_') + 1);
}

Json WebhookJson(const v1::WebhookInfo& hook) {
  return {{"name", hook.name()},
          {"url", hook.url()},
          {"projects", ArrayOf(hook.selector().projects())},
          {"services", ArrayOf(hook.selector().services())},
          {"machines", ArrayOf(hook.selector().machines())},
          {"kinds", KindWords(hook.selector())},
          {"created_at", TimeJson(hook.created_at())},
          {"machine", hook.machine()},
          {"delivered", hook.delivered()},
          {"delivered_at", TimeJson(hook.delivered_at())},
          {"pending_id", hook.pending_id()},
          {"pending_since", TimeJson(hook.pending_since())},
          {"failures", hook.failures()},
          {"error", hook.error()},
          {"off", hook.off()},
          {"style", StyleWord(hook)}};
}

}  // namespace uc::cli
