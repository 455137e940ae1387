-- External authentication. The rules in shared/haproxy/features/auth/render.ts act on txn.auth_verdict.
local cache = require("auth_cache")
local hawser = require("hawser")
local recall = require("auth_recall")
local subrequest = require("subrequest")
local text = require("text")

local MOST_COOKIES = 32
local ORIGINAL_URL = { { value = "scheme" }, "://", { value = "header", name = "host" }, { value = "requestUri" } }
local HEADERS_WITH_URI = { "x-original-url", "x-original-uri", "x-auth-request-redirect" }
-- Below this, in a URL and its headers together, even the smallest buffer holds all the copies.
local SURELY_FITS = 3000
-- For the request line, the relay's own header, and HAProxy's bookkeeping.
local MESSAGE_BYTES, HEADER_BYTES = 1024, 8
local SENT_FROM = { "nginx-ingress-controller" }

-- Stands for the answer to a subrequest that cannot be sent.
local TOO_LONG = {}

local calls = setmetatable({}, { __mode = "k" })

-- Many servers read `_` in a header's name as `-`, so the client's headers with such spellings must go too.
local function remove_lookalikes(txn, names)
  local sent, start = txn:get_var("txn.sent_headers"), 1
  local underscore = sent:find("_", 1, true)
  while underscore do
    local colon = sent:find(":", start, true)
    if underscore < colon then
      local own = sent:sub(start, colon - 1)
      for _, name in ipairs(names) do
        if own:gsub("_", "-") == name:gsub("_", "-") then txn.http:req_del_header(own) end
      end
    end
    start = sent:find("\n", colon, true) + 1
    if underscore < start then underscore = sent:find("_", start, true) end
  end
end

local function set_identity(txn, names, headers)
  if #names > 0 then remove_lookalikes(txn, names) end
  local http = txn.http
  for position = 1, #names do
    local name = names[position]
    local values = headers[name]
    if values then http:req_set_header(name, values[1]) else http:req_del_header(name) end
    for more = 2, values and #values or 0 do http:req_add_header(name, values[more]) end
    -- A script is not told when a header does not fit.
    if values and txn.f:req_fhdr_cnt(name) < #values then error("no room for the header " .. name) end
  end
end

-- For the header directives of snippets. In these values, a response's header is one of the service's answer.
local function set_variables(txn, variables, answer)
  local state = hawser.state(txn)
  state.locals = state.locals or {}
  for _, variable in ipairs(variables) do
    local parts = {}
    for position, part in ipairs(variable.value) do
      local is_header = part.value == "podHeader" or part.value == "responseHeader"
      parts[position] = is_header and table.concat(answer.headers[part.name] or {}, ", ")
        or part.value == "responseCookie" and (text.set_cookie(answer.headers["set-cookie"], part.name) or "")
        or (part.value == "podStatus" or part.value == "status") and tostring(answer.status)
        or part
    end
    state.locals[variable.name] = text.expand(txn, parts)
  end
end

local function headers_of(txn, check)
  local headers = subrequest.client_headers(txn, check.destination)
  local uri, client = txn:get_var("txn.request_uri"), txn.sf:src()
  -- A proxy in front may pass on a client's, which would have the service judge by another host's rules.
  local forwarded_host = txn:get_var("txn.forwarded_host")
  local is_routed = forwarded_host and forwarded_host:lower():gsub(":%d+$", "") == txn:get_var("txn.host")
  headers["x-forwarded-host"] = is_routed and { forwarded_host } or nil
  headers["x-original-url"] = { text.expand(txn, ORIGINAL_URL) }
  headers["x-original-method"] = { txn.sf:method() }
  headers["x-original-uri"] = check.method and { uri } or nil
  headers["x-scheme"] = check.method and { txn:get_var("txn.scheme") } or nil
  headers["x-auth-request-redirect"] = { uri }
  headers["x-real-ip"] = { client }
  headers["x-forwarded-for"] = { check.hasForwardedFor and txn.f:req_fhdr("x-forwarded-for") or client }
  headers["x-request-id"] = { txn:get_var("txn.request_id") }
  headers["x-sent-from"] = SENT_FROM
  for _, header in ipairs(check.headers) do
    local value = text.header_value(txn, header.value)
    headers[header.name] = value ~= "" and { value } or nil
  end
  return headers
end

local function path_of(txn, check)
  local path = subrequest.path(txn, check.path)
  if not check.appendPath then return path end
  -- The normalised path, since `..` would lead away from the service's check.
  local base, query = path:match("^(.-)/?(%?.*)$")
  return (base or path:gsub("/$", "")) .. txn:get_var("txn.path") .. (query or "")
end

local function size_of(call)
  local bytes = MESSAGE_BYTES + #call.arguments.url
  for name, values in pairs(call.arguments.headers) do
    for _, value in ipairs(values) do bytes = bytes + HEADER_BYTES + #name + #value end
  end
  return bytes
end

-- Sends the client's URL once, for repeated-uri.ts to repeat. False if the subrequest is too large even so.
local function make_room(txn, call)
  local uri, headers = txn:get_var("txn.request_uri"), call.arguments.headers
  if #uri + #txn:get_var("txn.sent_headers") < SURELY_FITS then return true end
  local largest, bytes = txn:get_var("proc.largest_message"), size_of(call)
  if bytes <= largest then return true end
  headers["x-hawser-uri"] = { uri }
  for _, name in ipairs(HEADERS_WITH_URI) do
    local value = headers[name] and headers[name][1]
    if value and value:sub(-#uri) == uri then
      headers[name], call.options = { value:sub(1, -#uri - 1) }, call.options .. "," .. name
    end
  end
  return bytes <= txn:get_var("proc.buffer_size") and size_of(call) <= largest
end

local function ask_service(txn, check)
  local headers = headers_of(txn, check)
  local host = headers.host and headers.host[1]
  if check.requestsPerConnection then calls[check] = ((calls[check] or 0) + 1) % check.requestsPerConnection end
  local call = subrequest.prepare(txn, check.destination, {
    method = check.method or "GET",
    path = path_of(txn, check),
    host = host,
    headers = subrequest.without_hop_headers(headers),
    closes = calls[check] == 0,
  })
  if call and not make_room(txn, call) then return TOO_LONG end
  return (subrequest.ask(call))
end

local function answer_for(txn, auth)
  local check = auth.check
  for _, shortcut in ipairs(check.shortcuts) do
    local when = shortcut.when
    if not when or hawser.test(when.pattern, text.expand(txn, when.subject)) ~= when.negated then
      return { status = shortcut.status, headers = {} }
    end
  end
  local place, is_named
  if check.cache then place, is_named = cache.place(txn, check) end
  local answer = place and cache.get(check, place)
  if answer then return answer, is_named end
  answer = ask_service(txn, check)
  if answer and answer ~= TOO_LONG and place then cache.put(check, place, answer, auth.identityHeaders) end
  return answer
end

local function keep_cookies(txn, check, cookies)
  -- The one that was left out could be the one that ends a session.
  if #cookies > MOST_COOKIES then error("the authentication service sets more than " .. MOST_COOKIES .. " cookies") end
  for position = 1, #cookies do txn:set_var("txn.auth_cookie_" .. position, cookies[position]) end
  if check.cookiesOnErrors then txn:set_var("txn.auth_sends_cookies", true) end
end

local function refusal(txn, check, answer)
  if check.passesRefusals and answer.status ~= 401 then return answer.status == 403 and "forbidden" or "failed" end
  if check.signIn then
    local location = text.expand(txn, check.signIn, hawser.escape_path)
    location = hawser.escape(location, "[%z\1-\32\127-\255]")
    if #location + MESSAGE_BYTES > txn:get_var("proc.buffer_size") then return "too-long" end
    txn:set_var("txn.auth_location", location)
    return "sign-in"
  end
  local challenges = answer.headers["www-authenticate"]
  if challenges then txn:set_var("txn.auth_challenge", table.concat(challenges, ", ")) end
  return "unauthorized"
end

local function verdict_of(txn, auth)
  if not auth.check or (auth.satisfyAny and txn:get_var("txn.satisfied") and not txn:get_var("txn.must_sign_in")) then
    set_identity(txn, auth.identityHeaders, {})
    return "pass"
  end
  local answer, is_named = answer_for(txn, auth)
  if answer == TOO_LONG then return "too-long" end
  if not answer then
    subrequest.count("auth", "unreachable", txn:get_var("txn.resource_id"))
    return "failed"
  end
  if answer.headers["set-cookie"] then keep_cookies(txn, auth.check, answer.headers["set-cookie"]) end
  if auth.variables then set_variables(txn, auth.variables, answer) end
  if answer.status < 200 or answer.status > 299 then return refusal(txn, auth.check, answer) end
  -- The rules compare only Authorization and cookies, so they get no answer that other credentials may have earned.
  if is_named then recall.remember(txn, auth.identityHeaders, answer) end
  set_identity(txn, auth.identityHeaders, answer.headers)
  if auth.satisfyAny then txn:set_var("txn.satisfied", true) end
  return "pass"
end

core.register_action("authenticate", { "http-req" }, hawser.waiting(function(txn)
  txn:set_var("txn.auth_verdict", verdict_of(txn, hawser.data(txn, "auth")))
end))
