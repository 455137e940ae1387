-- Reads a `Sample` of shared/routing/text.ts with HAProxy's own fetches and converters, and tests conditions.
local addresses = require("addresses")
local hawser = require("hawser")
local header_samples = require("header_samples")
local http_text = require("http_text")
local paths = require("paths")

local samples = {}

local method_name = hawser.cached(256, function(keyword) return (keyword:gsub("[.+-]", "_")) end)

local function number_for(value)
  if type(value) ~= "boolean" then return value end
  return value and 1 or 0
end

-- A snippet's own variables live apart from the proxy's.
local function variable(txn, name, default)
  local own = (hawser.state(txn).variables or {})[name]
  if own then return own end
  if name == "txn.host" or name == "txn.path" then return txn:get_var(name) end
  return name == "txn.base" and txn:get_var("txn.host") .. txn:get_var("txn.path") or default
end

local OWN = {
  var = variable,
  -- Over HTTP/2, HAProxy's has the scheme and the host too.
  url = function(txn) return txn.f:pathq() end,
  method = function(txn) return txn.sf:method() end,
  status = function(txn) return hawser.state(txn).status or txn.f:status() end,
  be_name = function(txn) return txn:get_var("txn.backend_name") end,
  ["capture.req.method"] = function(txn) return txn.sf:method() end,
  ["capture.req.uri"] = function(txn) return txn:get_var("txn.request_uri") or txn.f:pathq() end,
  ["capture.req.ver"] = function(txn) return txn:get_var("txn.protocol") or "HTTP/" .. txn.sf:req_ver() end,
  ["req.ver"] = function(txn) return (txn:get_var("txn.protocol") or txn.sf:req_ver()):match("[%d.]*$") end,
}

local function fetch(txn, keyword, ...)
  -- A handshake admits any certificate, also for another host's name. Only the route's own check vouches for one.
  if keyword:find("^ssl_c_") and not txn:get_var("txn.mtls_verify") then return keyword == "ssl_c_used" and 0 or nil end
  if OWN[keyword] then return OWN[keyword](txn, ...) end
  if header_samples.needs_script(txn, keyword, ...) then return header_samples.one(txn, keyword, ...) end
  return number_for(txn.f[method_name(keyword)](txn.f, ...))
end

local function address_bytes(_, address) return addresses.bytes_of(address) end

-- Nil where a converter cannot take its input.
local function convert(txn, value, sample)
  for position = 2, #sample do
    if value == nil then return nil end
    local call = sample[position]
    local converter = call[1] == "address_bytes" and address_bytes or txn.c[method_name(call[1])]
    local is_done, result = pcall(converter, txn.c, value, table.unpack(call, 2))
    value = is_done and number_for(result) or nil
  end
  return value
end

function samples.read(txn, sample)
  return convert(txn, fetch(txn, table.unpack(sample[1])), sample)
end

local function header_values(txn, keyword, name)
  local values = header_samples.all(txn, keyword, name)
  -- Routing ignores the case, the port and a final dot.
  if name:lower() == "host" and keyword:find("^req%.f?hdr$") and values[1] then
    values[#values + 1] = txn.sc:rtrim(txn.sc:host_only(values[1]:lower()), ".")
  end
  return values
end

local function pair_values(list, separators, name)
  local values = {}
  for key, value in http_text.pairs_in(list, separators) do
    if key == name then values[#values + 1] = http_text.trim(value) end
  end
  return values
end

local function cookie_values(txn, name)
  return pair_values(table.concat(header_values(txn, "req.fhdr", "cookie"), ";"), ";", name)
end

-- As it was sent, and as routing reads it: `/%61dmin` and `//admin` are `/admin` to most servers.
local function spellings(sent)
  local before, path, query = sent:match("^([^/]*)([^?]*)(.*)$")
  return { sent, before .. (paths.normalise(hawser.unescape(path)) or path) .. query }
end

local WITH_PATH = { path = true, pathq = true, url = true, base = true, ["capture.req.uri"] = true }

-- A condition tries each occurrence of a header, a cookie or an argument, unless the sample names one.
local function all_values(txn, call)
  local keyword, name = call[1], #call == 2 and call[2]
  if name and keyword:find("^re[qs]%.f?hdr") and not keyword:find("_cnt$") then
    return header_values(txn, keyword, name)
  end
  if name and keyword == "req.cook" then return cookie_values(txn, name) end
  if name and keyword == "url_param" then return pair_values(txn.sf:query(), "&;", name) end
  local value = fetch(txn, table.unpack(call))
  return value and WITH_PATH[keyword] and spellings(value) or { value }
end

local function has_word(delimiters)
  local any, other = "[" .. delimiters .. "]", "[^" .. delimiters .. "]"
  local function marked(text) return (("\n" .. text .. "\n"):gsub(any, "\n")) end
  return function(value, pattern)
    local first = pattern:find(other)
    return marked(value):find(marked(first and pattern:match("^.*" .. other, first) or ""), 1, true)
  end
end

local COMPARISONS = {
  str = function(value, pattern) return value == pattern end,
  beg = function(value, pattern) return value:sub(1, #pattern) == pattern end,
  ["end"] = function(value, pattern) return pattern == "" or value:sub(-#pattern) == pattern end,
  sub = function(value, pattern) return value:find(pattern, 1, true) end,
  dir = has_word("/?"),
  dom = has_word("/?.:"),
}

local function is_among(match, value)
  local number = match.ranges and (match.method == "len" and #value or tonumber(value:match("^[-+]?%d+") or 0))
  for _, range in ipairs(match.ranges or {}) do
    if number >= range.least and number <= range.most then return true end
  end
  for _, network in ipairs(match.networks or {}) do
    if addresses.is_within(value, network) then return true end
  end
  local compare, folded = COMPARISONS[match.method], match.ignoresCase and value:lower() or value
  for _, pattern in ipairs(match.patterns or {}) do
    if compare and compare(folded, match.ignoresCase and pattern:lower() or pattern) then return true end
    if not compare and hawser.test((match.ignoresCase and "(?i)" or "") .. pattern, value) then return true end
  end
end

-- A client could repeat a value thousands of times, and each would be tried against every pattern.
local MOST_VALUES = 200

local function matches(txn, match)
  local values = all_values(txn, match.sample[1])
  if #values > MOST_VALUES and match.method ~= "found" then error("a condition has too many values to try", 0) end
  for _, raw in ipairs(values) do
    local value = raw and convert(txn, raw, match.sample)
    local is_true = value and (match.method == "found" or match.method == "bool" and (tonumber(value) or 0) ~= 0)
    if is_true or (value and is_among(match, tostring(value))) then return true end
  end
end

local function any(list, test)
  for _, member in ipairs(list) do
    if test(member) then return true end
  end
  return false
end

function samples.holds(txn, test)
  local function is_match(match) return matches(txn, match) end
  local function fails(term) return any(term.matches, is_match) == (term.isNegated or false) end
  return any(test.alternatives, function(terms) return not any(terms, fails) end) ~= (test.isNegated or false)
end

return samples
