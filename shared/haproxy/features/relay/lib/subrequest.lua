-- Sends requests through the relay of shared/haproxy/features/relay/render.ts.
local hawser = require("hawser")
local http_text = require("http_text")
local remote = require("remote")
local text = require("text")

local subrequest = {}

local HOP_BY_HOP = {
  "connection", "keep-alive", "proxy-connection", "te", "trailer", "transfer-encoding", "upgrade", "http2-settings",
  "content-length", "expect", "host", "proxy",
}
local CERTIFICATE_HEADERS = { "ssl-client-verify", "ssl-client-subject-dn", "ssl-client-issuer-dn", "ssl-client-cert" }
local LONGEST_CHAIN = 3
local MOST_TRIES, PAUSE_MS = 4, 5
local ABSENT = { "" }
local BODY_OPTIONS = { [true] = "body,", large = "body,large," }

-- Servers take these for the proxy's word on who asked for what, so a client must not choose them.
local CLAIMS = {}
for name in ([[forwarded x-forwarded-for x-forwarded-host x-forwarded-method x-forwarded-path x-forwarded-port
  x-forwarded-prefix x-forwarded-proto x-forwarded-protocol x-forwarded-scheme x-forwarded-server x-forwarded-ssl
  x-forwarded-uri x-forwarded-url x-original-forwarded-for x-original-forwarded-host x-original-host x-original-method
  x-original-uri x-original-url x-real-ip x-rewrite-url x-scheme x-auth-request-redirect ssl-client-cert
  ssl-client-issuer-dn ssl-client-subject-dn ssl-client-verify]]):gmatch("%S+") do
  CLAIMS[name] = true
end

-- Many servers read `_` in a header's name as `-`.
local function dashed(name)
  return name:find("_", 1, true) and name:gsub("_", "-") or name
end

-- Removes these headers, in each spelling.
function subrequest.remove_headers(headers, names)
  for _, name in ipairs(names) do
    for own in pairs(headers) do
      if dashed(own) == dashed(name) then headers[own] = nil end
    end
  end
end

function subrequest.without_hop_headers(headers)
  for _, name in ipairs(HOP_BY_HOP) do headers[name] = nil end
  return headers
end

-- A copy of the client's headers to send on, without its claims. Those about its certificate are the proxy's.
function subrequest.client_headers(txn, destination)
  local headers = {}
  for name, values in pairs(http_text.sent_headers(txn)) do
    if not CLAIMS[dashed(name)] and (not name:find("[^%w-]") or txn.f:req_fhdr(name)) then headers[name] = values end
  end
  for _, name in ipairs(CERTIFICATE_HEADERS) do
    local value = destination.hasClientCertificates and txn.f:req_fhdr(name)
    headers[name] = value and { value } or nil
  end
  local context = txn:get_var("txn.traceparent")
  if context then headers.traceparent = { context } end
  if txn:get_var("txn.begins_trace") then headers.tracestate = nil end
  return subrequest.without_hop_headers(headers)
end

-- The target of a request line, from text with variables.
function subrequest.path(txn, parts)
  local path = text.expand(txn, parts, hawser.escape_path)
  return path:sub(1, 1) == "/" and path or "/" .. path
end

local function hops_of(headers)
  return tonumber(((headers["x-hawser-hops"] or ABSENT)[1]):match("^%d$")) or 0
end

-- Makes the call that `send` takes, which needs the client's request no more. Nil if it must not be sent.
-- `request` has `method`, `path` and `headers`, and may have `host`, `body`, `wants_body` and `closes`.
-- The answer's body must fit in one buffer. With `wants_body = "large"`, that is a large one.
function subrequest.prepare(txn, destination, request)
  local way, headers = destination.ways[txn:get_var("txn.scheme")], request.headers
  local host = request.host or destination.host
  if way.hostGroup then
    -- A route for unmatched paths also gets requests for others' hosts, where others would answer.
    if txn:get_var("txn.host_match") ~= way.hostGroup then return nil end
    host = txn:get_var("txn.host")
    if not host or host:find("[^%w._:%[%]-]") then return nil end
  end
  if way.mayLoop and hops_of(headers) >= LONGEST_CHAIN then return nil end
  -- The client library makes these up if they are absent, and the relay removes them if they are empty.
  headers.accept, headers["user-agent"] = headers.accept or ABSENT, headers["user-agent"] or ABSENT
  return {
    way = way,
    host = host or "",
    method = request.method,
    options = (BODY_OPTIONS[request.wants_body] or "") .. (request.closes and "close" or ""),
    verb = request.wants_body and "post" or "head",
    arguments = {
      url = "http://relay" .. hawser.escape(request.path, "[%z\1-\32\127-\255#]"),
      dst = destination.socket,
      timeout = destination.timeout,
      headers = headers,
      body = request.body,
    },
  }
end

-- Turns the call's `way`, if it still has one, into the header that steers the relay.
-- That may mean waiting for DNS. False if there is no address to use.
local function steer(call)
  local headers = call.arguments.headers
  if not call.way then return true end
  local way, targets = remote.find(call.way)
  if not way then return false end
  if way.mayLoop then headers["x-hawser-hops"] = { tostring(hops_of(headers) + 1) } end
  local name = way.hostGroup and call.host or way.name or way.address or ""
  local fields = { way.backend, call.method, call.options, name, targets or way.gateway or "", call.host }
  headers["x-hawser-relay"] = { table.concat(fields, "|") }
  call.way = nil
  return true
end

-- The answer as `status`, `headers` and `body`; or nil and the cause: "unreachable", "too_large" or "no_relay".
local function send(call)
  if not steer(call) then return nil, "unreachable" end
  local count = 0
  for _, values in pairs(call.arguments.headers) do count = count + #values end
  -- Older releases of HAProxy write past an array of tune.http.maxhdr entries if a script gives them more.
  if count > hawser.lookup("parsed-headers") - 3 then return nil, "unreachable" end
  local client = core.httpclient()
  local answer = client[call.verb](client, call.arguments)
  local headers = {}
  for name, values in pairs(answer.headers) do headers[name] = table.move(values, 0, #values, 1, {}) end
  local outcome = (headers["x-hawser-outcome"] or ABSENT)[1]
  headers["x-hawser-outcome"] = nil
  if outcome == "whole" or (outcome == "partial" and call.verb == "head") then
    return { status = answer.status, headers = subrequest.without_hop_headers(headers), body = answer.body }
  end
  if outcome == "partial" then return nil, "too_large" end
  return nil, (outcome == "failed" or answer.status == 504) and "unreachable" or "no_relay"
end

-- Sends a call whose body must have a declared length, which the client library never gives it. True if answered.
function subrequest.send_with_length(call)
  if not steer(call) then return false end
  local request, socket = call.arguments, core.tcp()
  local lines = { "HEAD " .. request.url:match("^http://relay(.*)") .. " HTTP/1.1", "host: relay" }
  for name, values in pairs(request.headers) do
    for _, value in ipairs(values) do lines[#lines + 1] = name .. ": " .. value end
  end
  lines[#lines + 1] = "content-length: " .. #request.body .. "\r\n\r\n"
  socket:settimeout(request.timeout / 1000)
  local is_sent = socket:connect(request.dst) and socket:send(table.concat(lines, "\r\n"))
  if is_sent and request.body ~= "" then socket:send(request.body) end
  local line = is_sent and socket:receive("*l")
  while line and line ~= "" and not line:find("^x%-hawser%-outcome:") do line = socket:receive("*l") end
  socket:close()
  return line and line ~= "" and not line:find("failed")
end

-- Like `send`, with more tries if the relay's connection was closed under it. A reload closes all the kept ones,
-- and the pause lets HAProxy notice that.
function subrequest.ask(call)
  for _ = 1, call and MOST_TRIES or 0 do
    local answer, cause = send(call)
    if cause ~= "no_relay" then return answer, cause end
    core.msleep(PAUSE_MS)
  end
  return nil, "unreachable"
end

Map.new("maps/incidents.map", Map._str)
local counts = {}

-- Counts something that could not be done, for the agent's metrics and Events. Each thread has entries of its own.
function subrequest.count(feature, cause, resource)
  local key = table.concat({ feature, cause, resource or "", core.thread }, "|")
  counts[key] = (counts[key] or 0) + 1
  core.set_map("maps/incidents.map", key, tostring(counts[key]))
end

return subrequest
