// HAProxy's converters, as `haproxy -dKcnv` lists them.
import { type Keyword, keywordsOf, type Row, type SampleType } from "./keywords.ts";

/** By the type that they take. */
type Rows = Partial<Record<SampleType, Row[]>>;

function maps(...matches: string[]): Row[] {
  const named = (ending: string): string => matches.map((match) => `map_${match}${ending}`).join(" ");
  return [
    ["file text?", "str", named("")],
    ["file integer?", "sint", named("_int")],
    ["file text?", "addr", named("_ip")],
    ["file", "str", named("_key")],
  ];
}

const USUAL: Rows = {
  any: [
    ["variable condition? condition? condition? condition?", "any", "set-var"],
    ["variable", "any", "unset-var"],
    ["...", "any", "debug when"],
    ["declared", "bool", "in_table"],
    [
      "declared",
      "sint",
      `table_bytes_in_rate table_bytes_out_rate table_conn_cnt table_conn_cur table_conn_rate table_glitch_cnt
      table_glitch_rate table_gpc0 table_gpc0_rate table_gpc1 table_gpc1_rate table_gpt0 table_http_err_cnt
      table_http_err_rate table_http_fail_cnt table_http_fail_rate table_http_req_cnt table_http_req_rate
      table_kbytes_in table_kbytes_out table_server_id table_sess_cnt table_sess_rate table_trackers`,
    ],
    ["declared integer?", "sint", "table_expire table_idle"],
    ["integer declared", "sint", "table_gpc table_gpc_rate table_gpt"],
  ],
  bool: [["text text", "str", "iif"]],
  sint: [
    ["", "bool", "bool even not odd"],
    ["", "sint", "cpl neg"],
    ["", "bin", "htonl"],
    ["", "str", "x509_v_err_str"],
    ["operand", "sint", "add and div mod mul or sub xor"],
    ["integer? timeUnit?", "str", "http_date"],
    ["text integer?", "str", "ltime ms_ltime ms_utime us_ltime us_utime utime"],
    ...maps("int"),
  ],
  addr: [["mask4 mask6?", "addr", "ipmask"], ...maps("ip")],
  str: [
    ["", "str", "cut_crlf host_only lower upper"],
    ["", "sint", "hex2i length nbsrv port_only srv_queue"],
    ["", "bin", "b64dec ub64dec"],
    ["", "bool", "rfc7239_is_valid"],
    ["", "any", "rfc7239_n2nn rfc7239_n2np"],
    ["text", "str", "ltrim rtrim rfc7239_field"],
    ["offset", "str", "capture-req capture-res"],
    ["integer?", "str", "url_dec"],
    ["urlPart?", "str", "url_enc"],
    ["jsonInput?", "str", "json"],
    ["word jsonOutput?", "any", "json_query"],
    ["text text?", "str", "language"],
    ["text letter?", "str", "param"],
    ["text variableOrNone? text?", "str", "concat"],
    ["text variableOrNone ...", "str", "add_item"],
    ["position word integer?", "str", "field word"],
    ["regex text regexFlags?", "str", "regsub"],
    ["variable", "sint", "strcmp"],
    ["file text?", "str", "map map_regm"],
    ...maps("str", "beg", "dir", "dom", "end", "reg", "sub"),
  ],
  bin: [
    ["", "str", "base64 hex ub64enc"],
    ["", "bin", "sha1"],
    ["", "bool", "fix_is_valid mqtt_is_valid"],
    ["integer?", "sint", "crc32 crc32c djb2 sdbm wt6 xxh3 xxh32 xxh64"],
    ["shaBits?", "bin", "sha2"],
    ["digest", "bin", "digest"],
    ["digest key", "bin", "hmac"],
    ["offsetOperand countOperand?", "bin", "bytes"],
    ["text chunk bit?", "str", "be2dec"],
    ["[text count bit?]", "str", "be2hex"],
    ["text? jsonOutput?", "any", "jwt_header_query jwt_payload_query"],
    ["variable", "bool", "secure_memcmp"],
    ["word word ...", "sint", "jwt_verify"],
    ["word word ...", "str", "mqtt_field_value"],
    ["word ...", "bin", "aes_gcm_dec aes_gcm_enc fix_tag_value protobuf ungrpc"],
  ],
};

const NEWER: Rows = {
  any: [
    ["", "str", "rfc7239_nn rfc7239_np"],
    ["declared", "sint", "table_clr_gpc0 table_clr_gpc1 table_inc_gpc0 table_inc_gpc1"],
    ["integer declared", "sint", "table_clr_gpc table_inc_gpc"],
  ],
  str: [
    ["", "sint", "date"],
    ["", "bool", "fe_exists srv_is_up"],
    ["", "str", "reverse reverse_dom"],
  ],
  bin: [
    ["", "str", "base2"],
    ["", "addr", "ip.dst ip.src"],
    ["", "bin", "eth.data eth.dst eth.hdr eth.src ip.data ip.hdr tcp.options_list"],
    [
      "",
      "sint",
      `eth.proto eth.vlan ip.df ip.proto ip.tos ip.ttl ip.ver tcp.dst tcp.flags tcp.options.mss tcp.options.sack
      tcp.options.tsopt tcp.options.tsval tcp.options.wscale tcp.options.wsopt tcp.seq tcp.src tcp.win`,
    ],
    ["integer?", "bin", "ip.fp"],
    ["text chunk bit?", "str", "le2dec"],
    ["...", "bool", "has_ctl"],
    ["word word ...", "sint", "jwt_verify_cert"],
    ["word ...", "bin", "aes_cbc_dec aes_cbc_enc jwt_decrypt_cert jwt_decrypt_jwk jwt_decrypt_secret"],
  ],
};

function convertersOf(byType: Rows, isNewer: boolean): [string, Keyword & { takes: SampleType }][] {
  return Object.entries(byType).flatMap(([takes, rows]) => keywordsOf(rows, { takes: takes as SampleType, isNewer }));
}

export const CONVERTERS = new Map([...convertersOf(USUAL, false), ...convertersOf(NEWER, true)]);
