import { type Finding, finding, quote } from "../../base/findings.ts";
import { type HttpProxy, refOf } from "../../base/objects.ts";
import { classAnnotationOf, classNamedBy } from "../classes.ts";
import { unknownAnnotations } from "../unknown-annotations.ts";
import { contour } from "./dialect.ts";

/** An HTTPProxy is never served, which matters where its class is one that hawser takes over. */
export function httpProxyFindings(proxy: HttpProxy, isOwnClass: boolean): Finding[] {
  const [name, annotation] = [classNamedBy(proxy), classAnnotationOf(proxy)];
  const place = annotation ? { annotation, value: proxy.metadata.annotations?.[annotation] } : {};
  const subject = name === undefined ? "objects without a class" : `the class ${quote(name)}`;
  if (!isOwnClass) {
    const cause = `hawser does not serve HTTPProxy objects, and leaves ${subject} to another controller`;
    return [finding("info", "NotServed", refOf(proxy), { ...place, cause })];
  }
  const cause = `hawser takes ${subject}, but does not serve HTTPProxy objects`;
  const remedy = "Rewrite it as an Ingress, or keep Contour running for it.";
  return [
    finding("warning", "NotServed", refOf(proxy), { ...place, cause, remedy }),
    ...unknownAnnotations(proxy, [], [contour]),
  ];
}
