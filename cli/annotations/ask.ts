import { type Offer, QUESTION_ANNOTATION, readOffer } from "../../shared/app/offer/schema.ts";
import { ApiError, type KubeClient } from "../../shared/io/kube/client.ts";
import { headOf, pathOf } from "../../shared/io/kube/resources.ts";

const QUESTION_NAME = "hawser-annotations";

/** The webhook's answer to a dry run, which stores nothing, or else why there is none. */
export async function askWebhook(client: KubeClient, namespace: string, className = ""): Promise<Offer | string> {
  const metadata = { generateName: `${QUESTION_NAME}-`, annotations: { [QUESTION_ANNOTATION]: className } };
  const backend = { service: { name: QUESTION_NAME, port: { number: 80 } } };
  const body = {
    ...headOf("Ingress", { ...metadata, namespace }),
    spec: { ingressClassName: className || undefined, defaultBackend: backend },
  };
  try {
    await client.send("POST", pathOf("Ingress", { namespace }), { body, query: { dryRun: "All" } });
    return `No webhook answered a dry run there${className && ` for the class ${className}`}: it is off, older than this command, or does not serve the namespace.`;
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    return (
      readOffer(error.message) ??
      `Asking the webhook takes a dry run of an Ingress there, which failed: ${error.message}`
    );
  }
}
