-- Chooses between a route's main backend and its canary, and tells the chosen one how to pick a pod.
local affinity = require("affinity")
local hawser = require("hawser")
local text = require("text")
local upstream = require("upstream")

local ranges = Map.new("maps/source-ranges.map", Map._beg)

local KEYWORDS = { always = true, never = false }

-- True for the canary, false for the main, and nil to leave it to the next rule.
local function by_header(txn, header)
  local values = header and text.sent_headers(txn)[header.name]
  if not values then return nil end
  local value = table.concat(values, ", ")
  if header.value then return value == header.value or nil end
  if header.pattern then return hawser.test(header.pattern, value) or nil end
  if KEYWORDS[value] ~= nil then return KEYWORDS[value] end
  return header.anyValue or nil
end

-- As `inRanges` in shared/haproxy/features/source-ranges.ts.
local function is_listed(txn, list)
  return ranges:lookup(txn:get_var("txn.route") .. "|" .. list .. "|" .. txn:get_var("txn.source")) ~= nil
end

local function admits_client(txn, split)
  if split.hasDenylist and is_listed(txn, "canary-deny") then return false end
  return not split.hasAllowlist or is_listed(txn, "canary-allow")
end

local function picks_canary(txn, choice)
  local split = choice.split
  if not split or not admits_client(txn, split) or not upstream.has_endpoints(txn, choice.canary.backend) then return false end
  if split.needsMain and not upstream.has_endpoints(txn, choice.main.backend) then return false end
  if affinity.is_bound_to(txn, choice.main) then return false end
  if affinity.is_bound_to(txn, choice.canary) then return true end
  local verdict = by_header(txn, split.header)
  if verdict == nil and split.cookie then verdict = KEYWORDS[affinity.sent_cookie(txn, split.cookie)] end
  if verdict ~= nil then return verdict end
  return txn.f:rand(split.weightTotal) < split.weight
end

-- A request without a key is balanced in turn.
local function hash(txn, side)
  local key = text.expand(txn, side.hashKey)
  if not side.hasGroups then return key ~= "" and txn:set_var("txn.hash_key", key) end
  local groups = hawser.lookup(side.backend .. "|groups") or {}
  local group = key ~= "" and #groups > 0 and groups[txn.c:crc32(key, 1) % #groups + 1]
  affinity.pin_once(txn, group and group[txn.f:rand(#group) + 1])
end

-- Chooses ahead of time, where the canary has rate limits of its own.
hawser.request_action("choose_side", function(txn)
  local choice = hawser.data(txn, "choice")
  local is_canary = choice and not txn:get_var("txn.fallback") and picks_canary(txn, choice)
  txn:set_var("req.side", is_canary and "canary" or "main")
end)

hawser.request_action("choose_backend", function(txn)
  local choice = hawser.data(txn, "choice")
  if not choice or txn:get_var("txn.fallback") then return end
  local side, chosen = choice.main, txn:get_var("req.side")
  if (chosen == "canary" and choice.canary) or (not chosen and picks_canary(txn, choice)) then
    side = choice.canary
    txn:set_var("txn.backend_name", side.backend)
  end
  if side.affinity then
    affinity.keep(txn, side, choice.canary ~= nil)
  elseif side.hashKey then
    hash(txn, side)
  end
end)
