// The directives that nginx loads and hawser skips with a warning, since no request can tell or no guard depends on them.
import type { Directive } from "./syntax.ts";

export interface Skipped {
  cause: string;
  remedy: string;
}

const TUNING = [
  /^proxy_(buffer\w*|busy_buffers_size|max_temp_file_size|temp_\w+|socket_keepalive|headers_hash_\w+|send_lowat|bind)$/,
  /^proxy_(http_version|ignore_client_abort|ignore_headers|force_ranges|ssl_session_reuse|ssl_verify_depth|keep_conn)$/,
  /^client_(body_buffer_size|body_temp_path|body_in_\w+|header_buffer_size|header_timeout)$/,
  /^(large_client_header_buffers|output_buffers|postpone_output|subrequest_output_buffer_size|\w+_hash_(max|bucket)_size)$/,
  /^(keepalive_\w+|lingering_\w+|send_timeout|reset_timedout_connection|http[23](_\w+)?|chunked_transfer_encoding)$/,
  /^(sendfile\w*|tcp_nodelay|tcp_nopush|aio\w*|directio\w*|read_ahead|resolver|resolver_timeout|msie_\w+|max_ranges)$/,
  /^(error_log|log_not_found|log_subrequest|rewrite_log|uninitialized_variable_warn|server_tokens|recursive_error_pages)$/,
  /^(port_in_redirect|server_name_in_redirect|limit_(req|conn)_log_level|lua_(shared_dict|package_c?path|code_cache|need_request_body|(ssl|socket|max)_\w+)|charset_types|override_charset)$/,
  /^(ssl_prefer_server_ciphers|ssl_buffer_size|ssl_session_\w+|ssl_stapling\w*|ssl_early_data|ssl_ecdh_curve|ssl_dhparam)$/,
];

const REASONS: readonly (readonly [RegExp, cause: string, remedy: string])[] = [
  ...TUNING.map((pattern) => [pattern, "only tunes nginx", "Remove it."] as const),
  [
    /^(root|alias|index|random_index|autoindex\w*|types|etag|if_modified_since|open_file_cache\w*|disable_symlinks|(gzip|brotli)_static)$/,
    "is for files that nginx serves itself, and the proxy has none",
    "Remove it, and serve such files from a Service.",
  ],
  [
    /^(proxy_(cache\w*|no_cache|store\w*)|slice)$/,
    "is for a cache, and hawser has none",
    "Cache in the application or in a CDN.",
  ],
  [
    /^(gzip|gunzip|brotli)(_\w+)?$/,
    "cannot be chosen for one Ingress",
    "Compress in the application, or ask the admin for use-gzip.",
  ],
  [
    /^(underscores_in_headers|ignore_invalid_headers)$/,
    "cannot be chosen for one host",
    "Spell header names with hyphens, or ask the admin for enable-underscores-in-headers.",
  ],
  [/^(opentelemetry|opentracing|otel)(_\w+)?$/, "is for nginx's tracing modules", "Use enable-opentelemetry."],
  [
    /^proxy_(split_path_info|param|index)$/,
    "is not read from a snippet",
    "For FastCGI pods, use fastcgi-index and fastcgi-params-configmap.",
  ],
  [/^log_format$/, "is for nginx's access log", "The admin chooses the line with log-format-upstream."],
  [
    /^(listen|server_name)$/,
    "is not a snippet's to choose",
    "Use server-alias for more names, and tcp-services for more ports.",
  ],
  [
    /^(limit_(req|conn)_zone|limit_(req|conn)_dry_run)$/,
    "sets no limit by itself",
    "Use limit-rps, limit-rpm or limit-connections.",
  ],
  [
    /^(source_charset|add_trailer|add_(before|after)_body|addition_types|ssi\w*|userid\w*)$/,
    "is not carried out",
    "Do that in the application.",
  ],
];

const ALREADY_SO = /^(merge_slashes on|proxy_redirect default|proxy_pass_request_(headers|body) on)$/;
const CLEARS_FRAMING =
  /^(proxy_set_header|proxy_hide_header|more_clear_headers) (content-length|transfer-encoding)( |$)/i;
const LIFTS = /^(auth_basic|auth_digest|modsecurity|ssl_verify_client) off$/;
const WAF_TUNING = /^modsecurity_rules (?!.*\b(Sec(Rule|Action|RuleScript|RemoteRules|RuleEngine\s+On)|Include)\s)/is;

/** nginx has each `proxy_` directive again for other protocols. */
export function usualName(name: string): string {
  return name.replace(/^(grpc|fastcgi)_(?!pass$)|^grpc_/, "proxy_");
}

/** Whether the directive asks for what is always so. */
export function isSoAnyway({ name, args }: Directive): boolean {
  return /^((proxy_(ssl_verify|cache)|mirror) off|proxy_http_version 1\.1)$/.test([usualName(name), ...args].join(" "));
}

/** Why these very arguments do nothing, also where others would be translated. */
export function whyIdle({ name, args }: Directive): Skipped | undefined {
  const text = [usualName(name), ...args].join(" ");
  if (ALREADY_SO.test(text) || CLEARS_FRAMING.test(text)) return { cause: "only tunes nginx", remedy: "Remove it." };
  if (LIFTS.test(text))
    return { cause: "cannot lift an annotation's guard", remedy: "Give those paths an Ingress without that guard." };
  return WAF_TUNING.test(`${text} `)
    ? { cause: "holds no rule", remedy: "Put it in modsecurity-snippet, on an Ingress for those paths." }
    : undefined;
}

export function whySkipped(directive: Directive): Skipped | undefined {
  const [, cause, remedy = ""] = REASONS.find(([pattern]) => pattern.test(usualName(directive.name))) ?? [];
  return cause ? { cause, remedy } : whyIdle(directive);
}
