-- Answers of authentication services, in a map that all threads share.
-- A key has two slots out of a fixed number, which bounds the memory without any sweeping.
local hawser = require("hawser")
local http_text = require("http_text")
local text = require("text")

local cache = {}

local FILE = "maps/auth-cache.map"
local LARGEST_ENTRY = 8192
local REMEMBERED_KEYS, LONGEST_REMEMBERED_KEY = 512, 8192
local NOT_KEPT = { date = true, server = true, ["content-type"] = true, ["cache-control"] = true }

local entries = Map.new(FILE, Map._str)

local now = hawser.now_ms

local function decode(entry)
  local digest, expiry, status, fields = entry:match("^(%x+) (%d+) (%d+)(.*)")
  local headers = {}
  for name, value in fields:gmatch(" ([^=]+)=(%S*)") do
    headers[name] = headers[name] or {}
    table.insert(headers[name], hawser.unescape(value))
  end
  return { digest = digest, expiry = tonumber(expiry), status = tonumber(status), headers = headers }
end

local function slot_of(digest, choice, check)
  return tostring(tonumber(digest:sub(choice * 8 + 1, choice * 8 + 8), 16) % check.cache.slots)
end

local function entry_in(slot)
  local entry = entries:lookup(slot)
  return entry and decode(entry)
end

-- Each thread remembers the digest and the last entry for the keys that it has seen lately.
local remembered = hawser.cached(REMEMBERED_KEYS, function() return {} end)

-- The variables that can tell one client from another. The host, the method or the path cannot.
local TELLING = {
  header = true, cookie = true, argument = true, user = true, clientAddress = true, forwardedFor = true,
  certificateSubject = true, certificateSerial = true, certificateFingerprint = true,
  certificateText = true, certificatePem = true,
}

-- Headers that prove nobody's identity, and of which many change with each request. Any other may be a credential.
local ORDINARY = {}
for name in ([[
  accept accept-charset accept-encoding accept-language cache-control connection content-encoding content-length
  content-type dnt expect host if-match if-modified-since if-none-match if-range if-unmodified-since keep-alive origin
  pragma priority range referer sec-ch-ua sec-ch-ua-mobile sec-ch-ua-platform sec-fetch-dest sec-fetch-mode
  sec-fetch-site sec-fetch-user sec-gpc sec-websocket-extensions sec-websocket-key sec-websocket-version te
  transfer-encoding upgrade upgrade-insecure-requests user-agent via x-requested-with
  forwarded x-forwarded-for x-forwarded-host x-forwarded-port x-forwarded-proto x-real-ip
  b3 baggage cf-ray grpc-timeout sentry-trace traceparent tracestate x-amz-cf-id x-amzn-trace-id x-b3-parentspanid
  x-b3-sampled x-b3-spanid x-b3-traceid x-cloud-trace-context x-correlation-id x-request-id x-request-start
]]):gmatch("%S+") do ORDINARY[name] = true end

-- All cookies together name none: the one that a request has may only choose its language.
local function is_credential(variable)
  local kind = variable.value
  if kind == "header" then return not ORDINARY[variable.name] and variable.name ~= "cookie" end
  return kind == "cookie" or kind == "argument" or kind == "user"
end

local function counted(value) return "\n" .. #value .. ":" .. value end

-- Wherever else a service may find out who asks. Clients send their headers in any order.
local function other_credentials(txn)
  local headers = {}
  for name, values in pairs(http_text.sent_headers(txn)) do
    if not ORDINARY[name] and name ~= "cookie" then
      headers[#headers + 1] = name .. ":" .. table.concat(values, "\r")
    end
  end
  table.sort(headers)
  local query = txn:get_var("txn.request_uri"):match("%?.*") or ""
  return counted(txn.sf:src()) .. counted(query) .. counted(table.concat(headers, "\n"))
end

-- The credentials are part of every key, since a key that missed one would hand a user's answer to others.
-- Nil if nothing tells who asks: clients that prove that in another way would share one answer.
-- The second result tells that the key names a credential which the request has, so that no others count.
function cache.place(txn, check)
  local key, is_telling, has_own_cookie = check.id .. (txn:get_var("txn.host") or ""), false, false
  local variables, has_value, is_named = check.cache.variables, false, false
  for _, variable in ipairs(variables) do
    local kind, value = variable.value, text.read(txn, variable.value, variable.name)
    key = key .. counted(value)
    if value ~= "" then
      has_value, is_telling, has_own_cookie = true, is_telling or TELLING[kind], has_own_cookie or kind == "cookie"
      is_named = is_named or is_credential(variable)
    end
  end
  if #variables > 0 and not has_value then return nil end
  local authorization = text.read(txn, "header", "authorization")
  local cookies = has_own_cookie and "" or text.read(txn, "header", "cookie")
  local certificate = txn.f:ssl_c_sha1() or ""
  if not is_telling and authorization == "" and cookies == "" and certificate == "" then return nil end
  key = key .. counted(authorization) .. counted(cookies) .. counted(certificate)
  if not is_named then key = key .. other_credentials(txn) end
  if check.appendPath then key = key .. "\n" .. txn:get_var("txn.path") end
  local place = #key <= LONGEST_REMEMBERED_KEY and remembered(key) or {}
  if not place.digest then
    local digest = txn.c:sha2(key)
    place.digest = digest and txn.c:hex(digest)
  end
  return place.digest and place, is_named
end

function cache.get(check, place)
  local time = now()
  if place.entry and place.entry.expiry > time then return place.entry end
  for choice = 0, 1 do
    local entry = entry_in(slot_of(place.digest, choice, check))
    place.entry = entry and entry.digest == place.digest and entry.expiry > time and entry or nil
    if place.entry then return entry end
  end
end

-- As in nginx, an answer that sets a cookie or forbids caching is not kept.
local function lifetime_of(check, answer)
  local lifetime = check.cache.lifetimes[tostring(answer.status)] or check.cache.lifetimes.any
  local control = table.concat(answer.headers["cache-control"] or {}, ","):lower()
  if not lifetime or answer.headers["set-cookie"] then return 0 end
  if control:find("no%-store") or control:find("no%-cache") or control:find("private") then return 0 end
  local seconds = tonumber(control:match("max%-age=(%d+)"))
  return seconds and seconds < lifetime / 1000 and seconds * 1000 or lifetime
end

function cache.put(check, place, answer, identity_headers)
  local digest, lifetime = place.digest, lifetime_of(check, answer)
  if lifetime <= 0 then return end
  local fields, is_needed = { digest, now() + lifetime, answer.status }, {}
  for _, name in ipairs(identity_headers) do is_needed[name] = true end
  for name, values in pairs(answer.headers) do
    for _, value in ipairs((is_needed[name] or not NOT_KEPT[name]) and values or {}) do
      fields[#fields + 1] = name .. "=" .. hawser.escape(value, "[^!-$&-~]")
    end
  end
  local entry = table.concat(fields, " ")
  if #entry > LARGEST_ENTRY then return end
  local first, second = slot_of(digest, 0, check), slot_of(digest, 1, check)
  local one, other = entry_in(first), entry_in(second)
  local takes_first = not one or (other and one.expiry <= other.expiry) or one.digest == digest
  core.set_map(FILE, takes_first and first or second, entry)
end

return cache
