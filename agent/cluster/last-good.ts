import type { Cluster } from "../../shared/app/cluster.ts";
import { keyOf } from "../../shared/base/objects.ts";
import type { Connection } from "../../shared/io/kube/connection.ts";
import { type Installation, LAST_GOOD_KEY, storedLastGood } from "../../shared/io/kube/installation.ts";
import { headOf, pathOf } from "../../shared/io/kube/resources.ts";
import { WriteQueue } from "../../shared/io/kube/write-queue.ts";
import type { LastGoodStore } from "../last-good.ts";

/** A ConfigMap that every replica writes, leader or not, so that it is current during a failover too. */
export function clusterStore(connection: Connection, installation: Installation, cluster: Cluster): LastGoodStore {
  const { lastGood: place, fieldManager } = installation;
  let text: string | undefined;
  const queue = new WriteQueue(connection, {
    writer: "last-good",
    async write() {
      if (text === undefined) return;
      const body = { ...headOf("ConfigMap", place), data: { [LAST_GOOD_KEY]: text } };
      await connection.client.apply(pathOf("ConfigMap", place), body, fieldManager, true);
    },
  });
  cluster.objects.ConfigMap.subscribe((key, value) => {
    if (key === keyOf(place) && !value) queue.add();
  });
  return {
    load: () => storedLastGood(cluster.objects.ConfigMap.get(keyOf(place))),
    save(lastGood) {
      text = JSON.stringify(lastGood);
      queue.add();
    },
  };
}
