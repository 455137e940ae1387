import { Kubernetes } from "../../lab/cluster.js";
import { Webhook } from "../../lab/cluster-webhook.js";
import { controllerMap } from "../../lab/objects.js";
import { SETTINGS, startOrigin } from "../load.js";
import { connectTo } from "./api.js";
import { NAMESPACES, range, site } from "./workload.js";

const NGINX_CLASS = {
  apiVersion: "networking.k8s.io/v1",
  kind: "IngressClass",
  metadata: { name: "nginx" },
  spec: { controller: "k8s.io/ingress-nginx" },
};

export const STAGE_SETTINGS = { ...SETTINGS, classes: { hawser: "standard", nginx: "ingress-nginx" } };

/** One API server with the workload's namespaces and pods, for as long as `work` takes. */
export async function onStage(work) {
  const kubernetes = new Kubernetes();
  const started = [kubernetes];
  try {
    await kubernetes.start();
    started.push(await startOrigin(kubernetes.folder));
    const api = connectTo(kubernetes);
    await api.createAll([
      NGINX_CLASS,
      controllerMap(STAGE_SETTINGS),
      ...NAMESPACES.map((name) => ({ apiVersion: "v1", kind: "Namespace", metadata: { name } })),
    ]);
    let size = 0;
    async function growTo(wanted) {
      await api.createAll(range(size, wanted).flatMap((number) => site(number)));
      size = wanted;
    }
    await work({ kubernetes, api, growTo }).finally(api.close);
  } finally {
    await Promise.all(started.map((one) => one.stop()));
  }
}

/** Runs `work`, and then stops the program. */
export async function using(program, work) {
  try {
    return await work(program);
  } finally {
    await program.stop();
  }
}

async function unregister(webhook) {
  const kinds = "validatingwebhookconfigurations,mutatingwebhookconfigurations";
  await webhook.kubernetes.must(["delete", kinds, "--all"]);
  await webhook.until("the API server to forget the webhook", async () => (await webhook.probe()) === "admitted");
}

/** Both webhooks are registered during `work`, and gone after it. */
export async function withWebhook(kubernetes, work) {
  const webhook = await new Webhook(kubernetes).start();
  const result = await using(webhook, work);
  await unregister(webhook);
  return result;
}

/** The webhook is frozen during `work`, so that it stays warm and does not register itself again. */
export async function withoutWebhook(webhook, work) {
  process.kill(webhook.process.pid, "SIGSTOP");
  const result = await unregister(webhook)
    .then(work)
    .finally(() => process.kill(webhook.process.pid, "SIGCONT"));
  await webhook.inForce();
  return result;
}
