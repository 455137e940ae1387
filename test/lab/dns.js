import { createSocket } from "node:dgram";
import { once } from "node:events";
import { createServer } from "node:net";
import ipaddr from "ipaddr.js";
import { freshAddress } from "./addresses.js";

const TYPES = { ipv4: 1, ipv6: 28 };
const [NO_ERROR, SERVER_FAILURE, NO_SUCH_NAME] = [0, 2, 3];

function answer(query, dns) {
  const labels = [];
  let at = 12;
  for (; query[at] > 0; at += query[at] + 1) labels.push(query.toString("latin1", at + 1, at + 1 + query[at]));
  const name = labels.join(".").toLowerCase();
  dns.asked.push(name);
  const known = dns.fault ? undefined : dns.names[name];
  const type = query.readUInt16BE(at + 1);
  const addresses = [known ?? []].flat().map((text) => ipaddr.parse(text));
  const records = addresses
    .filter((address) => TYPES[address.kind()] === type)
    .map((address) => address.toByteArray())
    .map((bytes) => [0xc0, 12, 0, type, 0, 1, 0, 0, dns.ttl >> 8, dns.ttl & 255, 0, bytes.length, ...bytes]);
  const code = dns.fault ? SERVER_FAILURE : known ? NO_ERROR : NO_SUCH_NAME;
  const header = [query[0], query[1], 0x81, 0x80 | code, 0, 1, 0, records.length, 0, 0, 0, 0];
  return Buffer.from([...header, ...query.subarray(12, at + 5), ...records.flat()]);
}

/**
 * A name server for `names`: each has an address or a list of them. Give `address` to `dns.nameservers`.
 * `names`, `ttl` (seconds) and `fault` (`failing` or `silent`) may change. `asked` lists the names of the answered queries.
 */
export async function startDns(names = {}, { ttl = 1, hasTcp = true } = {}) {
  const dns = { address: await freshAddress(), names, ttl, asked: [] };
  const udp = createSocket("udp4", (query, peer) => {
    if (dns.fault !== "silent") udp.send(answer(query, dns), peer.port, peer.address);
  });
  const tcp = createServer((connection) => {
    connection.unref().on("error", () => {});
    connection.on("data", (framed) => {
      if (dns.fault === "silent") return;
      const reply = answer(framed.subarray(2), dns);
      connection.write(Buffer.from([reply.length >> 8, reply.length & 255, ...reply]));
    });
  });
  await once(udp.bind(53, dns.address).unref(), "listening");
  if (hasTcp) await once(tcp.listen(53, dns.address).unref(), "listening");
  dns.stop = () => {
    udp.close();
    tcp.close();
  };
  return dns;
}
