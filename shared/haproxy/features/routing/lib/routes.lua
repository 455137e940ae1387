-- The steps of routing that maps alone cannot do.
local hawser = require("hawser")
local samples = require("samples")

local routes = {}

local MOST_LOOKUPS = 3
local LINE_FEED = 10

local exact = Map.new("maps/path-exact.map", Map._str)
local prefix_exact = Map.new("maps/path-prefix-exact.map", Map._str)
local prefix = Map.new("maps/path-prefix.map", Map._beg)
local unmatched = Map.new("maps/path-unmatched.map", Map._str)

local function yields(route, path)
  for _, pattern in ipairs(route.unless or {}) do
    if hawser.test_start(pattern, path) then return true end
  end
end

local function holds(wanted, value)
  return value ~= nil and (wanted.value == value or (wanted.pattern and hawser.test(wanted.pattern, value)))
end

-- From the text of `req.hdrs`. A search costs far less than a table of all headers.
local function header_in(lines, name)
  local label, joined = name .. ": ", nil
  local first, before = lines:find(label, 1, true)
  while first do
    local ending = lines:find("\r", before, true)
    if first == 1 or lines:byte(first - 1) == LINE_FEED then
      local value = lines:sub(before + 1, ending - 1)
      joined = joined and joined .. "," .. value or value
    end
    first, before = lines:find(label, ending, true)
  end
  return joined
end

function routes.has_headers(lines, headers)
  for position = 1, #headers do
    local wanted = headers[position]
    if not holds(wanted, header_in(lines, wanted.name)) then return false end
  end
  return true
end

local function argument_of(txn, wanted)
  for pair in txn.sf:query():gsub("%+", " "):gmatch("[^&]+") do
    local name, value = pair:match("^([^=]*)=?(.*)$")
    if hawser.unescape(name) == wanted then return hawser.unescape(value) end
  end
end

function routes.is_drawn(txn, chance)
  return not chance or txn.f:rand(chance.total) < chance.weight
end

local function meets_conditions(txn, route)
  if route.scheme and route.scheme ~= txn:get_var("txn.scheme") then return false end
  if route.method and route.method ~= txn.sf:method() then return false end
  if route.headers and not routes.has_headers(assert(txn.f:req_hdrs()), route.headers) then return false end
  for _, wanted in ipairs(route.query or {}) do
    if not holds(wanted, argument_of(txn, wanted.name)) then return false end
  end
  return (not route.test or samples.holds(txn, route.test)) and routes.is_drawn(txn, route.chance)
end

local function first_match(txn, list, path)
  local decoded = hawser.unescape(path)
  for _, route in ipairs(list) do
    local takes_path = not route.pattern or (hawser.test_start(route.pattern, decoded) and not yields(route, decoded))
    if takes_path and meets_conditions(txn, route) then return route.record end
  end
end

-- The record of the host's first regex path that matches.
function routes.match_patterns(txn, host, path)
  return first_match(txn, hawser.lookup(host .. "|patterns") or {}, path)
end

-- Nil if the list has been replaced.
function routes.candidates(id)
  local is_whole, list = pcall(hawser.lookup, "candidates|" .. id)
  return is_whole and list or nil
end

local function look_up(txn, host, path)
  local is_regex_first = hawser.lookup("regex-first")
  local key = host .. path
  return exact:lookup(key)
    or (is_regex_first and routes.match_patterns(txn, host, path))
    or prefix_exact:lookup(key)
    or prefix:lookup(key)
    or routes.match_patterns(txn, host, path)
    or unmatched:lookup(host)
end

-- For the record of a path whose rules have conditions, that of the first one that matches. Any other stays.
function routes.match_candidates(txn, record, host, path)
  for _ = 1, MOST_LOOKUPS do
    local id = record and record:match("^CANDIDATES:[^|]*|%d+|(%w+)")
    if not id then return record end
    local list = routes.candidates(id)
    if list then return first_match(txn, list, path) end
    -- The path's rules were replaced just after it was looked up.
    record = look_up(txn, host, path)
  end
  error("the candidates are gone")
end

-- The record of the host's route for a path, as frontend-routing-logic finds it.
function routes.find(txn, host, path)
  return routes.match_candidates(txn, look_up(txn, host, path), host, path)
end

-- The fields of `RouteBuilder.carried`.
function routes.carried(txn)
  local fields = {}
  for field in (txn:get_var("txn.match") .. "|"):gmatch("([^|]*)|") do fields[#fields + 1] = field end
  return table.unpack(fields, 4)
end

local function fields_of(record)
  return (record or ""):match("^BACKEND:([^|]+)|(%d+)|([^|]+)(.*)$")
end

local function enter(txn, backend, route)
  txn:set_var("txn.path_match", "BACKEND:" .. backend)
  txn:set_var("txn.backend_name", backend)
  txn:set_var("txn.route", route)
  txn:set_var("txn.resource_id", (route:gsub("^([^_]+)_([^_]+).*", "%1/%2")))
end

-- The route of a request that has waited may have a successor by now, and its own backend and values are then gone.
-- The request follows only one with the same flags, for which the rules so far would have been the same.
function routes.catch_up(txn)
  local old_backend, old_flags, _, old_carried = fields_of(txn:get_var("txn.match"))
  if old_backend ~= txn:get_var("txn.backend_name") then return end
  local record = routes.find(txn, txn:get_var("txn.host_match"), txn:get_var("txn.path"))
  local backend, flags, route, carried = fields_of(record)
  if flags ~= old_flags or carried ~= old_carried then return end
  txn:set_var("txn.match", record)
  enter(txn, backend, route)
end

-- Moves the request to the route of its host that serves another path.
function routes.reroute(txn, path)
  local backend, flags, route, carried = fields_of(routes.find(txn, txn:get_var("txn.host_match"), path))
  if not route then return false end
  -- The request still counts for the route that it came to.
  txn:set_var("txn.match", txn:get_var("txn.match"):match("^[^|]*|?[^|]*|?[^|]*") .. carried)
  txn:set_var("txn.path", path)
  txn:set_var("txn.flags", tonumber(flags))
  enter(txn, backend, route)
  return true
end

return routes
