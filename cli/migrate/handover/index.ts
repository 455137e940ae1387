import type { AnyObject } from "../../../shared/base/objects.ts";
import { isOn } from "../installations/controller.ts";
import { type Installation, keyAgainstSnippets } from "../installations/installation.ts";
import { handOverCollectorVariables } from "./collector-variables.ts";
import { handOverConfigMap } from "./config-map.ts";
import { handOverFlags } from "./flags.ts";
import { Handover, mergeInto } from "./handover.ts";
import { handOverScraping } from "./metrics.ts";
import { handOverPods } from "./pods.ts";
import { handOverServices } from "./services.ts";

/** What a release needs in order to behave as the installation does. An unseen flag counts as not given. */
export function handOver(installation: Installation, objects: readonly AnyObject[]): Handover {
  const handover = new Handover(installation, objects);
  const { controller, configMap, classes } = installation;
  mergeInto(handover.settings, {
    defaultClass: controller && isOn(controller, "watch-ingress-without-class") ? classes[0] : undefined,
    metrics: { ingressNginxNames: true },
    nginx: {
      snippets: keyAgainstSnippets(installation) ? "off" : "translate",
      sslPassthrough: controller !== undefined && isOn(controller, "enable-ssl-passthrough"),
    },
  });
  if (controller)
    for (const read of [handOverFlags, handOverPods, handOverScraping, handOverCollectorVariables])
      read(handover, controller);
  handOverServices(handover, controller);
  if (configMap) handOverConfigMap(handover, configMap);
  return handover;
}
