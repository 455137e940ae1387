-- The steps of routing that maps alone cannot do.
local hawser = require("hawser")

local routes = {}

local exact = Map.new("maps/path-exact.map", Map._str)
local prefix_exact = Map.new("maps/path-prefix-exact.map", Map._str)
local prefix = Map.new("maps/path-prefix.map", Map._beg)
local unmatched = Map.new("maps/path-unmatched.map", Map._str)

-- The form of `normalisePath` in shared/base/paths.ts, from a decoded path. Nil for one that no server should see.
function routes.normalise(path)
  if path:find("%z") then return nil end
  local segments = {}
  for segment in path:gmatch("[^/]+") do
    if segment == ".." then
      if not table.remove(segments) then return nil end
    elseif segment ~= "." then
      segments[#segments + 1] = segment
    end
  end
  local ending = #segments > 0 and path:find("/%.?%.?$") and "/" or ""
  return hawser.escape_path("/" .. table.concat(segments, "/") .. ending)
end

-- Whether a decoded path has a `..` that some server would follow: also beside a backslash, or before a semicolon.
function routes.climbs(path)
  return (path .. "/"):find("[/\\]%.%.[/\\;]") ~= nil
end

-- The path as sent, less the dot segments that `normalise` resolves. Doubled and escaped slashes elsewhere stay.
function routes.without_dot_segments(raw)
  local kept, follows_dots = {}, false
  -- No path has a line break, so one can mark where each separator begins.
  for piece in raw:gsub("/", "\n/"):gsub("%%2[Ff]", "\n%0"):gmatch("[^\n]+") do
    local segment = piece:sub(piece:sub(1, 1) == "/" and 2 or 4)
    local dots = segment:gsub("%%2[Ee]", ".")
    if dots == ".." then
      repeat local last = table.remove(kept) until not last or last.segment ~= ""
    elseif dots ~= "." then
      kept[#kept + 1] = { segment = segment, text = follows_dots and "/" .. segment or piece }
    end
    follows_dots = dots == "." or dots == ".."
  end
  for position, one in ipairs(kept) do kept[position] = one.text end
  return table.concat(kept) .. (follows_dots and "/" or "")
end

local function yields(route, path)
  for _, pattern in ipairs(route.unless or {}) do
    if hawser.test_start(pattern, path) then return true end
  end
end

-- The record of the host's first regex path that matches.
function routes.match_patterns(host, path)
  local decoded = hawser.unescape(path)
  for _, route in ipairs(hawser.lookup(host .. "|patterns") or {}) do
    if hawser.test_start(route.pattern, decoded) and not yields(route, decoded) then return route.record end
  end
end

-- Moves the request to the route of its host that serves another path, as frontend-routing-logic would have.
function routes.reroute(txn, path, is_regex_first)
  local host = txn:get_var("txn.host_match")
  local key = host .. path
  local record = exact:lookup(key)
    or (is_regex_first and routes.match_patterns(host, path))
    or prefix_exact:lookup(key)
    or prefix:lookup(key)
    or routes.match_patterns(host, path)
    or unmatched:lookup(host)
  local backend, flags, route = (record or ""):match("^BACKEND:([^|]+)|(%d+)|(.+)$")
  if not route then return false end
  txn:set_var("txn.path", path)
  txn:set_var("txn.path_match", "BACKEND:" .. backend)
  txn:set_var("txn.backend_name", backend)
  txn:set_var("txn.flags", tonumber(flags))
  txn:set_var("txn.route", route)
  txn:set_var("txn.resource_id", (route:gsub("^([^_]+)_([^_]+).*", "%1/%2")))
  return true
end

return routes
