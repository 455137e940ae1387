// HAProxy's sample fetches, as `haproxy -dKsmp` lists them.
import { type Keyword, keywordsOf, type Row } from "./keywords.ts";

/** When a fetch has its value: with the request, with the response's headers, or only as the line is logged. */
export type Moment = "request" | "response" | "log";

const COUNTERS = `bytes_in_rate bytes_out_rate clr_gpc0 clr_gpc1 conn_cnt conn_cur conn_rate get_gpc0 get_gpc1 get_gpt0
  glitch_cnt glitch_rate gpc0_rate gpc1_rate http_err_cnt http_err_rate http_fail_cnt http_fail_rate http_req_cnt
  http_req_rate inc_gpc0 inc_gpc1 kbytes_in kbytes_out sess_cnt sess_rate`;
const INDEXED_COUNTERS = "clr_gpc get_gpc get_gpt gpc_rate inc_gpc";

function prefixed(prefix: string, names: string): string {
  return names.replace(/\S+/g, `${prefix}$&`);
}

const OF_TABLES: Row[] = [
  ...["sc0_", "sc1_", "sc2_"].flatMap((prefix): Row[] => [
    ["declared?", "sint", prefixed(prefix, `${COUNTERS} trackers`)],
    ["declared?", "bool", `${prefix}tracked`],
  ]),
  ["integer declared?", "sint", `${prefixed("sc_", `${COUNTERS} trackers`)} sc1_clr_gpc`],
  ["integer declared?", "bool", "sc_tracked"],
  ["integer integer declared?", "sint", prefixed("sc_", INDEXED_COUNTERS)],
  ["declared", "sint", prefixed("src_", `${COUNTERS} updt_conn_cnt`)],
  ["integer declared", "sint", prefixed("src_", INDEXED_COUNTERS)],
];

const OF_REQUEST: Row[] = [
  ["", "addr", "dst fc_dst fc_src src"],
  [
    "",
    "bin",
    `base32+src req.body req.hdrs req.hdrs_bin ssl_c_chain_der ssl_c_der ssl_c_serial ssl_c_sha1 ssl_f_der
    ssl_f_serial ssl_f_sha1 ssl_fc_client_random ssl_fc_server_random ssl_fc_session_id ssl_fc_session_key
    ssl_fc_unique_id url32+src`,
  ],
  [
    "",
    "bool",
    `always_false always_true dst_is_local fc_dst_is_local fc_rcvd_proxy fc_src_is_local http_first_req quic_enabled
    req.proto_http req.ssl_ec_ext req_proto_http src_is_local ssl_c_used ssl_fc ssl_fc_has_crt ssl_fc_has_early
    ssl_fc_has_sni ssl_fc_is_resumed stopping wait_end`,
  ],
  ["", "ipv4", "url_ip"],
  ["", "meth", "method"],
  [
    "",
    "sint",
    `act_conn base32 bytes_in cpu_calls cpu_ns_avg cpu_ns_tot cur_client_timeout date_us dst_conn dst_port
    fc.timer.handshake fc_dst_port fc_err fc_glitches fc_http_major fc_nb_streams fc_settings_streams_limit
    fc_src_port fe_client_timeout fe_id fs.aborted fs.rst_code last_rule_line lat_ns_avg lat_ns_tot nbproc pid
    prio_class prio_offset proc req.body_len req.body_size req.len req.ssl_hello_type req.ssl_st_ext req.ssl_ver
    req.timer.hdr req.timer.idle req.timer.tq req_len req_ssl_hello_type req_ssl_ver so_id src_port ssl_c_ca_err
    ssl_c_ca_err_depth ssl_c_err ssl_c_verify ssl_c_version ssl_f_version ssl_fc_alg_keysize ssl_fc_cipherlist_xxh
    ssl_fc_err ssl_fc_protocol_hello_id ssl_fc_use_keysize thread txn.id32 uptime url32 url_port`,
  ],
  [
    "",
    "str",
    `base baseq capture.req.method capture.req.uri capture.req.ver fc_err_name fc_err_str fc_pp_authority
    fc_pp_unique_id fcgi.docroot fcgi.index fe_defbe fe_name fs.id hostname http_auth_pass http_auth_type
    http_auth_user last_rule_file path pathq req.ssl_alpn req.ssl_sni req.ver req_ssl_sni req_ver so_name
    ssl_c_key_alg ssl_c_notafter ssl_c_notbefore ssl_c_sig_alg ssl_f_key_alg ssl_f_notafter ssl_f_notbefore
    ssl_f_sig_alg ssl_fc_alpn ssl_fc_cipher ssl_fc_client_early_traffic_secret
    ssl_fc_client_handshake_traffic_secret ssl_fc_client_traffic_secret_0 ssl_fc_curve ssl_fc_early_exporter_secret
    ssl_fc_ecformats_bin ssl_fc_err_str ssl_fc_exporter_secret ssl_fc_npn ssl_fc_protocol
    ssl_fc_server_handshake_traffic_secret ssl_fc_server_traffic_secret_0 ssl_fc_sni unique-id url`,
  ],
  ["...", "bin", "distcc_body"],
  ["...", "sint", "distcc_param"],
  ["backend", "sint", "avg_queue be_conn be_conn_free be_sess_rate connslots nbsrv queue"],
  ["boolean", "bool", "bool"],
  ["declared", "bool", "http_auth"],
  ["declared", "sint", "table_avl table_cnt"],
  ["declared", "str", "http_auth_group"],
  ["declared ...", "bool", "acl"],
  ["frontend?", "sint", "fe_conn fe_req_rate fe_sess_rate"],
  ["integer", "sint", "int"],
  ["offset", "str", "capture.req.hdr"],
  ["integer integer", "bin", "payload req.payload"],
  ["integer?", "bin", "ssl_fc_cipherlist_hex"],
  ["integer?", "sint", "rand"],
  ["integer?", "str", "fs.debug_str ssl_fc_cipherlist_bin ssl_fc_cipherlist_str ssl_fc_eclist_bin ssl_fc_extlist_bin"],
  ["integer? timeUnit?", "sint", "date"],
  ["ipv4", "ipv4", "ipv4"],
  ["ipv6", "ipv6", "ipv6"],
  ["method", "meth", "meth"],
  ["offset count integer?", "bin", "payload_lv req.payload_lv"],
  ["queryOption?", "str", "query"],
  ["rttUnit?", "sint", "fc_rtt fc_rttvar"],
  ["server", "bool", "srv_is_up"],
  ["server", "sint", "srv_conn srv_conn_free srv_iweight srv_queue srv_sess_rate srv_uweight srv_weight"],
  ["hex", "bin", "bin"],
  ["text", "str", "env str"],
  [
    "text?",
    "sint",
    `cook_cnt cook_val fc_fackets fc_lost fc_reordering fc_retrans fc_sacked fc_unacked hdr_cnt rdp_cookie_cnt
    req.cook_cnt req.cook_val req.fhdr_cnt req.hdr_cnt req.rdp_cookie_cnt`,
  ],
  ["text?", "str", "cook cookie http_auth_bearer rdp_cookie req.cook req.cook_names req.hdr_names req.rdp_cookie"],
  ["text? integer? nameFormat?", "str", "ssl_c_i_dn ssl_c_r_dn ssl_c_s_dn ssl_f_i_dn ssl_f_s_dn"],
  ["text? occurrence?", "addr", "hdr_ip req.hdr_ip"],
  ["text? occurrence?", "sint", "hdr_val req.hdr_val"],
  ["text? occurrence?", "str", "hdr req.fhdr req.hdr"],
  ["text? text?", "bin", "req.body_param"],
  ["text? text? text?", "sint", "urlp_val"],
  ["text? text? text?", "str", "url_param urlp"],
  ["timeUnit?", "sint", "accept_date request_date"],
  ["tlvType", "str", "fc_pp_tlv"],
  ["uuidVersion?", "str", "uuid"],
  ["variable text?", "any", "var"],
];

const OF_RESPONSE: Row[] = [
  ["", "addr", "bc_dst bc_src"],
  [
    "",
    "bin",
    `res.body res.hdrs res.hdrs_bin ssl_bc_client_random ssl_bc_server_random ssl_bc_session_id ssl_bc_session_key
    ssl_bc_unique_id ssl_s_chain_der ssl_s_der ssl_s_serial ssl_s_sha1`,
  ],
  ["", "bool", "res.cache_hit res.comp ssl_bc ssl_bc_is_resumed txn.redispatched"],
  [
    "",
    "sint",
    `bc.timer.connect bc_be_queue bc_dst_port bc_err bc_glitches bc_http_major bc_nb_streams bc_src_port bc_srv_queue
    be_id be_server_timeout be_tunnel_timeout bs.aborted bs.id bs.rst_code cur_server_timeout cur_tunnel_timeout
    rep_ssl_hello_type req.timer.queue res.body_len res.body_size res.len res.ssl_hello_type res.timer.hdr
    server_status srv_id ssl_bc_alg_keysize ssl_bc_err ssl_bc_use_keysize ssl_s_version status txn.conn_retries
    txn.status`,
  ],
  [
    "",
    "str",
    `bc_err_name bc_err_str be_name capture.res.ver res.cache_name res.comp_algo res.ver resp_ver srv_name
    ssl_bc_alpn ssl_bc_cipher ssl_bc_client_early_traffic_secret ssl_bc_client_handshake_traffic_secret
    ssl_bc_client_traffic_secret_0 ssl_bc_curve ssl_bc_early_exporter_secret ssl_bc_err_str ssl_bc_exporter_secret
    ssl_bc_npn ssl_bc_protocol ssl_bc_server_handshake_traffic_secret ssl_bc_server_traffic_secret_0 ssl_s_key_alg
    ssl_s_notafter ssl_s_notbefore ssl_s_sig_alg`,
  ],
  ["offset", "str", "capture.res.hdr"],
  ["integer integer", "bin", "res.payload"],
  ["integer?", "str", "bs.debug_str"],
  ["offset count integer?", "bin", "res.payload_lv"],
  ["rttUnit?", "sint", "bc_rtt bc_rttvar"],
  ["text?", "sint", "res.cook_cnt res.cook_val res.fhdr_cnt res.hdr_cnt scook_cnt scook_val shdr_cnt"],
  ["text?", "str", "res.cook res.cook_names res.hdr_names scook"],
  ["text? integer? nameFormat?", "str", "ssl_s_i_dn ssl_s_s_dn"],
  ["text? occurrence?", "addr", "res.hdr_ip shdr_ip"],
  ["text? occurrence?", "sint", "res.hdr_val shdr_val"],
  ["text? occurrence?", "str", "res.fhdr res.hdr shdr"],
];

const OF_LOG: Row[] = [
  ["", "sint", "bytes_out fc.timer.total res.timer.data txn.timer.total txn.timer.user"],
  ["", "str", "txn.sess_term_state"],
];

const NEWER_OF_REQUEST: Row[] = [
  ["", "bin", "fc_saved_syn req.ssl_cipherlist req.ssl_keyshare_groups req.ssl_sigalgs req.ssl_supported_groups"],
  ["", "bool", "ssl_fc_early_rcvd"],
  [
    "",
    "sint",
    `cpu_usage_grp cpu_usage_proc cpu_usage_thr cur_tarpit_timeout fe_tarpit_timeout req.bytes_in req.bytes_out
    tgroup`,
  ],
  ["", "str", "last_entity spoe.engine-id ssl_c_san ssl_fc_crtname term_events waiting_entity"],
  ["...", "str", "dump_all_vars"],
  ["integer?", "bin", "ssl_fc_sigalgs_bin ssl_fc_supported_versions_bin"],
  ["", "any", "sc0_key sc1_key sc2_key"],
  ["integer", "any", "sc_key"],
];

const NEWER_OF_RESPONSE: Row[] = [["", "sint", "res.bytes_in res.bytes_out"]];

export const FETCHES = new Map<string, Keyword & { moment: Moment }>([
  ...keywordsOf([...OF_REQUEST, ...OF_TABLES], { moment: "request" } as const),
  ...keywordsOf(OF_RESPONSE, { moment: "response" } as const),
  ...keywordsOf(OF_LOG, { moment: "log" } as const),
  ...keywordsOf(NEWER_OF_REQUEST, { moment: "request", isNewer: true } as const),
  ...keywordsOf(NEWER_OF_RESPONSE, { moment: "response", isNewer: true } as const),
]);
