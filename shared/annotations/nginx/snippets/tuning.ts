import type { Directive } from "./syntax.ts";

const TUNING = [
  /^(proxy|grpc|fastcgi)_(buffer\w*|busy_buffers_size|max_temp_file_size|temp_\w+|socket_keepalive|headers_hash_\w+)$/,
  /^proxy_(http_version|request_buffering|ignore_client_abort|ignore_headers|force_ranges|ssl_session_reuse)$/,
  /^proxy_(cache_bypass|no_cache|cache_valid|cache_key|cache_lock\w*|cache_use_stale|cache_revalidate|cache_background_update)$/,
  /^client_(body_buffer_size|body_timeout|body_temp_path|body_in_\w+|header_buffer_size|header_timeout)$/,
  /^(large_client_header_buffers|output_buffers|postpone_output|subrequest_output_buffer_size)$/,
  /^(keepalive_\w+|lingering_\w+|send_timeout|reset_timedout_connection|http2_\w+|chunked_transfer_encoding)$/,
  /^(sendfile\w*|tcp_nodelay|tcp_nopush|aio|directio|open_file_cache\w*|resolver|resolver_timeout)$/,
  /^(gzip|brotli)(_\w+)?$/,
  /^(error_log|log_not_found|log_subrequest|rewrite_log|uninitialized_variable_warn|server_tokens|etag|if_modified_since)$/,
  /^(port_in_redirect|server_name_in_redirect|absolute_redirect)$/,
  /^(ssl_prefer_server_ciphers|proxy_ssl_verify_depth|opentelemetry_attribute|opentracing_tag)$/,
  /^(underscores_in_headers|ignore_invalid_headers|ssl_buffer_size|ssl_session_\w+|ssl_stapling\w*)$/,
];

/** Whether a directive only tunes how nginx works inside, so that leaving it out changes no answer's meaning. */
export function isTuningDirective(name: string): boolean {
  return TUNING.some((pattern) => pattern.test(name));
}

const ALREADY_SO = /^(autoindex off|merge_slashes on|proxy_redirect default|proxy_pass_request_(headers|body) on)$/;
const CLEARS_FRAMING =
  /^(proxy_set_header|proxy_hide_header|more_clear_headers) (content-length|transfer-encoding) ?$/i;

/** Whether these very arguments ask for nothing, or only for how nginx frames a message. */
export function isIdleDirective({ name, args }: Directive): boolean {
  return [ALREADY_SO, CLEARS_FRAMING].some((pattern) => pattern.test([name, ...args].join(" ")));
}
