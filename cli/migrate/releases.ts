import type { Cluster } from "../../shared/app/cluster.ts";
import { assembleCluster, configurationOf, controllerMapAmong } from "../assemble.ts";
import { Classes } from "./classes.ts";
import { grantWhatIsShared } from "./grants.ts";
import { controllerMapFor, convert, nginxMapsAmong } from "./nginx-config-map.ts";
import type { Source } from "./source.ts";

/** The one release that the options mean, as it would be after the move. It serves only its own Ingresses. */
export function chosenRelease({ objects, options }: Source): { cluster: Cluster } {
  const [nginxMap] = nginxMapsAmong(objects);
  const map = controllerMapAmong(objects, options) ?? (nginxMap && controllerMapFor(convert(nginxMap), {}));
  const configuration = configurationOf(map, options);
  const classes = new Classes(objects, configuration.settings.classes, new Map(), configuration.settings.defaultClass);
  const settings = { ...configuration.settings, classes: classes.setting, defaultClass: classes.assumedClass };
  const cluster = assembleCluster(objects, options, { ...configuration, settings });
  grantWhatIsShared(cluster);
  return { cluster };
}
