-- Expands text with variables: the `Text` of shared/routing/text.ts.
local addresses = require("addresses")
local certificate = require("certificate")
local hawser = require("hawser")
local http_text = require("http_text")
local samples = require("samples")

local text = {}

-- Plain searches, since taking all the headers apart costs more than the rest of a cached authentication.
local function header(txn, name)
  local sent, label, joined = "\n" .. (txn:get_var("txn.sent_headers") or ""), "\n" .. name .. ": ", nil
  local _, before = sent:find(label, 1, true)
  while before do
    local ending = sent:find("\r", before, true)
    local value = sent:sub(before + 1, ending - 1)
    joined = joined and joined .. (name == "cookie" and "; " or ", ") .. value or value
    _, before = sent:find(label, ending, true)
  end
  return joined
end

local function pair_value(list, separators, name)
  for key, value in http_text.pairs_in(list or "", separators) do
    if key:lower() == name:lower() then return value end
  end
end

local function request_uri(txn) return txn:get_var("txn.request_uri") end
local function query(txn) return hawser.state(txn).query or request_uri(txn):match("%?(.*)") or "" end
local function variable(name) return function(txn) return txn:get_var(name) end end
local function fetch(name) return function(txn) return txn.sf[name](txn.sf) end end
local function protocol(txn) return txn:get_var("txn.protocol") end
local function peer(txn) return txn:get_var("txn.peer") or txn.sf:src() end

-- The groups of the last pattern that matched, which at first is the route's own path.
local function capture(txn, number)
  local captures = hawser.state(txn).captures
  local pattern = not captures and hawser.data(txn, "pattern")
  if pattern then captures = hawser.match(pattern, hawser.unescape(txn:get_var("txn.path"))) end
  return captures and captures[tonumber(number) + 1]
end

-- The value of a `DerivedVariable` of shared/routing/program.ts.
local function derive(txn, definition)
  local subject = text.expand(txn, definition.subject)
  for _, entry in ipairs(definition.networks or {}) do
    if addresses.is_within(subject, entry.network) then return text.expand(txn, entry.value) end
  end
  local exact = definition.exact and definition.exact[subject:lower()]
  for _, entry in ipairs(not exact and subject ~= "" and definition.patterns or {}) do
    local captures = hawser.match(entry.pattern, subject)
    if captures then return text.with_captures(txn, captures, text.expand, entry.value) end
  end
  return text.expand(txn, exact or definition.otherwise)
end

local function assigned(txn, name)
  local state = hawser.state(txn)
  state.locals = state.locals or {}
  local definition = not state.locals[name] and hawser.lookup("variable|" .. name)
  if not definition then return state.locals[name] end
  -- A definition that reads itself finds it empty.
  state.locals[name] = ""
  local value = derive(txn, definition)
  state.locals[name] = not definition.isVolatile and value or nil
  return value
end

-- The value that these lines of Set-Cookie give a cookie.
function text.set_cookie(lines, name)
  for _, line in ipairs(lines or {}) do
    local value = pair_value(line:match("^[^;]*"), ";", name)
    if value then return value end
  end
end

local function response_cookie(txn, name)
  local lines = {}
  for position = 1, txn.f:res_fhdr_cnt("set-cookie") or 0 do
    lines[position] = txn.sf:res_fhdr("set-cookie", position)
  end
  return text.set_cookie(lines, name)
end

local function auth_cookie(txn)
  local lines = {}
  while txn:get_var("txn.auth_cookie_" .. #lines + 1) do
    lines[#lines + 1] = txn:get_var("txn.auth_cookie_" .. #lines + 1)
  end
  return table.concat(lines, ", ")
end

local function response_header(txn, name)
  local value = txn.sf:res_fhdr(name)
  return value ~= "" and value or (hawser.state(txn).hidden or {})[name]
end

local function server_port(txn)
  local port = txn.sf:dst_port()
  local known = not txn:get_var("sess.gateway") and hawser.lookup("public-ports")[port]
  return txn:get_var("txn.forwarded_port") or known or port
end

local function seconds(milliseconds)
  return milliseconds and milliseconds >= 0 and string.format("%.3f", milliseconds / 1000)
end

local function forwarded_for(txn)
  local earlier = header(txn, "x-forwarded-for")
  return (earlier and earlier .. ", " or "") .. peer(txn)
end

local function request_line(txn) return table.concat({ txn.sf:method(), request_uri(txn), protocol(txn) }, " ") end

local function request_size(txn)
  local body = tonumber(header(txn, "content-length") or "") or 0
  return #request_line(txn) + #"\r\n" + #txn:get_var("txn.sent_headers") + body
end

local function status(txn) return hawser.state(txn).status or txn.sf:status() end
local function pod_elapsed(txn) return seconds(txn.f:res_timer_hdr()) end
-- Scripts run before any of the body is sent.
local function none_yet() return 0 end

local function date(format) return function() return os.date(format, core.now().sec) end end

local readers = {
  host = variable("txn.host"),
  hostHeader = function(txn) return txn:get_var("txn.forwarded_host") or header(txn, "host") end,
  scheme = variable("txn.scheme"),
  https = function(txn) return hawser.holds(txn.f:ssl_fc()) and "on" end,
  method = fetch("method"),
  protocol = protocol,
  requestLine = request_line,
  requestUri = request_uri,
  escapedRequestUri = function(txn) return hawser.escape(request_uri(txn)) end,
  path = function(txn)
    return hawser.state(txn).path or txn:get_var("txn.rewritten_path") or hawser.unescape(txn:get_var("txn.path"))
  end,
  query = query,
  queryMark = function(txn) return query(txn) ~= "" and "?" end,
  clientAddress = function(txn) return hawser.state(txn).address or txn.sf:src() end,
  clientPort = fetch("src_port"),
  peerAddress = peer,
  proxiedAddress = peer,
  proxiedPort = fetch("src_port"),
  forwardedFor = forwarded_for,
  forwardedForClient = forwarded_for,
  serverAddress = fetch("dst"),
  serverPort = server_port,
  requestId = variable("txn.request_id"),
  user = function(txn)
    local encoded = (header(txn, "authorization") or ""):match("^[Bb]asic +(%S+)")
    return encoded and txn.sc:b64dec(encoded) and (txn.c:b64dec(encoded) or ""):match("^[^:]*")
  end,
  status = status,
  time = function()
    local now = core.now()
    return string.format("%d.%03d", now.sec, now.usec // 1000)
  end,
  isoTime = date("!%Y-%m-%dT%H:%M:%S+00:00"),
  logTime = date("!%d/%b/%Y:%H:%M:%S +0000"),
  httpTime = date("!%A, %d-%b-%Y %H:%M:%S GMT"),
  elapsed = function(txn) return seconds(math.max(0, hawser.now_ms() - txn.f:request_date("ms"))) end,
  bytesReceived = request_size,
  bytesSent = none_yet,
  bodyBytesSent = none_yet,
  podConnected = function(txn) return seconds(txn.f:bc_timer_connect()) end,
  podElapsed = pod_elapsed,
  podFinished = pod_elapsed,
  podStatus = status,
  podBodyBytes = none_yet,
  podAddress = function(txn) return txn.f:bc_dst_port() and txn.sf:bc_dst() .. ":" .. txn.sf:bc_dst_port() end,
  canaryName = variable("txn.canary_name"),
  traceId = variable("txn.trace_id"),
  spanId = variable("txn.span_id"),
  proxyName = fetch("hostname"),
  processId = fetch("pid"),
  tlsProtocol = fetch("ssl_fc_protocol"),
  tlsCipher = fetch("ssl_fc_cipher"),
  tlsServerName = fetch("ssl_fc_sni"),
  tlsApplication = fetch("ssl_fc_alpn"),
  tlsSession = function(txn) return txn.sc:hex(txn.f:ssl_fc_session_id() or ""):lower() end,
  tlsResumed = function(txn)
    return hawser.holds(txn.f:ssl_fc()) and (hawser.holds(txn.f:ssl_fc_is_resumed()) and "r" or ".")
  end,
  certificateSubject = certificate.subject,
  certificateIssuer = certificate.issuer,
  certificateSerial = certificate.serial,
  certificateFingerprint = certificate.fingerprint,
  certificateVerdict = certificate.verdict,
  -- nginx folds the header over lines, which a server reads as spaces.
  certificateText = function(txn)
    return (hawser.unescape(certificate.escaped_pem(txn) or ""):gsub("\n$", ""):gsub("\n", " "))
  end,
  certificatePem = certificate.escaped_pem,
  connectionUpgrade = function(txn) return header(txn, "upgrade") and "upgrade" end,
  authCookie = auth_cookie,
  nothing = function() end,

  header = header,
  podHeader = response_header,
  responseHeader = response_header,
  cookie = function(txn, name) return pair_value(header(txn, "cookie"), ";", name) end,
  argument = function(txn, name) return pair_value(query(txn), "&", name) end,
  responseCookie = response_cookie,
  expiry = function(_, seconds_ahead) return os.date("!%a, %d %b %Y %H:%M:%S GMT", core.now().sec + seconds_ahead) end,
  capture = capture,
  sample = samples.read,
  ["local"] = assigned,
  group = assigned,
}

-- Values that come from the decoded path, and so need escaping again wherever they enter a URL.
local decoded = { path = true, capture = true, group = true }

-- One variable, such as "path", or "header" and its name. One without a value is empty.
function text.read(txn, kind, name)
  return tostring(readers[kind](txn, name) or "")
end

-- For one request. Snippets could otherwise double a variable line by line, until the memory is gone.
local MOST_EXPANDED_BYTES = 8 << 20

local function count_bytes(txn, value)
  local state = hawser.state(txn)
  state.expanded_bytes = (state.expanded_bytes or 0) + #value
  if state.expanded_bytes > MOST_EXPANDED_BYTES then error("a snippet's variables hold too much text", 0) end
end

-- `escape`, if given, is applied to the decoded values.
function text.expand(txn, parts, escape)
  local pieces = {}
  for position, part in ipairs(parts) do
    if type(part) == "string" then
      pieces[position] = part
    elseif part.value then
      local value = text.read(txn, part.value, part.name or part.sample)
      count_bytes(txn, value)
      pieces[position] = escape and decoded[part.value] and escape(value) or value
    else
      -- Only a derived variable still has the route's values as variables.
      pieces[position] = (hawser.data(txn, "route-values") or {})[part.route] or ""
    end
  end
  return table.concat(pieces)
end

-- With these as the groups of a pattern.
function text.with_captures(txn, captures, expand, parts)
  local state = hawser.state(txn)
  local earlier = state.captures
  state.captures = captures
  local value = expand(txn, parts)
  state.captures = earlier
  return value
end

-- For a header: a decoded path can hold line breaks.
function text.header_value(txn, parts)
  return hawser.escape(text.expand(txn, parts), "[%z\1-\8\10-\31\127]")
end

return text
