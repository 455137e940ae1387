import type { AnyObject } from "../../../shared/base/objects.ts";
import { HAPROXYTECH } from "../installations/haproxytech.ts";
import type { Installation } from "../installations/installation.ts";
import { Handover, mergeInto } from "./handover.ts";
import { HAPROXYTECH_WAYS } from "./haproxytech/index.ts";
import { NGINX_WAYS } from "./nginx/index.ts";
import { handOverPods } from "./pods.ts";
import { handOverServices } from "./services.ts";

/** What a release needs in order to behave as the installation does. An unseen flag counts as not given. */
export function handOver(installation: Installation, objects: readonly AnyObject[]): Handover {
  const { original, controller, configMap, classes } = installation;
  const ways = original === HAPROXYTECH ? HAPROXYTECH_WAYS : NGINX_WAYS;
  const handover = new Handover(installation, ways, objects);
  if (controller && original.takesClassless(controller)) mergeInto(handover.settings, { defaultClass: classes[0] });
  ways.readFlags(handover);
  if (controller) for (const read of [handOverPods, ways.readPods]) read(handover, controller);
  handOverServices(handover, controller);
  if (configMap) ways.readConfigMap(handover, configMap);
  return handover;
}
