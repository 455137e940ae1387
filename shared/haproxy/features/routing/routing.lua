-- Requests with a plain path get here only for conditions, and for patterns that no map can match.
local hawser = require("hawser")
local paths = require("paths")
local routes = require("routes")

-- Left without txn.path, the request gets 400.
core.register_action("normalise_path", { "http-req" }, function(txn)
  local raw = txn.f:path()
  if not raw or raw:gsub("%%%x%x", ""):find("%%") then return end
  local path = paths.normalise(hawser.unescape(raw))
  if not path or paths.climbs(hawser.unescape(path)) then return end
  -- A backend that left `/admin/../x` as it is would serve /admin under the guards of /x.
  if raw:find("/%.") or raw:find("%%2[EeFf]") then
    local resolved = paths.without_dot_segments(raw)
    if resolved ~= raw then txn.http:req_set_path(resolved) end
  end
  txn:set_var("txn.path", path)
end)

local function set_match(txn, record)
  if record then txn:set_var("txn.match", record) else txn:unset_var("txn.match") end
end

-- txn.match arrives as "failed", and stays so if this does not finish.
core.register_action("match_patterns", { "http-req" }, function(txn)
  set_match(txn, routes.match_patterns(txn, txn:get_var("txn.host_match"), txn:get_var("txn.path")))
end)

core.register_action("match_candidates", { "http-req" }, function(txn)
  local record, host = txn:get_var("txn.match"), txn:get_var("txn.host_match")
  set_match(txn, routes.match_candidates(txn, record, host, txn:get_var("txn.path")))
end)

core.register_action("catch_up", { "http-req" }, routes.catch_up)

local CANDIDATE_BYTES = 128

-- From `scheme|record`.
local candidates_for = hawser.cached(4096, function(ending)
  local scheme, id = ending:match("^(%a+)|[^|]*|%d+|(%w+)$")
  local all, list = id and routes.candidates(id), {}
  for _, route in ipairs(all or {}) do
    if not route.scheme or route.scheme == scheme then list[#list + 1] = route end
  end
  return all and list, #list * CANDIDATE_BYTES
end, function(ending) return hawser.shared_id("candidates|" .. ending:match("%w*$")) end)

-- A converter costs a fraction of an action, and sees only its input: the headers, the scheme and the record.
-- Where it returns no value, as when the headers leave no room for the rest, the record stays for that action.
core.register_converters("match_by_headers", function(subject)
  local _, last = subject:find("\r\n\r\n", 1, true)
  local list = last and candidates_for(subject:sub(last + 1))
  for position = 1, list and #list or 0 do
    local route = list[position]
    if not route.headers or routes.has_headers(subject, route.headers) then return route.record end
  end
end)
