-- Chooses among a route's backends, here called sides, and tells the chosen one how to pick a pod.
local affinity = require("affinity")
local hawser = require("hawser")
local http_text = require("http_text")
local text = require("text")
local upstream = require("upstream")

local ranges = Map.new("maps/source-ranges.map", Map._beg)

-- A longer key is hashed by its digest, since it may have to cross the meter's hop.
local LONGEST_KEY = 1024

local KEYWORDS = { always = true, never = false }

-- True for the canary, false for the main, and nil to leave it to the next rule.
local function by_header(txn, header)
  local sent = header and http_text.sent_headers(txn)
  -- nginx's variable for `user_id` is also that for `user-id`.
  local values = sent and (sent[header.name] or sent[header.name:gsub("_", "-")])
  if not values then return nil end
  if header.picksMain then return false end
  local value = table.concat(values, ", ")
  if header.value then return value == header.value or nil end
  if header.pattern then return hawser.test(header.pattern, value) or nil end
  if KEYWORDS[value] ~= nil then return KEYWORDS[value] end
  return header.anyValue or nil
end

-- As `addressList` in shared/haproxy/features/source-ranges.ts. The list may be replaced while this script is paused.
local function is_listed(txn, list)
  for _ = 1, 2 do
    local id = hawser.shared_id(txn:get_var("txn.route") .. "|" .. list)
    if id and ranges:lookup(id .. "|" .. txn:get_var("txn.source")) then return true end
  end
end

local function can_serve(txn, side, first)
  local canary = side.canary
  if not canary then return true end
  if canary.hasDenylist and is_listed(txn, "canary-deny") then return false end
  if canary.hasAllowlist and not is_listed(txn, "canary-allow") then return false end
  if canary.needsMain and not upstream.has_endpoints(txn, first.backend) then return false end
  return upstream.has_endpoints(txn, side.backend)
end

-- The position of the backend: the one that holds the session, the one that the request asks for, or one by chance.
local function pick(txn, sides)
  if #sides == 1 or txn:get_var("txn.fallback") then return 1 end
  local is_open = {}
  for position, side in ipairs(sides) do
    is_open[position] = can_serve(txn, side, sides[1])
    if is_open[position] and affinity.is_bound_to(txn, side) then return position end
  end
  for position, side in ipairs(sides) do
    local canary = is_open[position] and side.canary
    local verdict = canary and by_header(txn, canary.header)
    if verdict == nil and canary and canary.cookie then verdict = KEYWORDS[text.read(txn, "cookie", canary.cookie)] end
    if verdict then return position end
    if canary and verdict == false then is_open[position] = false end
  end
  local drawn = upstream.by_weight(txn, sides)
  return is_open[drawn] and drawn or 1
end

-- A request without a key is balanced in turn.
local function hash(txn, side)
  local key = text.expand(txn, side.hashKey)
  if #key > LONGEST_KEY then key = tostring(txn.c:crc32(key)) end
  if not side.hasGroups then return key ~= "" and txn:set_var("txn.hash_key", key) end
  local groups = hawser.lookup(side.backend .. "|groups") or {}
  local group = key ~= "" and #groups > 0 and groups[txn.c:crc32(key, 1) % #groups + 1]
  affinity.pin_once(txn, group and group[txn.f:rand(#group) + 1])
end

-- For the request metrics, which count a request that a rewrite has moved for the route that it came to.
local function note_side(txn, side)
  local record = txn:get_var("txn.match") or ""
  if record:find(txn:get_var("txn.route"), 1, true) then txn:set_var("txn.side", side.backend) end
end

-- Chooses ahead of time, where the canary has rate limits of its own.
hawser.request_action("choose_side", function(txn)
  local sides = hawser.data(txn, "choice")
  local position = sides and pick(txn, sides) or 1
  txn:set_var("req.side", position)
  if not (sides and sides[position].canary) then return end
  txn:set_var("req.is_canary", true)
  note_side(txn, sides[position])
end)

hawser.request_action("choose_backend", function(txn)
  local sides = hawser.data(txn, "choice")
  if not sides or txn:get_var("txn.fallback") then return end
  local side = sides[txn:get_var("req.side") or pick(txn, sides)] or sides[1]
  if side ~= sides[1] then
    txn:set_var("txn.backend_name", side.backend)
    note_side(txn, side)
  end
  if side.canary then txn:set_var("txn.canary_name", side.canary.name) end
  if side.affinity then
    affinity.keep(txn, side, #sides > 1)
  elseif side.hashKey then
    hash(txn, side)
  end
end)
