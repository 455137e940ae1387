import { changeableHeader } from "../../../base/headers.ts";
import { boolean, InvalidValue, listOf, NO_NOTES, type Parser, singleLine } from "../../../base/parser.ts";
import type { HeaderSource } from "../../../routing/policy.ts";
import type { HeaderChange } from "../../../routing/program.ts";
import type { Text } from "../../../routing/text.ts";
import { configMapKey, defineFeature, key, type Reference } from "../../declare.ts";
import { reference } from "../../parsers.ts";
import { nginx } from "../dialect.ts";
import { entryWithVariables } from "../variables.ts";

function literal(text: string): Text {
  return [singleLine.parse(text, NO_NOTES)];
}

const pair: Parser<HeaderChange> = {
  accepts: "name:value",
  parse(text, notes) {
    const [, name, value = ""] = /^([^:]+):(.*)$/s.exec(text) ?? [];
    if (!name) throw new InvalidValue("not a name and a value with a colon between them");
    return { action: "set", name: changeableHeader.parse(name.trim(), notes), value: literal(value.trim()) };
  },
};

const pairs = listOf(pair, "|");
const headerNames = listOf(changeableHeader);

const qualified: Parser<Required<Reference>> = {
  accepts: "a ConfigMap as namespace/name",
  parse(text, notes) {
    const { namespace, name } = reference("ConfigMap").parse(text, notes);
    if (!namespace) throw new InvalidValue("has no namespace");
    return { namespace, name };
  },
};

export const customHeaders = defineFeature({
  title: "Custom headers",
  keys: {
    request: key("custom-request-headers", pairs, "Sets request headers.", { extension: true }),
    response: key("custom-response-headers", pairs, "Sets response headers.", { extension: true }),
    fromMap: key(
      "custom-headers",
      reference("ConfigMap"),
      "Each entry sets a response header that the admin has allowed.",
    ),
    allowed: configMapKey("global-allowed-response-headers", headerNames, "The headers that custom-headers may set."),
    addedToAll: configMapKey(
      "add-headers",
      qualified,
      "Each entry sets a header on all responses, also for unknown hosts; variables expand.",
    ),
    sentByAll: configMapKey(
      "proxy-set-headers",
      qualified,
      "Each entry sets a request header on all routes; variables expand.",
    ),
    hidden: configMapKey("hide-headers", headerNames, "Headers to remove from every backend's responses."),
    keepsServer: configMapKey("allow-backend-server-header", boolean, "Lets the backend's Server header through."),
  },
  sets: {
    request: "requestHeaders",
    response: "responseHeaders",
    fromMap: "headerSources",
    addedToAll: "headerSources",
    sentByAll: "headerSources",
    hidden: "responseHeaders",
    keepsServer: "hidesServerHeader",
  },
  translate(
    { request, response = [], fromMap, allowed = [], addedToAll, sentByAll, hidden = [], keepsServer },
    context,
  ) {
    const own = fromMap && context.resolve("fromMap", fromMap);
    const allowedNames = [...allowed, ...context.settings.nginx.allowedResponseHeaders].map((name) =>
      name.toLowerCase(),
    );
    const ofAdmin = {
      parseValue: entryWithVariables,
      variables: (sentByAll || addedToAll) && context.definedVariables(),
    };
    const sources: HeaderSource[] = [];
    if (sentByAll) sources.push({ configMap: sentByAll, direction: "request", ...ofAdmin });
    if (addedToAll) sources.push({ configMap: addedToAll, direction: "response", ...ofAdmin });
    if (own) {
      const annotation = `${nginx.prefix}custom-headers`;
      sources.push({ configMap: own, direction: "response", parseValue: literal, allowedNames, annotation });
    }
    return {
      requestHeaders: request,
      responseHeaders: [...hidden.map((name): HeaderChange => ({ action: "hide", name })), ...response],
      headerSources: sources,
      hidesServerHeader: !(keepsServer ?? context.profile.conventions === "standard"),
    };
  },
  translateGlobal: ({ addedToAll: configMap }) =>
    configMap ? { addedHeaders: { configMap, direction: "response", parseValue: entryWithVariables } } : {},
});
