-- Requests with a plain path, on a host without regex paths, never get here.
local hawser = require("hawser")
local routes = require("routes")

-- Left without txn.path, the request gets 400.
core.register_action("normalise_path", { "http-req" }, function(txn)
  local raw = txn.f:path()
  if not raw or raw:gsub("%%%x%x", ""):find("%%") then return end
  local path = routes.normalise(hawser.unescape(raw))
  if not path or routes.climbs(hawser.unescape(path)) then return end
  -- A backend that left `/admin/../x` as it is would serve /admin under the guards of /x.
  if raw:find("/%.") or raw:find("%%2[EeFf]") then
    local resolved = routes.without_dot_segments(raw)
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
  set_match(txn, routes.match_candidates(txn, txn:get_var("txn.match"), txn:get_var("txn.path")))
end)
